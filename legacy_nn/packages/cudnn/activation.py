"""cudnn's activations. All of them can work in place."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ...nn.core.arguments import flag
from ...nn.core.module import Formula, Module
from ...nn.core.parameterless import ShapePreserving
from ...nn.core.registry import register
from ...nn.layers import activation

__all__ = ["ClippedReLU", "ReLU", "Sigmoid", "Tanh"]


class _Pointwise(Module):
    inplace: bool = False

    def __init__(self, inplace: bool | None = False) -> None:
        super().__init__()
        self.inplace = flag(inplace)


@register("cudnn.ReLUInPlace")
@register("cudnn.ReLU")
class ReLU(_Pointwise, activation.ReLU):
    """`max(x, 0)`.

    Shape: `(...) -> (...)`.
    """

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # cudnn.convert carries nn's fields over, and cudnn ignores them.
        self.threshold = self.val = 0


@register("cudnn.Tanh")
class Tanh(_Pointwise, activation.Tanh):
    """`tanh(x)`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(torch.tanh_) if self.inplace else super().formula()

    _compute, _backward = activation.Tanh._compute, activation.Tanh._backward


@register("cudnn.Sigmoid")
class Sigmoid(_Pointwise, activation.Sigmoid):
    """`1 / (1 + exp(-x))`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(torch.sigmoid_) if self.inplace else super().formula()

    _compute, _backward = activation.Sigmoid._compute, activation.Sigmoid._backward


@register("cudnn.ClippedReLU")
class ClippedReLU(_Pointwise, ShapePreserving):
    """`x` clamped between 0 and `ceiling`.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, ceiling: float, inplace: bool | None = False) -> None:
        super().__init__(inplace)
        self.ceiling = ceiling

    def formula(self) -> Formula:
        return partial(F.hardtanh, min_val=0, max_val=self.ceiling, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return torch.ops.aten.hardtanh_backward.default(gradOutput, input, 0, self.ceiling)
