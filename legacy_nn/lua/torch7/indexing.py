"""`x[...]`, and the functions that take indices or masks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...t7.values import Storage
from ..crossing import current
from .results import copy, paired, sizes_of, spell, store, storing
from .signatures import define, describe, number
from .types import cast


def _position(size: int, index: Any) -> int:
    """A Lua index, counted from 0. Negative ones count from the end."""
    position = index - 1 if type(index) is int else int(number(index)) - 1
    if position < 0:
        position += size + 1
    if not 0 <= position < size:
        raise IndexError(f"index {index} out of range of a dimension of size {size}" if size else "empty tensor")
    return position


def _part(x: Tensor, ends: Sequence[Any]) -> Tensor:
    """The view that `ends` picks. For each dimension it has a range's first and last index, or an index and None."""
    sizes = sizes_of(x)
    if len(ends) > 2 * len(sizes):
        raise IndexError(f"too many indices provided for {spell(x)}")
    picks: list[int | slice] = []
    for size, first, last in zip(sizes, ends[::2], ends[1::2], strict=False):
        start = _position(size, first)
        if last is None:
            picks.append(start)
        elif (end := _position(size, last)) >= start:
            picks.append(slice(start, end + 1))
        else:
            raise IndexError("end index must be greater or equal to start index")
    return x[tuple(picks)]


def _at(x: Tensor, key: Any) -> Tensor:
    """The view that a number or a LongStorage picks."""
    if type(key) in (int, float):
        return x[_position(x.shape[0], key)]
    if not isinstance(key, Storage):
        raise TypeError(f"a tensor cannot be indexed with a {describe(key)}")
    if len(key) != len(sizes_of(x)):
        raise IndexError(f"invalid size: {len(key)} indices for {spell(x)}")
    return x[tuple(map(_position, x.shape, key))]


def _is_mask(x: Tensor, key: Any) -> bool:
    return isinstance(key, Tensor) and (key.dtype == torch.uint8 or x.is_cuda or current().torch.cuda_is_cpu)


def get(x: Tensor, key: Any) -> Tensor | float:
    """`x[key]`."""
    if type(key) is int and 0 < key <= (shape := x.shape)[0]:
        return x[key - 1] if len(shape) > 1 else x[key - 1].item()
    if _is_mask(x, key):
        return _masked_select(None, x, key)
    part = _at(x, key)
    return part if part.dim() else part.item()


def get_part(x: Tensor, *ends: Any) -> Tensor | float:
    """`x[{...}]`."""
    part = _part(x, ends)
    return part if part.dim() else part.item()


def put(x: Tensor, key: Any, value: Any) -> None:
    """`x[key] = value`."""
    if type(key) is int or not _is_mask(x, key):
        _assign(_at(x, key), value)
    elif isinstance(value, Tensor):
        _masked_copy(x, key, value)
    else:
        _masked_fill(x, key, cast(number(value), x.dtype))


def put_part(x: Tensor, value: Any, *ends: Any) -> None:
    """`x[{...}] = value`."""
    _assign(_part(x, ends), value)


def put_in_order(x: Tensor, position: int, value: float) -> None:
    """Set the element that comes at `position`, from 1, when the last index varies fastest."""
    _assign(x[np.unravel_index(position - 1, x.shape)], value)


def _assign(part: Tensor, value: Any) -> None:
    if isinstance(value, Tensor):
        copy(part, value)
    else:
        part.fill_(cast(number(value), part.dtype))


def _chosen(x: Tensor, mask: Tensor) -> Tensor:
    return paired(x, mask).to(x.device, torch.bool)


@define("maskedSelect", "out? tensor mask", form="method")
def _masked_select(out: Tensor | None, x: Tensor, mask: Tensor) -> Tensor:
    return store(out, x.masked_select(_chosen(x, mask)))


@define("maskedFill", "changed mask real", form="method")
def _masked_fill(x: Tensor, mask: Tensor, value: float) -> Tensor:
    return x.masked_fill_(_chosen(x, mask), value)


@define("maskedCopy", "changed mask tensor", form="method")
def _masked_copy(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return x.masked_scatter_(_chosen(x, mask), source)


def _from_zero(x: Tensor, index: Tensor) -> Tensor:
    """Lua's indices into `x`, counted from 0."""
    return index.to(x.device, torch.int64) - 1


def _vector(x: Tensor, index: Tensor) -> Tensor:
    if index.dim() != 1:
        raise ValueError(f"Index is supposed to be a vector, not {spell(index)}")
    return _from_zero(x, index)


def _slices(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`source`, whose slices need only have as many elements as those of `x`."""
    shape = (*x.shape[:dim], index.numel(), *x.shape[dim + 1 :])
    if source.shape == shape:
        return source
    if dim >= source.dim() or source.shape[dim] != index.numel():
        raise ValueError("Number of indices should be equal to source:size(dim)")
    return source.movedim(dim, 0).reshape(index.numel(), *x.shape[:dim], *x.shape[dim + 1 :]).movedim(0, dim)


define("index", "out? tensor dim index", form="method")(
    storing(lambda x, dim, index: x.index_select(dim, _vector(x, index)))
)
define("indexCopy", "changed dim index tensor", form="method")(
    lambda x, dim, index, source: x.index_copy_(dim, _vector(x, index), _slices(x, dim, index, source))
)
define("indexAdd", "changed dim index tensor", form="method")(
    lambda x, dim, index, source: x.index_add_(dim, _vector(x, index), _slices(x, dim, index, source))
)


@define("indexFill", "changed dim index real", form="method")
def _index_fill(x: Tensor, dim: int, index: Tensor, value: float) -> Tensor:
    # index_fill_ alone would count Lua's invalid index 0 from the end.
    valid = torch.arange(x.shape[dim], device=x.device).index_select(0, _vector(x, index))
    return x.index_fill_(dim, valid, value)


def _alongside(x: Tensor, dim: int, index: Tensor) -> Tensor:
    if index.dim() != x.dim() or any(index.shape[i] != x.shape[i] for i in range(x.dim()) if i != dim):
        raise ValueError(f"inconsistent tensor size: {spell(index)} indices along dimension {dim + 1} of {spell(x)}")
    return _from_zero(x, index)


define("gather", "out? tensor dim index")(storing(lambda x, dim, index: x.gather(dim, _alongside(x, dim, index))))
for _source in ("tensor", "real"):
    define("scatter", f"changed dim index {_source}")(
        lambda x, dim, index, source: x.scatter_(dim, _alongside(x, dim, index), source)
    )


@define("nonzero", "index? tensor")
def _nonzero(out: Tensor | None, x: Tensor) -> Tensor:
    found = x.nonzero() + 1
    return store(out, found if found.numel() else found.new_empty(0))
