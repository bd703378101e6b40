"""Elementary functions of each element."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...functional import old_releases
from ...functional.activation import absolute, square_root
from ..core.arguments import default
from ..core.changed import Changed
from ..core.module import Formula, Module
from ..core.parameterless import ShapePreserving
from ..core.registry import register

__all__ = ["Abs", "Exp", "Log", "Power", "Sqrt", "Square"]


@register("nn.Exp")
class Exp(ShapePreserving):
    """`exp(x)`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(torch.exp)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput * self._latest_output(input)


@register("nn.Log")
class Log(ShapePreserving):
    """`log(x)`.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, inputSize: int | None = None) -> None:
        """The first releases took a size, which Lua now ignores."""
        super().__init__()

    def formula(self) -> Formula:
        return partial(torch.log)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput / input


@register("nn.Abs")
class Abs(Module):
    """`|x|`, with slope 1 at 0.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(absolute)


@register("nn.Power")
class Power(Module):
    """`x ** p`.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, p: float) -> None:
        super().__init__()
        self.pow = p

    def formula(self) -> Formula:
        return partial(torch.pow, exponent=self.pow)


@register("nn.Square")
class Square(ShapePreserving):
    """`x * x`.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, args: Any = None) -> None:
        """As in Lua, the argument is ignored."""
        super().__init__()

    def formula(self) -> Formula:
        return partial(torch.square)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return 2 * input * gradOutput


@register("nn.Sqrt")
class Sqrt(Changed, Module):
    """`sqrt(x)`, with slope 0 at 0. Only old releases add `eps` to `x`.

    Shape: `(...) -> (...)`.
    """

    eps: float = 0

    def __init__(self, b: float | None = 0) -> None:
        super().__init__()
        self.eps = default(b, 0)

    def formula(self) -> Formula:
        return partial(old_releases.shifted_root, eps=self.eps) if self.oldMaths else partial(square_root)
