"""Keeps what a small file can describe from becoming endless."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor

from .errors import FormatError
from .sharing import extent

MAX_DIMENSIONS = 64
# Copies of expanded tensors may have this many elements beyond their storages: a constant, and so many for each byte.
FREE_EXPANSION, EXPANSION_PER_BYTE = 1 << 26, 64
# A table that would print more inner tables than this, or deeper, prints as one line.
MAX_PRINTED_TABLES, MAX_PRINTED_DEPTH = 20_000, 100


def check_view(stored: int, offset: int, sizes: list[int], strides: list[int]) -> None:
    """Refuse a tensor that does not stay inside a storage of `stored` elements."""
    reach = offset + extent(sizes, strides)
    if min(offset, *sizes, *strides) < 0 or max(math.prod(filter(None, sizes)), *strides) >= 2**60:
        problem = "lies outside any storage"
    elif reach > stored and 0 not in sizes:
        problem = f"reaches element {reach:,}, outside its storage of {stored:,}"
    else:
        return
    raise FormatError(f"a {'x'.join(map(str, sizes))} tensor with strides {strides} and offset {offset} {problem}")


def strided_view(storage: Tensor, offset: int, sizes: list[int], strides: list[int]) -> Tensor:
    """A tensor over `storage`, once its geometry is known to stay inside."""
    check_view(storage.numel(), offset, sizes, strides)
    return storage.new_empty(sizes) if 0 in sizes else storage.as_strided(sizes, strides, offset).detach()


def check_expansion(tensors: Iterable[Any], what: str, file_size: int = 0) -> None:
    """Refuse to go on with tensors, lazy or not, whose copies would be far larger than the file.

    Zero or overlapping strides make elements out of nothing. That is free until something copies them.
    """
    left = FREE_EXPANSION + EXPANSION_PER_BYTE * file_size
    for tensor in tensors:
        shown = tensor.numel()
        stored = extent(tensor.shape, tensor.stride()) if shown else 0
        left -= max(shown - stored, 0)
        if left < 0:
            raise FormatError(
                f"in {what}, a storage of {stored:,} elements is expanded to {shown:,}, "
                "which is beyond the limit for a file of this size"
            )


def is_endless(value: Any) -> bool:
    """Whether a recursive walk through a table and those inside it would run for ever, or nearly."""
    pending, seen, repeats = [(value, 0)], set(), 0
    while pending:
        table, depth = pending.pop()
        if isinstance(table, list | Mapping):
            repeats += id(table) in seen
            if depth > MAX_PRINTED_DEPTH or repeats > MAX_PRINTED_TABLES:
                return True
            seen.add(id(table))
            pending += ((item, depth + 1) for item in (table if isinstance(table, list) else table.values()))
    return False


class VastList(list[Any]):
    def __repr__(self) -> str:
        return f"<list of {len(self):,} entries, too large to print>"


class VastDict(dict[Any, Any]):
    def __repr__(self) -> str:
        return f"<dict of {len(self):,} entries, too large to print>"


class PrintGuard:
    """Python prints a shared table once for each path to it, and there can be 2^n paths to n tables."""

    def __init__(self) -> None:
        self._extents: dict[int, tuple[int, int]] = {}

    def guarded(self, table: Any, values: list[Any]) -> Any:
        """`table`, which holds `values` or is about to, or else a copy that prints briefly."""
        inner, count, depth = 0, 1, 0
        for value in values:
            if type(value) is list or type(value) is dict:
                tables, levels = self._extents.get(id(value), (1, 1))
                inner, count, depth = inner + 1, count + tables, max(depth, levels)
        if not inner or type(table) not in (list, dict):
            return table
        if count > MAX_PRINTED_TABLES + inner or depth >= MAX_PRINTED_DEPTH:
            return VastList(table) if type(table) is list else VastDict(table)
        self._extents[id(table)] = count, depth + 1
        return table
