"""Products of two inputs."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.linear import bilinear, matrix_product, matrix_vector_product
from ..core.initialisation import reset_uniform
from ..core.module import Formula
from ..core.registry import register
from .linear import require_bias_for
from .table import OfPair

__all__ = ["MM", "MV", "Bilinear"]


@register("nn.MM")
class MM(OfPair):
    """The product of two matrices, or two batches of them, either of which may be transposed first.

    Shape: `[([N,] i, j), ([N,] j, k)] -> ([N,] i, k)`.
    """

    def __init__(self, transA: bool | None = False, transB: bool | None = False) -> None:
        super().__init__()
        self.transA = bool(transA)
        self.transB = bool(transB)

    def formula(self) -> Formula:
        return partial(matrix_product, transpose_first=self.transA, transpose_second=self.transB)


@register("nn.MV")
class MV(OfPair):
    """A matrix, which may be transposed first, times a vector, or a batch of each.

    Shape: `[([N,] i, j), ([N,] j)] -> ([N,] i)`.
    """

    def __init__(self, trans: bool | None = False) -> None:
        super().__init__()
        self.trans = bool(trans)

    def formula(self) -> Formula:
        return partial(matrix_vector_product, transpose=self.trans)


@register("nn.Bilinear")
class Bilinear(OfPair):
    """`y[k] = a @ weight[k] @ b + bias[k]`, for the rows of two matrices.

    Shape: `[(N, inputSize1), (N, inputSize2)] -> (N, outputSize)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("buff1", "buff2")

    bias: Tensor | None = None

    def __init__(self, inputSize1: int, inputSize2: int, outputSize: int, bias: bool | None = True) -> None:
        super().__init__()
        self.weight = torch.empty(outputSize, inputSize1, inputSize2)
        self.gradWeight = torch.zeros_like(self.weight)
        if bias is not False:
            self.bias = torch.empty(outputSize)
            self.gradBias = torch.zeros_like(self.bias)
        self.reset()

    def reset(self, stdv: float | None = None) -> Bilinear:
        reset_uniform(stdv, self.weight.shape[1], self.weight, self.bias)
        return self

    def formula(self) -> Formula:
        require_bias_for(self.weight, self.bias)
        return partial(bilinear, weight=self.weight, bias=self.bias)

    def _summary(self) -> str:
        outputs, first, second = self.weight.shape
        return f"({first}x{second} -> {outputs})" + " without bias" * (self.bias is None)
