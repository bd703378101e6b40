"""Layers that build, take apart and rearrange tables, which are lists here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional import table
from ...functional.shape import batched_dim, shaped
from ...t7.values import Storage
from ..core.activity import Activity, describe, total, zeros_like
from ..core.arguments import default, from_one
from ..core.module import Formula, Module
from ..core.parameterless import Parameterless
from ..core.registry import register

__all__ = ["FlattenTable", "JoinTable", "NarrowTable", "SelectTable", "SplitTable", "ZipTable", "ZipTableOneToMany"]


class OfTable(Module):
    """A layer whose input is a table. Torch7's methods expect its gradInput to be one from the start."""

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = []

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        if isinstance(fields["gradInput"], Tensor):
            fields["gradInput"] = []
        return fields


class OfPair(OfTable):
    """A layer of two tensors. Torch7's methods expect its gradInput to hold two from the start."""

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"gradInput": [self._empty(), self._empty()]}


class _Rearranging(OfTable, Parameterless):
    """A layer from tables to tables."""

    def __init__(self) -> None:
        super().__init__()
        self.output = []


def entries(gradOutput: Activity, count: int) -> Sequence[Any]:
    """The first `count` entries of a gradOutput that has to have them."""
    if not isinstance(gradOutput, list | tuple | Tensor) or len(gradOutput) < count:
        raise ValueError(f"gradOutput must be a list of {count}, not {describe(gradOutput)}")
    return list(gradOutput[:count])


def unjoined(gradOutput: Tensor, parts: Sequence[Tensor], dim: int) -> list[Tensor]:
    """The gradient of each part that was joined along `dim`."""
    pieces = gradOutput.split_with_sizes([part.shape[dim] for part in parts], dim)
    return [shaped(piece, part.shape) for piece, part in zip(pieces, parts, strict=True)]


@register("nn.JoinTable")
class JoinTable(OfTable, Parameterless):
    """Concatenates a list along `dimension`, or the next one if the tensors have `nInputDims + 1`.

    Integers and mixed types come out in the layer's own type.

    Shape: `[(..., a, ...), (..., b, ...), ...] -> (..., a + b + ..., ...)`.
    """

    _output_is_scratch: ClassVar[bool] = True

    nInputDims: int | None = None

    def __init__(self, dimension: int, nInputDims: int | None = None) -> None:
        super().__init__()
        self.dimension = dimension
        self.nInputDims = nInputDims
        self.size = Storage()

    def formula(self) -> Formula:
        return partial(table.join, dim=from_one(self.dimension), sample_dims=self.nInputDims)

    def _compute(self, input: Sequence[Tensor]) -> Tensor:
        if len({x.dtype for x in table.listed(input)}) > 1 or not input[0].is_floating_point():
            input = [x.to(self._prototype().dtype) for x in input]
        return super()._compute(input)

    def _input_gradient(self, input: Sequence[Tensor], gradOutput: Tensor) -> list[Tensor]:
        pieces = unjoined(gradOutput, input, batched_dim(input[0], from_one(self.dimension), self.nInputDims))
        return [piece if piece.dtype == x.dtype else piece.to(x.dtype) for piece, x in zip(pieces, input, strict=True)]


@register("nn.SplitTable")
class SplitTable(Parameterless):
    """Lists views of the slices along `dimension`, or the next one if the input has `nInputDims + 1`.

    Shape: `(*before, n, *after) -> n x [(*before, *after)]`.
    """

    _gradInput_is_optional = True

    nInputDims: int | None = None

    def __init__(self, dimension: int, nInputDims: int | None = None) -> None:
        super().__init__()
        self.dimension = dimension
        self.nInputDims = nInputDims

    def formula(self) -> Formula:
        return partial(table.split, dim=from_one(self.dimension), sample_dims=self.nInputDims)

    def _input_gradient(self, input: Tensor, gradOutput: Sequence[Tensor]) -> Tensor:
        dim = batched_dim(input, from_one(self.dimension), self.nInputDims)
        size = input.shape[:dim] + input.shape[dim + 1 :]
        gradInput = torch.stack([shaped(part, size) for part in entries(gradOutput, input.shape[dim])], dim)
        return gradInput.to(input.dtype) if input.is_floating_point() else gradInput


@register("nn.SelectTable")
class SelectTable(OfTable, Parameterless):
    """The entry at `index`: a position from 1, one from the end if negative, or a name.

    Shape: `[x1, ..., xn] -> x`.
    """

    def __init__(self, index: int | str) -> None:
        super().__init__()
        self.index = index

    def _key(self) -> Any:
        return self.index if isinstance(self.index, str) else from_one(self.index, "index")

    def formula(self) -> Formula:
        return partial(table.select_entry, key=self._key())

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        if isinstance(input, Mapping):
            return {key: gradOutput if key == self.index else zeros_like(entry) for key, entry in input.items()}
        chosen = self._key() % len(input)
        return [gradOutput if place == chosen else zeros_like(entry) for place, entry in enumerate(table.listed(input))]

    def _summary(self) -> str:
        return f"({self.index})"


@register("nn.NarrowTable")
class NarrowTable(_Rearranging):
    """Up to `length` entries from `offset`, which counts from 1.

    Shape: `[x1, ..., xn] -> length x [x]`.
    """

    def __init__(self, offset: int, length: int | None = 1) -> None:
        super().__init__()
        self.offset = offset
        self.length = default(length, 1)

    def formula(self) -> Formula:
        if self.offset < 1 or self.length < 0:
            raise ValueError("the offset counts from 1, and the length cannot be negative")
        return partial(table.narrow_entries, start=self.offset - 1, length=self.length)

    def _input_gradient(self, input: Sequence[Any], gradOutput: Sequence[Any]) -> list[Any]:
        start, end = self.offset - 1, self.offset - 1 + self.length
        kept = entries(gradOutput, len(table.listed(input)[start:end]))
        return [*zeros_like(input[:start]), *kept, *zeros_like(input[end:])]


@register("nn.FlattenTable")
class FlattenTable(_Rearranging):
    """The tensors of nested lists, depth first.

    Shape: `[x1, [x2, [x3]]] -> [x1, x2, x3]`.
    """

    def formula(self) -> Formula:
        return partial(table.flatten_entries)

    def _input_gradient(self, input: Sequence[Any], gradOutput: Sequence[Any]) -> list[Any]:
        return _nested_like(input, iter(entries(gradOutput, len(table.flatten_entries(input)))))

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"input_map": [], "output": [], "gradInput": []}


def _nested_like(pattern: Sequence[Any], leaves: Iterator[Any]) -> list[Any]:
    return [_nested_like(entry, leaves) if isinstance(entry, list | tuple) else next(leaves) for entry in pattern]


@register("nn.ZipTable")
class ZipTable(_Rearranging):
    """[[a, b], [c, d]] gives [[a, c], [b, d]].

    Shape: `n x [m x [x]] -> m x [n x [x]]`.
    """

    def formula(self) -> Formula:
        return partial(table.zip_entries)

    def _input_gradient(self, input: Sequence[Any], gradOutput: Sequence[Any]) -> list[Any]:
        return table.zip_entries(entries(gradOutput, len(input[0])))


@register("nn.ZipTableOneToMany")
class ZipTableOneToMany(_Rearranging):
    """[x, [a, b]] gives [[x, a], [x, b]].

    Shape: `[x, n x [y]] -> n x [[x, y]]`.
    """

    _torch7_buffers = ("gradInputEl",)

    def __init__(self) -> None:
        super().__init__()
        self.gradInputEl = torch.empty(0)

    def formula(self) -> Formula:
        return partial(table.pair_with_each)

    def _input_gradient(self, input: Sequence[Any], gradOutput: Sequence[Any]) -> list[Any]:
        pairs = entries(gradOutput, len(input[1]))
        return [total(pair[0] for pair in pairs), [pair[1] for pair in pairs]]
