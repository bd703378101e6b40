"""Turns a file's records into Python values, without recursion."""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Callable, Generator
from typing import Any

import torch

from . import layout
from .decoding import Decoder
from .errors import FormatError, printable
from .limits import MAX_DIMENSIONS, ExpansionBudget, PrintGuard, strided_view
from .values import (
    LuaFunction,
    Origin,
    Storage,
    Table,
    TdsHash,
    TdsVec,
    TorchObject,
    decoded,
    empty_table,
    fill_table,
    lua_number,
    table_items,
    typename,
)

# Storages up to this size are read even when payloads are skipped: they hold shapes and settings.
SMALL_STORAGE = 1024

# Reads one record that holds other values. It yields once for each, and is sent that value.
Record = Generator[None, Any, Any]


class _Unfinished:
    """Stands for a table that is referred to from inside itself, before its kind is known."""

    value: Any = None


def _finished(value: Any) -> Any:
    return value.value if type(value) is _Unfinished else value


class Parser:
    """Reads every top-level value of one file. Objects come out inert, as TorchObject."""

    def __init__(self, decoder: Decoder, skip_payloads: bool, progress: Callable[[], None] | None) -> None:
        self.values: list[Any] = []
        self.objects: list[TorchObject] = []
        # The class whose record was begun last, to say where a failure is.
        self.last_class: str | None = None
        self._decoder = decoder
        self._skip_payloads = skip_payloads
        self._progress = progress
        self._by_index: dict[int, Any] = {}
        self._expansion = ExpansionBudget(decoder.end)
        self._print_guard = PrintGuard()
        # Steps that wait until every table of the current top-level value exists.
        self._cyclic_tables: list[tuple[Any, list[Any], list[Any]]] = []
        self._payloads: list[tuple[TorchObject | LuaFunction, list[Any]]] = []

    def parse(self) -> None:
        # Parsing makes no garbage, and collections would walk all that it has built, again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            while not self._decoder.at_end():
                value = self._value()
                self._close_cycles()
                self.values.append(value)
        finally:
            if collecting:
                gc.enable()

    def _value(self) -> Any:
        open_records: list[Record] = []
        while True:
            value, record = self._start()
            if record is not None:
                open_records.append(record)
            while open_records:
                try:
                    open_records[-1].send(value)
                    break
                except StopIteration as done:
                    open_records.pop()
                    value = done.value
            else:
                return value

    def _start(self) -> tuple[Any, Record | None]:
        """The next value, or else the record that will give it."""
        decoder = self._decoder
        tag = decoder.int32()
        if tag == layout.STRING:
            return decoded(decoder.string()), None
        if tag == layout.NUMBER:
            return lua_number(decoder.double()), None
        if tag == layout.BOOLEAN:
            return decoder.int32() == 1, None
        if tag == layout.NIL:
            return None, None
        if tag == layout.OLDEST_FUNCTION:
            return None, self._function(None, tag)
        if not layout.NIL <= tag <= layout.FUNCTION:
            raise FormatError(f"the file is damaged: {tag} is not a type of value")
        index = decoder.int32()
        if index in self._by_index:
            return self._by_index[index], None
        if self._progress is not None:
            self._progress()
        if tag == layout.TABLE:
            return None, self._table(index)
        return None, self._object(index) if tag == layout.OBJECT else self._function(index, tag)

    def _count(self, count: int, what: str) -> int:
        self._decoder.require(count, f"{what} of {count:,} entries")
        return count

    def _entries(self, count: int) -> Generator[None, Any, tuple[list[Any], list[Any]]]:
        keys, values = [], []
        for _ in range(self._count(count, "a table")):
            key = yield
            if key is None or (type(key) is float and key != key):
                raise FormatError(f"the file is damaged: a table has {'nil' if key is None else 'NaN'} for a key")
            value = yield
            if value is not None:
                keys.append(sys.intern(key) if type(key) is str else key)
                values.append(value)
        return keys, values

    def _fill(self, table: Any, keys: list[Any], values: list[Any]) -> None:
        if _Unfinished in map(type, values) or _Unfinished in map(type, keys):
            self._cyclic_tables.append((table, keys, values))
        else:
            fill_table(table, keys, values)

    def _table(self, index: int) -> Record:
        unfinished = self._by_index[index] = _Unfinished()
        keys, values = yield from self._entries(self._decoder.int32())
        table = unfinished.value = self._by_index[index] = self._print_guard.guarded(empty_table(keys), values)
        self._fill(table, keys, values)
        return table

    def _function(self, index: int | None, tag: int) -> Record:
        function = LuaFunction(self._decoder.string(), None, tag)
        if index is not None:
            self._by_index[index] = function
        self._payloads.append((function, [(yield)]))
        return function

    def _object(self, index: int) -> Record:
        decoder = self._decoder
        name, version = decoded(decoder.string()), 0
        if versioned := re.fullmatch(r"V ([0-9]{1,9})", name):
            name, version = decoded(decoder.string()), int(versioned[1])
        value: Any
        if name in layout.TENSOR_TYPES:
            value = self._by_index[index] = yield from self._tensor(name)
        elif name in layout.STORAGE_TYPES:
            (count,) = decoder.longs(1)
            skip = self._skip_payloads and count > SMALL_STORAGE
            value = self._by_index[index] = Storage(decoder.array(count, layout.STORAGE_TYPES[name], skip))
        elif name in layout.HASH_TYPES:
            value = self._by_index[index] = TdsHash()
            self._fill(value, *(yield from self._entries(decoder.longs(1)[0])))
        elif name in layout.VEC_TYPES:
            value = self._by_index[index] = TdsVec()
            items = yield from self._several(self._count(decoder.longs(1)[0], "a tds.Vec"))
            self._fill(value, list(range(1, len(items) + 1)), items)
        else:
            value = self._by_index[index] = TorchObject()
            value._py_origin, self.last_class = Origin(name, version), name
            self._payloads.append((value, (yield from self._several(layout.values_written(name, version)))))
            self.objects.append(value)
        return value

    @staticmethod
    def _several(count: int) -> Generator[None, Any, list[Any]]:
        values = []
        for _ in range(count):
            values.append((yield))
        return values

    def _tensor(self, name: str) -> Record:
        decoder, dtype = self._decoder, layout.TENSOR_TYPES[name]
        rank = decoder.int32()
        if not 0 <= rank <= MAX_DIMENSIONS:
            raise FormatError(f"the file is damaged: a tensor claims {rank} dimensions")
        sizes, strides, (first,) = decoder.longs(rank), decoder.longs(rank), decoder.longs(1)
        storage = yield
        if storage is None:
            storage = Storage(torch.empty(0, dtype=dtype, device="cpu"))
        if not isinstance(storage, Storage) or storage.tensor.dtype != dtype:
            raise FormatError(f"the file is damaged: a {printable(name)} is not followed by its storage")
        if rank == 0:
            return torch.empty(0, dtype=dtype, device="cpu")
        tensor = strided_view(storage.tensor, first - 1, sizes, strides)
        self._expansion.spend(tensor, storage.tensor)
        return tensor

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
