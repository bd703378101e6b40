"""Turns the objects that the torchfile package gives into ours."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torchfile

from . import layout
from .decoding import decoded, lua_number
from .errors import FormatError, printable
from .limits import strided_view
from .reader import Contents
from .values import LuaFunction, Origin, Storage, TorchObject, empty_table, fill_table, table_items


def convert(root: Any) -> Contents:
    converter = _Converter()
    value = converter.value(root)
    converter.finish()
    return Contents([value], converter.objects[::-1], "torchfile")


class _Converter:
    """Makes each container empty first and fills it later, so cycles and depth need no recursion."""

    def __init__(self) -> None:
        self.objects: list[TorchObject] = []
        self._converted: dict[int, Any] = {}
        self._unfilled: list[tuple[Any, Any]] = []

    def value(self, source: Any) -> Any:
        if isinstance(source, bytes):
            return decoded(source)
        if source is None or isinstance(source, str | bool | int):
            return source
        if isinstance(source, float):
            return lua_number(source)
        if id(source) not in self._converted:
            self._converted[id(source)] = self._array(source) if isinstance(source, np.ndarray) else self._shell(source)
        return self._converted[id(source)]

    def _shell(self, source: Any) -> Any:
        shell: Any
        if isinstance(source, torchfile.TorchObject):
            shell = TorchObject()
            origin = shell._py_origin = Origin(self.value(source._typename), source._version_number)
            if layout.values_written(origin.typename, origin.version) != 1:
                raise FormatError(f"torchfile misreads {printable(origin.typename)}: open the file with legacy_nn.load")
            self.objects.append(shell)
        elif isinstance(source, torchfile.LuaFunction):
            shell = LuaFunction(source.dumped, None, layout.FUNCTION)
        elif isinstance(source, list | dict):
            shell = empty_table([self._key(key) for key, _ in table_items(source)])
        else:
            raise TypeError(f"from_torchfile takes what torchfile.load gives, not a {type(source).__name__}")
        self._unfilled.append((source, shell))
        return shell

    def _key(self, key: Any) -> Any:
        return self.value(key) if isinstance(key, bytes | float) else key

    def finish(self) -> None:
        while self._unfilled:
            source, shell = self._unfilled.pop()
            if isinstance(shell, LuaFunction):
                shell.upvalues = self.value(source.upvalues)
                if not all(isinstance(upvalue, dict) for upvalue in source.upvalues):
                    shell.tag = layout.OLD_FUNCTION
            elif not isinstance(shell, TorchObject):
                entries = list(table_items(source))
                fill_table(shell, [self.value(key) for key, _ in entries], [self.value(item) for _, item in entries])
            elif isinstance(source._obj, list | dict):
                shell._adopt((self.value(key), self.value(item)) for key, item in table_items(source._obj))
            else:
                shell._py_origin.has_fields, shell._py_origin.preamble = False, [self.value(source._obj)]

    def _array(self, array: np.ndarray[Any, Any]) -> Any:
        # torchfile's storages own their memory, and its tensors are views of them.
        owner: Any = array
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        if not (isinstance(owner, np.ndarray) and owner.ndim == 1 and owner.size and owner.dtype == array.dtype):
            return torch.tensor(array)
        if owner is array:
            return Storage(torch.tensor(array))
        offset = (array.ctypes.data - owner.ctypes.data) // array.itemsize
        strides = [stride // array.itemsize for stride in array.strides]
        return strided_view(self.value(owner).tensor, offset, list(array.shape), strides)
