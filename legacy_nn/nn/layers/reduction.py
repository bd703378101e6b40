"""Layers that reduce along one dimension."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional.reduction import max_along, min_along, sum_along
from ...functional.shape import batched_dim
from ..core.arguments import default, from_one
from ..core.module import Formula, Module
from ..core.parameterless import Parameterless
from ..core.registry import register

__all__ = ["Max", "Mean", "Min", "Sum"]


class _Reduction(Module):
    dimension: int = 1
    nInputDims: int | None = None

    def __init__(self, dimension: int | None = 1, nInputDims: int | None = None) -> None:
        super().__init__()
        self.dimension = default(dimension, 1)
        self.nInputDims = nInputDims


@register("nn.Sum")
class Sum(_Reduction, Parameterless):
    """The sum along `dimension`, or the next one if the input has `nInputDims + 1`. A vector gives a vector of one.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_gradOutput",)

    sizeAverage: bool = False
    squeeze: bool = True

    def __init__(
        self,
        dimension: int | None = 1,
        nInputDims: int | None = None,
        sizeAverage: bool | None = False,
        squeeze: bool | None = True,
    ) -> None:
        super().__init__(dimension, nInputDims)
        self.sizeAverage = bool(sizeAverage)
        self.squeeze = squeeze is not False

    def formula(self) -> Formula:
        dim, keepdim = from_one(self.dimension), not self.squeeze
        return partial(sum_along, dim=dim, sample_dims=self.nInputDims, average=self.sizeAverage, keepdim=keepdim)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        dim = batched_dim(input, from_one(self.dimension), self.nInputDims)
        kept = gradOutput.reshape(*input.shape[:dim], 1, *input.shape[dim + 1 :])
        return (kept / input.shape[dim] if self.sizeAverage else kept).expand_as(input).contiguous()


@register("nn.Mean")
class Mean(Sum):
    """A Sum that averages.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    sizeAverage: bool = True

    def __init__(self, dimension: int | None = 1, nInputDims: int | None = None) -> None:
        super().__init__(dimension, nInputDims, True)


@register("nn.Max")
class Max(_Reduction):
    """The largest along `dimension`, which is found as for Sum. One of a tie gets all the gradient.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_output", "_indices", "indices")

    def formula(self) -> Formula:
        return partial(max_along, dim=from_one(self.dimension), sample_dims=self.nInputDims)


@register("nn.Min")
class Min(_Reduction):
    """The smallest along `dimension`, which is found as for Sum. One of a tie gets all the gradient.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = Max._state_fields

    def formula(self) -> Formula:
        return partial(min_along, dim=from_one(self.dimension), sample_dims=self.nInputDims)
