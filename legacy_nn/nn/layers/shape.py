"""Layers that rearrange a tensor. Dimensions and indices count from 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from ...functional import old_releases, shape
from ...t7.values import Storage
from ..core.activity import Activity, tensors_of
from ..core.arguments import default, from_one, sizes
from ..core.changed import ChangedForSomeInputs
from ..core.module import Formula, Module
from ..core.parameterless import Parameterless, Reshaping
from ..core.registry import register

__all__ = [
    "Collapse",
    "Contiguous",
    "Identity",
    "Narrow",
    "Padding",
    "Replicate",
    "Reshape",
    "Select",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
    "View",
]


@register("nn.Identity")
class Identity(Parameterless):
    """Passes on its input, which may be a table.

    Shape: `x -> x`.
    """

    _gradOutput_is_optional: ClassVar[bool] = True

    def formula(self) -> Formula:
        return partial(shape.identity)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return gradOutput


@register("nn.Contiguous")
class Contiguous(Reshaping):
    """Copies the input unless it is contiguous.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(shape.contiguous)


class _ToSize(ChangedForSomeInputs, Reshaping):
    size: Storage

    def _releases_differ(self, input: Tensor) -> bool:
        return old_releases.is_batch_of_one(input, self.size)


@register("nn.View")
class View(_ToSize):
    """The input with the given sizes, of which one may be -1. Elements that are left over make a batch.

    Without `setNumInputDims`, a batch of one loses its first dimension.

    Shape: `([N,] ...) -> ([N,] *size)`.
    """

    numInputDims: int | None = None

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self.resetSize(*size)

    def resetSize(self, *size: Any) -> View:
        given = sizes(size)
        if [entry for entry in given if entry < 1] not in ([], [-1]):
            raise ValueError(f"sizes must be positive, with at most one -1, not {tuple(given)}")
        self.size = given
        self.numElements = abs(math.prod(given))
        return self

    def setNumInputDims(self, numInputDims: int | None) -> View:
        self.numInputDims = numInputDims
        return self

    def formula(self) -> Formula:
        if self.oldMaths and self.numInputDims is None:
            return partial(old_releases.view_keeping_batch, size=tuple(self.size))
        return partial(shape.view, size=tuple(self.size), sample_dims=self.numInputDims)

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields() | {"size": Storage(self.size), "numElements": abs(math.prod(self.size))}
        # Old files do not say of which type these are. Torch7 makes missing ones, but fails on those of another type.
        unused = [name for name in ("output", "gradInput") if not any(map(Tensor.numel, tensors_of(fields[name])))]
        return fields | dict.fromkeys(unused)

    def _summary(self) -> str:
        return f"({', '.join(map(str, self.size))})"


@register("nn.Reshape")
class Reshape(_ToSize):
    """The input with the given sizes. A boolean after them says whether the input is a batch.

    Without it, the input is a batch if it has another number of elements or its first size is 1.

    Shape: `([N,] ...) -> ([N,] *size)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradOutput")

    batchMode: bool | None = None

    def __init__(self, *size: Any, batchMode: bool | None = None) -> None:
        super().__init__()
        if size and isinstance(size[-1], bool | None):
            size, batchMode = size[:-1], size[-1]
        self.batchMode = batchMode
        self.size = sizes(size)
        self.nelement = math.prod(self.size)

    def formula(self) -> Formula:
        if self.oldMaths and self.batchMode is None:
            return partial(old_releases.reshape_dropping_batch, size=tuple(self.size))
        return partial(shape.reshape, size=tuple(self.size), batched=self.batchMode)

    def _saved_fields(self) -> dict[str, Any]:
        size = list(self.size)
        derived = {"size": Storage(size), "batchsize": Storage([1, *size]), "nelement": math.prod(size)}
        return super()._saved_fields() | derived

    def _summary(self) -> str:
        return f"({'x'.join(map(str, self.size))})"


@register("nn.Collapse")
class Collapse(Reshaping):
    """Makes a vector of each sample, which has `nInputDim` dimensions.

    Shape: `([N,] ...) -> ([N,] elements of a sample)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input",)

    def __init__(self, nInputDim: int) -> None:
        super().__init__()
        self.nInputDim = nInputDim

    def formula(self) -> Formula:
        return partial(shape.collapse, sample_dims=self.nInputDim)


@register("nn.Squeeze")
class Squeeze(Reshaping):
    """Drops `dim`, or every dimension, if it has size 1. With `numInputDims`, a batch dimension stays.

    Shape: `(*before, 1, *after) -> (*before, *after)`.
    """

    dim: int | None = None
    numInputDims: int | None = None

    def __init__(self, dim: int | None = None, numInputDims: int | None = None) -> None:
        super().__init__()
        self.dim = dim
        self.numInputDims = numInputDims

    def setNumInputDims(self, numInputDims: int | None) -> Squeeze:
        self.numInputDims = numInputDims
        return self

    def formula(self) -> Formula:
        dim = None if self.dim is None else from_one(self.dim)
        return partial(shape.squeeze, dim=dim, sample_dims=self.numInputDims)


@register("nn.Unsqueeze")
class Unsqueeze(Reshaping):
    """Inserts a dimension of size 1 at `pos` of a sample. By default the first input is taken for a sample.

    Shape: `(*before, *after) -> (*before, 1, *after)`.
    """

    numInputDims: int | None = None

    def __init__(self, pos: int, numInputDims: int | None = None) -> None:
        super().__init__()
        self.pos = pos
        self.numInputDims = numInputDims

    def setNumInputDims(self, numInputDims: int | None) -> Unsqueeze:
        self.numInputDims = numInputDims
        return self

    def formula(self) -> Formula:
        return partial(shape.unsqueeze, dim=self.pos - 1, sample_dims=self.numInputDims)

    def _compute(self, input: Tensor) -> Tensor:
        self.numInputDims = default(self.numInputDims, input.dim())
        return super()._compute(input)

    def _summary(self) -> str:
        return f"(dim {self.pos})"


@register("nn.Narrow")
class Narrow(Parameterless):
    """A copy of `length` slices from `offset`. A length of -1 reaches the end, -2 stops one short, and so on.

    Shape: `(..., n, ...) -> (..., length, ...)`.
    """

    def __init__(self, dimension: int, offset: int, length: int | None = 1) -> None:
        super().__init__()
        self.dimension = dimension
        self.index = offset
        self.length = default(length, 1)

    def formula(self) -> Formula:
        if self.index == 0:
            raise ValueError("the offset counts from 1, as in Lua, so it cannot be 0")
        return partial(shape.narrow, dim=from_one(self.dimension), start=self.index - 1, length=self.length)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = input.new_zeros(input.shape)
        window = shape.window(gradInput, from_one(self.dimension), self.index - 1, self.length)
        window.copy_(shape.shaped(gradOutput, window.shape))
        return gradInput


@register("nn.Select")
class Select(Parameterless):
    """A copy of the slice at `index` of `dimension`. Negative values count from the end.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    def __init__(self, dimension: int, index: int) -> None:
        super().__init__()
        self.dimension = dimension
        self.index = index

    def formula(self) -> Formula:
        return partial(shape.select, dim=from_one(self.dimension), index=from_one(self.index, "index"))

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = input.new_zeros(input.shape)
        chosen = gradInput.select(from_one(self.dimension), from_one(self.index, "index"))
        chosen.copy_(shape.shaped(gradOutput, chosen.shape))
        return gradInput


@register("nn.Transpose")
class Transpose(Parameterless):
    """A copy with each pair of dimensions swapped in turn, as in `Transpose((1, 4), (1, 3))`.

    Shape: `(..., a, ..., b, ...) -> (..., b, ..., a, ...)`.
    """

    numInputDims: int | None = None

    def __init__(self, *permutations: Sequence[int]) -> None:
        super().__init__()
        self.permutations = [list(pair) for pair in permutations]

    def setNumInputDims(self, numInputDims: int | None) -> Transpose:
        self.numInputDims = numInputDims
        return self

    def _swaps(self) -> tuple[tuple[int, int], ...]:
        return tuple((pair[0] - 1, pair[1] - 1) for pair in self.permutations)

    def formula(self) -> Formula:
        return partial(shape.transpose, swaps=self._swaps(), sample_dims=self.numInputDims)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = shape.transpose(gradOutput, self._swaps()[::-1], self.numInputDims)
        if gradInput.shape != input.shape:
            raise ValueError("gradOutput does not have the output's shape")
        return gradInput


@register("nn.Replicate")
class Replicate(Module):
    """A view with `nf` copies along a new dimension `dim`. An input with more than `ndim` dimensions is a batch.

    Shape: `(*before, *after) -> (*before, nf, *after)`.
    """

    dim: int = 1
    ndim: int | None = None

    def __init__(self, nf: int, dim: int | None = 1, ndim: int | None = None) -> None:
        super().__init__()
        self.nfeatures = nf
        self.dim = default(dim, 1)
        self.ndim = ndim
        if self.dim < 1:
            raise ValueError(f"dim must be positive, not {dim}")

    def formula(self) -> Formula:
        return partial(shape.replicate, count=self.nfeatures, dim=self.dim - 1, sample_dims=self.ndim)


@register("nn.Padding")
class Padding(Module):
    """Inserts `|pad|` slices of `value`: before `index` if `pad` is negative, else after `index` from the end.

    Shape: `(..., n, ...) -> (..., n + abs(pad), ...)`.
    """

    value: float = 0
    index: int = 1
    nInputDim: int | None = None

    def __init__(
        self, dim: int, pad: int, nInputDim: int | None = None, value: float | None = 0, index: int | None = 1
    ) -> None:
        super().__init__()
        self.dim = dim
        self.pad = pad
        self.nInputDim = nInputDim
        self.value = default(value, 0)
        self.index = default(index, 1)
        self.outputSize = Storage()

    def formula(self) -> Formula:
        return partial(
            shape.insert_padding,
            dim=self.dim - 1,
            count=self.pad,
            margin=self.index - 1,
            value=self.value,
            sample_dims=self.nInputDim,
        )
