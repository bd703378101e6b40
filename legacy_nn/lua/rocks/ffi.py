"""LuaJIT's `ffi`, as far as `tensor:data()` and strings need it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...t7.sharing import bytes_of
from ..runtime import Runtime
from ..torch7.storages import from_bytes


def _bytes(elements: Tensor, first: int, count: int | None) -> Tensor:
    """`count` bytes from element `first` on, or all that are left. Unlike C, it stops at the end of the memory."""
    memory = elements[max(first, 0) :].view(torch.uint8)
    if first < 0 or not 0 <= (count or 0) <= len(memory):
        raise IndexError(f"ffi: {count} bytes from element {first} lie outside the storage")
    return memory[:count]


def _read(elements: Tensor, first: int, count: int | None = None) -> bytes:
    memory = bytes_of(_bytes(elements, first, count).cpu())
    end = count if count is not None else next((i for i, byte in enumerate(memory) if not byte), len(memory))
    return bytes(memory[:end])


def _write(elements: Tensor, first: int, text: str) -> None:
    _bytes(elements, first, len(text)).copy_(from_bytes(text.encode("latin-1"), torch.uint8))


def load(runtime: Runtime) -> Any:
    return runtime.run_shipped("rocks/ffi.lua", runtime.function(_read), runtime.function(_write))
