"""Tensors are tied by their storage. These functions keep such ties."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Hashable, Sequence
from operator import mul
from typing import Any

from torch import Tensor


def storage_key(tensor: Tensor) -> Hashable:
    """Equal for tensors that share a storage, for as long as one of them lives."""
    return tensor.untyped_storage()._cdata, tensor.dtype


def extent(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements of its storage a view spans, from its first to its last. It must not be empty."""
    return 1 + sum(map(mul, sizes, strides)) - sum(strides)


def span(tensor: Tensor) -> tuple[int, int]:
    """Where in its storage `tensor` starts, and where it stops."""
    start = int(tensor.storage_offset())
    return start, start + extent(tensor.shape, tensor.stride())


def whole_storage(tensor: Tensor) -> Tensor:
    """All of `tensor`'s storage, as a vector."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided((count,), (1,), 0)


def bytes_of(tensor: Tensor) -> memoryview:
    """The memory of a contiguous CPU tensor. `Tensor.numpy` would forbid resizing its storage ever after."""
    if not (size := tensor.nbytes):
        return memoryview(bytearray())  # Its address is null, at which zlib starts its checksum again.
    memory = (ctypes.c_char * size).from_address(tensor.data_ptr())
    memory.owner = tensor  # type: ignore[attr-defined]
    return memoryview(memory).cast("B")


def convert_tied(tensor: Tensor, convert: Callable[[Tensor], Tensor], cache: dict[Any, Any]) -> Tensor:
    """`tensor` over a converted storage. Calls with one `cache` convert each storage once."""
    if id(tensor) not in cache:
        key = storage_key(tensor)
        if key not in cache:
            cache[key] = (tensor, convert(whole_storage(tensor)))
        view = cache[key][1].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).detach()
        cache[id(tensor)] = (tensor, view)
    return cache[id(tensor)][1]  # type: ignore[no-any-return]
