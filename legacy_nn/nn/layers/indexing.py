"""Layers whose input holds indices, which count from 1."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...functional import old_releases
from ...functional.indexing import index_select, lookup, masked_select, one_hot, zero_based
from ..core.arguments import default, from_one
from ..core.module import Formula, Module, Pass
from ..core.parameterless import Parameterless
from ..core.registry import register
from .table import OfPair

__all__ = ["Index", "LookupTable", "MaskedSelect", "OneHot"]

Self = TypeVar("Self", bound="LookupTable")


def check_range(indices: Tensor, count: int, first: int = 1) -> None:
    """Explains PyTorch's complaint about an index. It waits for the device, so call it only after a failure."""
    low, high = (bound.item() for bound in indices.long().aminmax()) if indices.numel() else (first, first)
    if low < first or high >= first + count:
        raise ValueError(f"indices must lie in {first}..{first + count - 1}, but these reach from {low} to {high}")


@register("nn.LookupTable")
class LookupTable(Module):
    """The rows of `weight` (nIndex, nOutput) at a vector or matrix of indices.

    The row `paddingValue` gets no gradient. With `maxNorm`, forward shrinks the rows that it reads, in `weight`.

    Shape: `([N,] T) -> ([N,] T, nOutput)`.
    """

    _version: ClassVar[int] = 4
    _state_fields: ClassVar[tuple[str, ...]] = ("_count", "_input", "_sorted", "_indices")

    weight: Tensor
    gradWeight: Tensor | None = None
    paddingValue: int = 0
    maxNorm: float | None = None
    normType: float | None = None
    shouldScaleGradByFreq: bool = False

    def __init__(
        self,
        nIndex: int,
        nOutput: int,
        paddingValue: int | None = 0,
        maxNorm: float | None = None,
        normType: float | None = None,
    ) -> None:
        super().__init__()
        self.weight = torch.empty(nIndex, nOutput)
        self.gradWeight = torch.zeros_like(self.weight)
        self.paddingValue = default(paddingValue, 0)
        self.maxNorm = maxNorm
        self.normType = normType
        self.reset()

    def reset(self: Self, stdv: float | None = None) -> Self:
        self.weight.normal_(0, default(stdv, 1))
        return self

    def accUpdateOnly(self: Self) -> Self:
        """Drop gradWeight, for training by `accUpdateGradParameters` alone."""
        self.gradWeight = None
        return self

    def setPadding(self: Self, paddingValue: int) -> Self:
        self.paddingValue = paddingValue
        return self

    def setMaxNorm(self: Self, maxNorm: float | None) -> Self:
        self.maxNorm = maxNorm
        return self

    def setNormType(self: Self, normType: float | None) -> Self:
        self.normType = normType
        return self

    def scaleGradByFreq(self: Self) -> Self:
        """Divide each row's gradient by the number of times that the input holds its index."""
        self.shouldScaleGradByFreq = True
        return self

    def _padding_row(self) -> int | None:
        return self.paddingValue - 1 if 1 <= (self.paddingValue or 0) <= len(self.weight) else None

    def formula(self) -> Formula:
        if self.weight.dim() < 2:
            raise ValueError(f"the weight must be a matrix, not of size {tuple(self.weight.shape)}")
        if self.weight.dim() > 2:
            return partial(old_releases.lookup_tensors, weight=self.weight)
        return partial(
            lookup,
            weight=self.weight,
            padding_idx=self._padding_row(),
            max_norm=self.maxNorm,
            norm_type=default(self.normType, 2),
            scale_grad_by_freq=self.shouldScaleGradByFreq,
        )

    def _compute(self, input: Tensor) -> Tensor:
        try:
            return super()._compute(input.to(self.weight.device))
        except IndexError:
            check_range(input, len(self.weight))
            raise

    def renorm(self, input: Tensor) -> None:
        """Shrink the rows at these indices to `maxNorm`, as forward does."""
        self.formula()(input.to(self.weight.device))

    def _add_rows(self, target: Tensor, input: Tensor, gradOutput: Tensor, scale: float) -> None:
        rows = zero_based(input.to(target.device), len(target)).flatten()
        target = target.flatten(1)
        gradients = gradOutput.reshape(len(rows), target.shape[1])
        if self.shouldScaleGradByFreq:
            gradients = gradients / rows.bincount()[rows, None]
        if (padding := self._padding_row()) is not None:
            gradients = gradients.masked_fill(rows[:, None] == padding, 0)
        # On the CPU, index_add_ takes a much slower path when it is given a factor.
        target.index_add_(0, rows, gradients if scale == 1 else gradients * scale)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if step.scale is not None:
            self._add_rows(self._gradient("gradWeight", self.weight), input, gradOutput, step.scale)
        return torch.zeros_like(input) if step.wants_input else None

    def accUpdateGradParameters(self, input: Tensor, gradOutput: Tensor, lr: float) -> None:
        cls = type(self)
        is_stock = cls._backward is LookupTable._backward and cls.accGradParameters is Module.accGradParameters
        if is_stock and not {"formula", "accGradParameters"} & vars(self).keys():
            self._add_rows(self.weight, input, gradOutput, -lr)
        else:
            super().accUpdateGradParameters(input, gradOutput, lr)

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 makes these afresh, in the types that suit the device.
        return super()._saved_fields() | dict.fromkeys(("_count", "_input", "_sorted", "_indices", "copiedInput"))


@register("nn.OneHot")
class OneHot(Parameterless):
    """Indices (...) or a number, to (..., outputSize) with a 1 at each index.

    Shape: `(...) -> (..., outputSize)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_single")

    def __init__(self, outputSize: int) -> None:
        super().__init__()
        self.outputSize = outputSize

    def formula(self) -> Formula:
        return partial(one_hot, count=self.outputSize, like=self._empty())

    def _compute(self, input: Tensor | int) -> Tensor:
        try:
            return super()._compute(input)
        except RuntimeError:
            check_range(torch.as_tensor(input), self.outputSize)
            raise

    def _input_gradient(self, input: Tensor | int, gradOutput: Tensor) -> Tensor | int:
        return gradOutput.new_zeros(input.shape) if isinstance(input, Tensor) else 0


@register("nn.Index")
class Index(OfPair):
    """The slices of a tensor along `dimension`, at a vector of indices. The input is [tensor, indices].

    Shape: `[(..., n, ...), (k)] -> (..., k, ...)`.
    """

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.dimension = dimension

    def formula(self) -> Formula:
        return partial(index_select, dim=from_one(self.dimension))

    def _compute(self, input: Sequence[Tensor]) -> Tensor:
        try:
            return super()._compute(input)
        except (IndexError, RuntimeError):
            check_range(input[1], input[0].shape[from_one(self.dimension)])
            raise


@register("nn.MaskedSelect")
class MaskedSelect(Module):
    """The vector of a tensor's elements where a mask is set. The input is [tensor, mask].

    Shape: `[(...), (...)] -> (number of set elements)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_gradBuffer",)

    def formula(self) -> Formula:
        return partial(masked_select)

    def _saved_fields(self) -> dict[str, Any]:
        types = {
            "_maskIndices": torch.int64,
            "_maskIndexBuffer": torch.int64,
            "_maskIndexBufferCPU": torch.float32,
            "_gradMask": torch.uint8,
        }
        buffers = {name: torch.empty(0, dtype=dtype) for name, dtype in types.items()}
        return super()._saved_fields() | buffers | {"gradInput": self._empty()}
