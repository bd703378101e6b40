"""Writes what a file holds besides its model, as JSON and an .npz of the tensors."""

from __future__ import annotations

import io
import json
import math
import re
import zipfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from ..files.needs import looks_like_layer
from ..files.writing import replacing
from ..nn.core.base import Layer
from ..nn.core.container import Sequential
from ..nn.core.module import Module
from ..t7.keys import entries, key_text
from ..t7.lazy import LazyTensor
from ..t7.sharing import bytes_of
from ..t7.traversal import holders, tensors_in
from ..t7.values import LuaFunction, LuaObject, Storage, typename
from .plan.names import Namespace

# JSON readers recurse.
_DEEPEST = 100
_PART = 1 << 20
_BOOKKEEPING = ("modules", "output", "gradInput", "train", "name")


def attached_data(model: Module) -> dict[str, Any]:
    """What scripts keep on the model itself, such as torch-rnn's vocabulary or the mean of the images."""

    def is_data(value: Any) -> bool:
        inside = list(holders(value))
        if any(isinstance(holder, LuaObject) for holder in inside):
            return False
        return type(model) is Sequential or (bool(inside and value) and not any(map(tensors_in, inside)))

    own = {key: value for key, value in vars(model).items() if not key.startswith(("_", "dpnn_"))}
    return {key: value for key, value in own.items() if key not in _BOOKKEEPING and is_data(value)}


class PlainData:
    """`root` as a JSON `tree` that names its `arrays`. `left_out` has the keys of what neither can hold."""

    def __init__(self, root: Any, converted: Module | None) -> None:
        self.arrays: dict[str, Tensor | LazyTensor] = {}
        self.left_out: list[str] = []
        self._converted, self._names = converted, Namespace()
        self._places: dict[int, str] = {}
        top: list[Any] = [None]
        # Breadth first, so that a table with several parents is written at its shallowest place.
        self._pending: deque[tuple[Any, Any, Any, str, int]] = deque([(top, 0, root, "", 0)])
        while self._pending:
            parent, slot, value, place, depth = self._pending.popleft()
            parent[slot] = self._value(value, place, depth)
        self.tree = top[0]

    def _value(self, value: Any, place: str, depth: int) -> Any:
        if isinstance(value, Tensor | LazyTensor | Storage):
            return self._array(value, place)
        if isinstance(value, float) and not math.isfinite(value):
            return {"$number": str(value)}
        if not isinstance(value, list | Mapping | LuaObject | LuaFunction):
            return value
        if id(value) in self._places:
            return {"$same_as": self._places[id(value)]}
        self._places[id(value)] = place
        if isinstance(value, Module) and value is self._converted:
            fields = attached_data(value)
            return self._table({"$model": typename(value)}, list(fields.items()), place, depth)
        if isinstance(value, Layer | LuaFunction) or looks_like_layer(value) or depth > _DEEPEST:
            self.left_out.append(place)
            return {"$left_out": typename(value) or ("function" if isinstance(value, LuaFunction) else "deep table")}
        items = entries(value)
        if isinstance(value, list):
            return self._list([item for _, item in items], place, depth)
        result: dict[str, Any] = {"$class": typename(value)} if isinstance(value, LuaObject) else {}
        if isinstance(value, LuaObject) and value._py_origin is not None and value._py_origin.preamble:
            items.append(("$preamble", value._py_origin.preamble))
        names = [*result, *(str(key) for key, _ in items if type(key) in (str, int, float))]
        if len(set(names)) == len(result) + len(items):
            return self._table(result, items, place, depth)
        return result | {"$pairs": [self._list(list(pair), _below(place, pair[0]), depth + 2) for pair in items]}

    def _list(self, items: list[Any], place: str, depth: int) -> list[Any]:
        self._pending += ((items, i, item, _below(place, i + 1), depth + 1) for i, item in enumerate(items))
        return items

    def _table(self, result: dict[str, Any], items: list[tuple[Any, Any]], place: str, depth: int) -> dict[str, Any]:
        self._pending += ((result, str(key), item, _below(place, key), depth + 1) for key, item in items)
        return result

    def _array(self, value: Tensor | LazyTensor | Storage, place: str) -> dict[str, Any]:
        tensor = value.tensor if isinstance(value, Storage) else value
        if id(value) not in self._places:
            # The name becomes a path in a zip archive.
            name = self._places[id(value)] = self._names.claim(
                re.sub(r"[^\w.]|^\.", "_", place, flags=re.A)[:200] or "data"
            )
            self.arrays[name] = tensor
        dtype = str(tensor.dtype).removeprefix("torch.")
        return {"$array": self._places[id(value)], "shape": list(tensor.shape), "dtype": dtype}

    def write(self, stem: Path) -> None:
        with replacing(f"{stem}.json") as file, io.TextIOWrapper(file, "ascii") as text:
            json.dump(self.tree, text, indent=2, allow_nan=False)
            text.write("\n")
        if self.arrays:
            # np.savez would take the keys "file" and "allow_pickle" for its own arguments.
            with replacing(f"{stem}.npz") as file, zipfile.ZipFile(file, "w") as archive:
                for name, tensor in self.arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        _write_array(member, tensor)


def _write_array(file: IO[bytes], tensor: Tensor | LazyTensor) -> None:
    """As `np.save`, a part at a time: a data set may be larger than memory."""
    descr = np.lib.format.dtype_to_descr(torch.empty(0, dtype=tensor.dtype).numpy().dtype)
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": tuple(tensor.shape)})
    for index in _parts(tensor.shape):
        file.write(bytes_of(tensor[index].contiguous()))


def _parts(shape: Sequence[int]) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cover a tensor in order, each with at most `_PART` elements."""
    row = math.prod(shape[1:])
    if math.prod(shape) <= _PART:
        yield ()
    elif row > _PART:
        yield from ((at, *rest) for at in range(shape[0]) for rest in _parts(shape[1:]))
    else:
        yield from ((slice(at, at + _PART // row),) for at in range(0, shape[0], _PART // row))


def _below(place: str, key: Any) -> str:
    return (f"{place}.{key_text(key)}" if place else key_text(key))[:1000]
