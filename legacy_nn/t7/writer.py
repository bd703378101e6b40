"""Writes Python values as Torch7's records, without recursion."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from . import bare_formats, layout
from .encoding import AsciiEncoder, BinaryEncoder
from .errors import printable
from .lazy import LazyTensor, TiedReader
from .sharing import storage_key, whole_storage
from .values import LuaFunction, LuaObject, Storage, Table, TdsHash, TdsVec, table_items, typename

# Writes one record, yielding each value inside it with the key to name in an error.
Record = Iterator[tuple[Any, Any]]


def write(file: IO[bytes], value: Any, ascii: bool = False) -> None:
    Writer(AsciiEncoder(file) if ascii else BinaryEncoder(file)).write(value)


class Writer:
    """Writes values to one file, each shared part once. With `keep_cuda`, tensors on a GPU get Cuda types."""

    def __init__(self, encoder: BinaryEncoder, keep_cuda: bool = False) -> None:
        self._encoder = encoder
        self._keep_cuda = keep_cuda
        # Holds each value as well, so that no other can take its address.
        self._written: dict[Hashable, tuple[int, Any]] = {}
        self._read = TiedReader()

    def write(self, root: Any) -> None:
        records = [self._record(root)]
        path: list[Any] = []
        while records:
            try:
                entry = next(records[-1], None)
            except TypeError as error:
                place = printable(".".join(str(key) for key in path if isinstance(key, str | int))) or "the value"
                raise TypeError(f"cannot save {place}: {error}") from error
            if entry is None:
                records.pop()
                del path[-1:]
            else:
                path.append(entry[0])
                records.append(self._record(entry[1]))

    def _record(self, value: Any) -> Record:
        encoder = self._encoder
        if value is None:
            encoder.int32(layout.NIL)
        elif isinstance(value, str | bytes):
            encoder.int32(layout.STRING)
            self._string(value)
        elif isinstance(value, bool | np.bool_):
            encoder.int32(layout.BOOLEAN)
            encoder.int32(int(value))
        elif isinstance(value, numbers.Real):
            if isinstance(value, numbers.Integral) and int(float(value)) != int(value):
                raise TypeError(f"a Lua number cannot hold {value} exactly: put it in an int64 tensor")
            encoder.int32(layout.NUMBER)
            encoder.double(float(value))
        elif isinstance(value, Tensor | np.ndarray):
            yield from self._tensor(value)
        elif isinstance(value, LazyTensor):
            yield from self._tensor(self._read(value))
        elif isinstance(value, Storage):
            self._storage(self._read(value.tensor) if isinstance(value.tensor, LazyTensor) else value.tensor)
        elif isinstance(value, TdsHash | TdsVec):
            yield from self._tds(value)
        elif isinstance(value, list | tuple | Mapping):
            if self._is_new(layout.TABLE, value):
                yield from self._entries(table_items(value), encoder.int32)
        elif isinstance(value, LuaFunction):
            yield from self._function(value)
        elif isinstance(value, LuaObject):
            yield from self._object(value)
        else:
            raise TypeError(f"Torch7 has no counterpart of {type(value).__module__}.{type(value).__qualname__}")

    def _is_new(self, tag: int, value: Any, key: Hashable = None) -> bool:
        """Write the tag and index. False if the value is in the file already."""
        key = key or id(value)
        new = key not in self._written
        if new:
            self._written[key] = (len(self._written) + 1, value)
        self._encoder.int32(tag)
        self._encoder.int32(self._written[key][0])
        return new

    def _string(self, text: str | bytes) -> None:
        self._encoder.string(text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape"))

    def _kind(self, tensor: Tensor) -> str:
        if tensor.dtype not in layout.KIND_OF_DTYPE:
            raise TypeError(f"Torch7 has no {tensor.dtype} tensors: convert with float() first")
        return layout.tensor_type(tensor.dtype, self._keep_cuda and tensor.is_cuda).removesuffix("Tensor")

    def _class(self, name: str, version: int) -> None:
        self._string(f"V {version}")
        self._string(name)

    def _entries(self, items: Iterable[tuple[Any, Any]], write_count: Any) -> Record:
        present = [(key, value) for key, value in items if value is not None]
        write_count(len(present))
        for key, value in present:
            if key is None or (isinstance(key, float) and key != key):
                raise TypeError(f"a Lua table cannot have {key} for a key")
            yield None, key
            yield key, value

    def _tensor(self, value: Tensor | np.ndarray[Any, Any]) -> Record:
        if not self._is_new(layout.OBJECT, value):
            return
        tensor = value.detach() if isinstance(value, Tensor) else torch.from_numpy(np.array(value, order="C"))
        if tensor.layout != torch.strided or tensor.is_meta:
            raise TypeError("Torch7 holds only dense tensors with data")
        tensor = torch.atleast_1d(tensor.to(torch.uint8) if tensor.dtype == torch.bool else tensor.resolve_neg())
        self._class(f"{self._kind(tensor)}Tensor", 1)
        # Torch7's only empty tensor has no dimensions.
        empty = tensor.numel() == 0
        self._encoder.int32(0 if empty else tensor.dim())
        self._encoder.longs(() if empty else tensor.shape)
        self._encoder.longs(() if empty else tensor.stride())
        self._encoder.longs([1 if empty else int(tensor.storage_offset()) + 1])
        yield None, None if empty else Storage(whole_storage(tensor))

    def _storage(self, values: Tensor) -> None:
        whole = values.is_contiguous() and values.nbytes == values.untyped_storage().nbytes()
        if self._is_new(layout.OBJECT, values, storage_key(values) if whole else None):
            self._class(f"{self._kind(values)}Storage", 1)
            self._encoder.longs([values.numel()])
            self._encoder.array(values.detach().cpu().flatten().contiguous())

    def _tds(self, value: TdsHash | TdsVec) -> Record:
        if not self._is_new(layout.OBJECT, value):
            return
        self._class("tds.Hash" if isinstance(value, TdsHash) else "tds.Vec", 0)
        if isinstance(value, TdsHash):
            yield from self._entries(value.items(), lambda count: self._encoder.longs([count]))
        else:
            self._encoder.longs([len(value)])
            yield from enumerate(value, 1)

    def _function(self, function: LuaFunction) -> Record:
        if function.tag == layout.OLDEST_FUNCTION:
            self._encoder.int32(function.tag)
        elif not self._is_new(function.tag, function):
            return
        self._string(function.bytecode)
        yield "upvalues", function.upvalues

    def _object(self, value: LuaObject) -> Record:
        if not self._is_new(layout.OBJECT, value):
            return
        origin = value._py_origin
        has_fields = origin is None or origin.has_fields
        try:
            name, version, preamble = value._saved_header()
            own = value._saved_fields() if has_fields else {}
        except (AttributeError, LookupError, RuntimeError) as error:
            raise TypeError(printable(f"the fields of this {typename(value)} do not fit its class: {error}")) from error
        self._class(name, version)
        if name in bare_formats.CLASSES:
            yield from bare_formats.write(self._encoder, name, own)
            return
        for item in preamble:
            yield None, item
        if has_fields:
            fields = Table(origin.hidden if origin else ())
            fields.update(own)
            yield None, fields
