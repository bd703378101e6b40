"""Turns a file's records into Python values, without recursion."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Generator
from typing import Any

import torch

from . import bare_formats, layout
from .decoding import Decoder, decoded
from .errors import FormatError, printable
from .lazy import LazyTensor
from .limits import MAX_DIMENSIONS, PrintGuard, check_view, strided_view
from .payloads import Opener, Payload
from .values import (
    LuaFunction,
    Origin,
    Storage,
    Table,
    TdsHash,
    TdsVec,
    TorchObject,
    empty_table,
    fill_table,
    table_items,
    typename,
)

# Reads one record that holds other values. It yields the record of each that has one, and is sent that value.
Record = Generator[Any, Any, Any]
DeviceOf = Callable[[str], str]

_INDEXED = (layout.TABLE, layout.OBJECT, layout.OLD_FUNCTION, layout.FUNCTION)
_SMALL_TABLE = 64
_VERSION = re.compile(rb"V ([0-9]{1,9})")


class _Unfinished:
    """Stands for a table that is referred to from inside itself, before its kind is known."""

    value: Any = None


def _finished(value: Any) -> Any:
    return value.value if type(value) is _Unfinished else value


def _without_storage(name: str) -> FormatError:
    return FormatError(f"the file is damaged: a {printable(name)} is not followed by its storage")


_NOT_READY = frozenset({_Unfinished, type(None)})


def _usual_table(items: list[Any]) -> Any:
    """The list or record whose keys and values alternate in `items`, or None for any other table. Few are other."""
    if items and type(items[0]) is str:
        # Records repeat the same few keys, which interning shares. It also refuses any key but a string.
        checked, alternating = sys.intern if len(items) <= 2 * _SMALL_TABLE else str.__str__, iter(items)
        try:
            return dict(zip(map(checked, alternating), alternating))  # noqa: B905
        except TypeError:
            return None
    for position, key in enumerate(items[::2], 1):
        if type(key) is not int or key != position:
            return None
    return items[1::2]


class Parser:
    """Reads the top-level values of one file. Objects come out inert, as TorchObject.

    With an `opener`, storages are skipped, and tensors come out as LazyTensors that read through it.
    With `device_of`, a tensor goes to the device that it gives for the name of the tensor's type.
    """

    def __init__(
        self,
        decoder: Decoder,
        opener: Opener | None = None,
        progress: Callable[[], None] | None = None,
        device_of: DeviceOf | None = None,
    ) -> None:
        self.objects: list[TorchObject] = []
        self.lazy_tensors: list[LazyTensor] = []
        # The class whose record was begun last, to say where a failure is.
        self.last_class: str | None = None
        # The first class whose record does not begin with a table. How much it wrote is anyone's guess.
        self.own_writer: str | None = None
        # Whether nil stood where Torch7 writes none, as it does once a file has run into zeros.
        self.has_hole = False
        # What tells the size of a long: only the right one gives a tensor with elements, and sane lengths.
        self.has_tensor = False
        self.last_length = 0
        self._decoder = decoder
        self._opener = opener
        self._progress = progress
        self._device_of = device_of
        self._by_index: dict[int, Any] = {}
        self._print_guard = PrintGuard()
        # Steps that wait until every table of the current top-level value exists.
        self._cyclic_tables: list[tuple[Any, list[Any], list[Any]]] = []
        self._payloads: list[tuple[TorchObject | LuaFunction, list[Any]]] = []

    def value(self) -> Any:
        """The next top-level value."""
        open_records, value = [self._values(1)], None
        while open_records:
            try:
                open_records.append(open_records[-1].send(value))
                value = None
            except StopIteration as done:
                open_records.pop()
                value = done.value
        self._close_cycles()
        return value[0]  # type: ignore[index]

    def _values(self, count: int, values: list[Any] | None = None, tag: int | None = None) -> Record:
        """The next `count` values. `values` are those read already, and `tag` is that of the one after them."""
        plain_values = self._decoder.plain_values
        if values is None:
            self._decoder.require(count, "a table")
            tag = plain_values(values := [], count)
        while tag is not None:
            value, record = self._start(tag)
            values.append(value if record is None else (yield record))
            tag = plain_values(values, count) if len(values) < count else None
        return values

    def _start(self, tag: int, is_storage: bool = False) -> tuple[Any, Record | None]:
        """The value that `tag` begins, or else the record that will give it. `is_storage` says what is due."""
        if tag not in _INDEXED:
            if tag not in (layout.NIL, layout.OLDEST_FUNCTION):
                raise FormatError(f"the file is damaged: {tag} is not a type of value")
            return None, None if tag == layout.NIL else self._function(None, tag)
        decoder = self._decoder
        index = decoder.int32()
        if index in self._by_index:
            return self._by_index[index], None
        if self._progress is not None:
            self._progress()
        if tag == layout.OBJECT:
            return self._start_object(index, is_storage)
        if tag != layout.TABLE:
            return None, self._function(index, tag)
        count = decoder.int32()
        if not 0 <= count <= _SMALL_TABLE:
            decoder.require(count, "a table of {:,} entries", count)
        items: list[Any] = []
        # Files of many values are mostly tables of plain values, which need no record.
        if (inner_tag := decoder.plain_values(items, 2 * count)) is not None:
            return None, self._table(index, 2 * count, items, inner_tag)
        table = _usual_table(items)
        self._by_index[index] = table = self._any_table(items) if table is None else table
        return table, None

    def _table(self, index: int, count: int, items: list[Any], tag: int) -> Record:
        unfinished = self._by_index[index] = _Unfinished()
        yield from self._values(count, items, tag)
        table = _usual_table(items) if _NOT_READY.isdisjoint(map(type, items)) else None
        table = self._any_table(items) if table is None else self._print_guard.guarded(table, items)
        unfinished.value = self._by_index[index] = table
        return table

    def _any_table(self, items: list[Any]) -> Any:
        keys, values = self._entries(items)
        self._fill(table := self._print_guard.guarded(empty_table(keys), values), keys, values)
        return table

    def _entries(self, items: list[Any]) -> tuple[list[Any], list[Any]]:
        """The keys and the values among `items`, where they alternate."""
        keys, values = [], []
        for key, value in zip(items[::2], items[1::2], strict=True):
            if key is None or (type(key) is float and key != key):
                raise FormatError(f"the file is damaged: a table has {'nil' if key is None else 'NaN'} for a key")
            if value is None:
                self.has_hole = True
            else:
                keys.append(sys.intern(key) if type(key) is str else key)
                values.append(value)
        return keys, values

    def _fill(self, table: Any, keys: list[Any], values: list[Any]) -> None:
        if _Unfinished in map(type, values) or _Unfinished in map(type, keys):
            self._cyclic_tables.append((table, keys, values))
        else:
            fill_table(table, keys, values)

    def _function(self, index: int | None, tag: int) -> Record:
        function = LuaFunction(self._decoder.string(), None, tag)
        if index is not None:
            self._by_index[index] = function
        self._payloads.append((function, (yield from self._values(1))))
        return function

    def _length(self) -> int:
        (length,) = self._decoder.longs(1)
        self.last_length = length or self.last_length
        return length

    def _start_object(self, index: int, is_storage: bool) -> tuple[Any, Record | None]:
        text, version = self._decoder.string(), 0
        if versioned := _VERSION.fullmatch(text):
            text, version = self._decoder.string(), int(versioned[1])
        name = decoded(text)
        if name in layout.FILE_TENSOR_TYPES:
            if is_storage:  # Reading on would let a chain of tensors nest these calls without end.
                raise _without_storage(name)
            return self._tensor(index, name), None
        if name in layout.FILE_STORAGE_TYPES:
            storage = self._by_index[index] = self._storage(layout.FILE_STORAGE_TYPES[name])
            if self._device_of:
                storage.tensor = storage.tensor.to(self._device_of(name.replace("Storage", "Tensor")))
            return storage, None
        if not name or "\0" in name:
            raise FormatError("the file is damaged: there are zeros in the place of a class's name")
        if name in layout.HASH_TYPES or name in layout.VEC_TYPES:
            return None, self._tds(index, name)
        return None, self._object(index, name, version)

    def _storage(self, dtype: torch.dtype) -> Storage:
        count = self._length()
        if self._opener is None or not count:
            return Storage(self._decoder.array(count, dtype))
        payload = Payload(self._opener, self._decoder.skip_array(count, dtype), count, dtype)
        return Storage(self._lazy(payload, 0, [count], [1]))

    def _lazy(self, payload: Payload, offset: int, sizes: list[int], strides: list[int]) -> LazyTensor:
        check_view(payload.count, offset, sizes, strides)
        self.lazy_tensors.append(LazyTensor(payload, offset, sizes, strides))
        return self.lazy_tensors[-1]

    def _tensor(self, index: int, name: str) -> Any:
        decoder, dtype = self._decoder, layout.FILE_TENSOR_TYPES[name]
        rank = decoder.int32()
        if not 0 <= rank <= MAX_DIMENSIONS:
            raise FormatError(f"the file is damaged: a tensor claims {rank} dimensions")
        sizes, strides, first = decoder.geometry(rank)
        if decoder.long_size == 4 and 0 in sizes:
            raise FormatError("the file is damaged: a tensor has a size of 0")  # Half of an 8-byte long.
        storage = self._storage_of(name, dtype)
        tensor: Any
        if rank == 0:
            self.has_hole = self.has_hole or first == 0
            tensor = torch.empty(0, dtype=dtype, device=self._device_of(name) if self._device_of else "cpu")
        elif not isinstance(storage.tensor, LazyTensor):
            tensor = strided_view(storage.tensor, first - 1, sizes, strides)
        elif 0 in sizes:
            tensor = strided_view(torch.empty(0, dtype=dtype, device="cpu"), first - 1, sizes, strides)
        else:
            tensor = self._lazy(storage.tensor.payload, first - 1, sizes, strides)
        self.has_tensor = self.has_tensor or (rank > 0 and 0 not in sizes)
        self._by_index[index] = tensor
        return tensor

    def _storage_of(self, name: str, dtype: torch.dtype) -> Storage:
        """The storage that follows a tensor's geometry."""
        tag = self._decoder.plain_values([], 1)
        if tag == layout.NIL:
            return Storage(torch.empty(0, dtype=dtype, device="cpu"))
        storage = None if tag is None else self._start(tag, is_storage=True)[0]
        if not isinstance(storage, Storage) or storage.tensor.dtype != dtype:
            raise _without_storage(name)
        return storage

    def _tds(self, index: int, name: str) -> Record:
        table = self._by_index[index] = TdsHash() if name in layout.HASH_TYPES else TdsVec()
        if isinstance(table, TdsHash):
            self._fill(table, *self._entries((yield from self._values(2 * self._length()))))
        else:
            items = yield from self._values(self._length())
            self._fill(table, list(range(1, len(items) + 1)), items)
        return table

    def _object(self, index: int, name: str, version: int) -> Record:
        value = self._by_index[index] = TorchObject()
        value._py_origin, self.last_class = Origin(name, version), name
        count = layout.values_written(name, version)
        payload: list[Any] = []
        if name in bare_formats.CLASSES:
            payload.append(dict((yield from bare_formats.read(self._decoder, name, self._values))))
        elif count:
            tag = self._decoder.plain_values(payload, count)
            if count == 1 and tag != layout.TABLE:
                self.own_writer = self.own_writer or name
                self.has_hole = self.has_hole or tag == layout.NIL
            yield from self._values(count, payload, tag)
        self._payloads.append((value, payload))
        self.objects.append(value)
        return value

    def _close_cycles(self) -> None:
        for table, keys, values in self._cyclic_tables:
            fill_table(table, list(map(_finished, keys)), list(map(_finished, values)))
        for owner, unfinished in self._payloads:
            payload = list(map(_finished, unfinished))
            if isinstance(owner, LuaFunction):
                (owner.upvalues,) = payload
                continue
            origin = owner._py_origin
            origin.has_fields = (
                bool(payload) and isinstance(payload[-1], list | dict | Table) and not typename(payload[-1])
            )
            if origin.has_fields:
                owner._adopt(table_items(payload.pop()))
            origin.preamble = payload
        self._cyclic_tables.clear()
        self._payloads.clear()
