"""Storages. Each is a `t7.Storage`, whose `tensor` is a vector over its memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ...t7.sharing import bytes_of, span
from ...t7.values import Storage, typename
from ..crossing import current, is_table, listed, note_new, to_text
from .signatures import describe, number
from .types import cast


class Sizes(Storage):
    """A LongStorage that stays a list until its memory is needed, so that sizes never become tensor values."""

    def __init__(self, values: Iterable[int]) -> None:
        self._values: list[int] | Tensor = list(values)

    @property
    def tensor(self) -> Tensor:  # type: ignore[override]
        if isinstance(self._values, list):
            self._values = torch.tensor(self._values, dtype=torch.int64, device="cpu")
        return self._values

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[int]:
        return iter(self._values if isinstance(self._values, list) else self._values.tolist())

    def __getitem__(self, index: Any) -> Any:
        return self._values[index] if isinstance(self._values, list) else super().__getitem__(index)

    def __setitem__(self, index: int, value: float) -> None:
        self._values[index] = int(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.tensor,)


def set_visible_bytes(memory: Any, count: int) -> None:
    """Let Lua see only `count` bytes until `memory` grows. It never shrinks, since tensors may still reach into it."""
    if count > memory.nbytes():
        memory.resize_(count)
    memory.lua_bytes = {memory.nbytes(): count}


def _visible_bytes(memory: Any) -> int:
    return int(vars(memory).get("lua_bytes", {}).get(memory.nbytes(), memory.nbytes()))


class _Whole(Storage):
    """All the memory of some tensors, which can grow when one of them is resized."""

    def __init__(self, x: Tensor) -> None:
        self.memory = x.untyped_storage()
        self._vector = x.new_empty(0)

    @property
    def tensor(self) -> Tensor:  # type: ignore[override]
        if self._vector.nbytes != (visible := _visible_bytes(self.memory)):
            self._vector.set_(self.memory, 0, (visible // self._vector.itemsize,))  # type: ignore[call-overload]
        return self._vector

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.tensor,)


_WHOLE: WeakValueDictionary[tuple[int, torch.dtype], _Whole] = WeakValueDictionary()


def storage_of(x: Tensor) -> Storage | None:
    """The storage of `x`. Tensors that share memory give the same object."""
    memory = x.untyped_storage()
    if "lua_bytes" in vars(memory):
        set_visible_bytes(memory, max(_visible_bytes(memory), span(x)[1] * x.itemsize if x.numel() else 0))
    elif not memory.nbytes():
        return None
    return _WHOLE.setdefault((id(memory), x.dtype), _Whole(x))


def dtype_of(storage: Storage) -> torch.dtype:
    return torch.int64 if isinstance(storage, Sizes) else storage.tensor.dtype


def class_name(storage: Storage) -> str:
    return "torch.LongStorage" if isinstance(storage, Sizes) else f"{typename(storage.tensor)}"[:-6] + "Storage"


def numbers_in(table: Any) -> list[float]:
    """The numbers of a Lua array."""
    values = listed(table)
    return values if set(map(type, values)) <= {int, float} else [number(value) for value in values]


def tensor_of(values: list[Any], dtype: torch.dtype, device: Any) -> Tensor:
    """A tensor of Lua's numbers, cast as C casts them."""
    exact = torch.tensor(values, dtype=dtype if dtype.is_floating_point else torch.float64, device=device)
    return note_new(exact if dtype.is_floating_point else exact.long().to(dtype))


def from_bytes(data: bytes, dtype: torch.dtype) -> Tensor:
    values = torch.empty(len(data) // dtype.itemsize, dtype=dtype, device="cpu")
    if data:
        bytes_of(values)[:] = data
    return note_new(values)


def construct(tensor_type: str, source: Any = 0, second: Any = None, size: Any = None) -> Storage:
    """`torch.XStorage(size | table | storage [, offset [, size]] | file [, shared [, size]])`."""
    dtype, device = current().torch.placement(tensor_type)
    is_sizes = tensor_type == "torch.LongTensor" or (dtype, device) == (torch.int64, "cpu")
    device = "cpu" if is_sizes else device
    if is_table(source):
        values = numbers_in(source)
        return Sizes(map(int, values)) if is_sizes else Storage(tensor_of(values, dtype, device))
    if isinstance(source, Storage) and dtype_of(source) == dtype:
        start = (second or 1) - 1
        size = len(source) - start if size is None else size
        if not (0 <= start < len(source) and 0 < size <= len(source) - start):
            raise IndexError("offset or size out of bounds")
        return Storage(source.tensor.narrow(0, start, size))
    if isinstance(source, str):
        if second:
            current().refuse_if_guarded("mapping a file for writing")
        size = size or os.path.getsize(to_text(source)) // dtype.itemsize
        return Storage(torch.from_file(to_text(source), bool(second), size, dtype=dtype))
    if second is not None:
        raise TypeError("a storage cannot be made from an address")
    count = int(number(source or 0))
    if is_sizes and 0 <= count <= 8:
        return Sizes([0] * count)
    return Storage(note_new(torch.empty(count, dtype=dtype, device=device)))


def _position(storage: Storage, index: Any) -> int:
    if not 1 <= number(index) < len(storage) + 1:
        raise IndexError(f"index {index} out of bounds of a storage of size {len(storage)}")
    return int(index) - 1


def _set(storage: Storage, index: Any, value: Any) -> None:
    storage[_position(storage, index)] = cast(number(value), dtype_of(storage))


def _resize(storage: Storage, size: float) -> Storage:
    if isinstance(storage, Sizes) and isinstance(storage._values, list) and size <= 8:
        storage._values = [*storage, *[0] * 8][: int(size)]
    elif isinstance(storage, _Whole):
        set_visible_bytes(storage.memory, int(size) * storage.tensor.itemsize)
    else:
        note_new(storage.tensor.resize_(int(size)))
    return storage


def _fill(storage: Storage, value: Any) -> Storage:
    value = cast(number(value), dtype_of(storage))
    if isinstance(storage, Sizes) and isinstance(storage._values, list):
        storage._values = [int(value)] * len(storage)
    else:
        storage.tensor.fill_(value)
    return storage


def _copy(storage: Storage, source: Storage) -> Storage:
    if not isinstance(source, Storage):
        raise TypeError(f"torch.*Storage expected, got {describe(source)}")
    if len(source) != len(storage):
        raise ValueError(f"size mismatch: cannot copy {len(source)} elements into {len(storage)}")
    if isinstance(storage, Sizes) and isinstance(storage._values, list):
        storage._values = [int(value) for value in source]
    else:
        storage.tensor.copy_(source.tensor)
    return storage


def _string(storage: Storage, text: str | None = None) -> Storage | str:
    if dtype_of(storage).itemsize != 1:
        raise TypeError("only a CharStorage or ByteStorage holds a string")
    if text is None:
        return str(bytes_of(storage.tensor.cpu()), "latin-1")
    _resize(storage, len(text))
    storage.tensor[: len(text)] = from_bytes(text.encode("latin-1"), dtype_of(storage))
    return storage


METHODS: dict[str, Any] = {
    "size": lambda storage, *_: len(storage),
    "__len__": len,
    "__get": lambda storage, index: storage[_position(storage, index)],
    "__set": _set,
    "resize": _resize,
    "fill": _fill,
    "copy": _copy,
    "string": _string,
    "totable": lambda storage: current().table(list(storage)),
}
