"""Reads, of a file that was parsed with lazy tensors, only what a task needs."""

from __future__ import annotations

import mmap
from enum import Enum, auto
from typing import Any, Literal

import torch
from torch import Tensor

from ..nn.core.module import Module
from ..nn.core.registry import classes_named
from ..t7 import bare_formats
from ..t7.errors import Truncated
from ..t7.keys import value_at
from ..t7.lazy import LazyTensor, TiedReader
from ..t7.payloads import Payload
from ..t7.reader import Contents, Progress, Source, reading
from ..t7.traversal import holders, replace_lazy
from ..t7.values import TorchObject
from .leftovers import check_alignment

# What a key starts from: the file's first value, all of its values, or those as `Contents.root` addresses them.
Scope = Literal["first", "all", "root"]
# Storages of up to this many elements hold shapes and settings, so a layer always gets them.
_SMALL = 1024


class Need(Enum):
    """What must be read. Except with EVERYTHING, tensors outside layers stay lazy."""

    EVERYTHING = auto()
    LAYERS = auto()
    # Large gradients and scratch buffers are zeros.
    WEIGHTS = auto()
    # So are the layers' last outputs.
    FORWARD = auto()
    # All large tensors of layers are on the meta device.
    SHAPES = auto()


def looks_like_layer(value: Any) -> bool:
    """Whether an object, whose class may be unknown, is a module or a criterion."""
    if not isinstance(value, TorchObject) or (name := value._py_origin.typename) in bare_formats.CLASSES:
        return False
    return (name.startswith(("nn.", "cudnn.")) and name.count(".") == 1) or "gradInput" in vars(value)


def gets_a_class(value: Any) -> bool:
    """Whether loading would make more of `value` than an inert object."""
    return looks_like_layer(value) or (
        isinstance(value, TorchObject) and bool(classes_named(value._py_origin.typename))
    )


def read_part(source: Source, key: str | None, need: Need, scope: Scope, progress: Progress | None) -> Contents:
    """Contents whose `part` is what `key` leads to, and whose `objects` are those that have been read."""
    with reading(source, lazy=bool(key) or need is not Need.EVERYTHING, progress=progress) as contents:
        check_alignment(contents)
        if scope == "all" and contents.is_cut:
            raise Truncated(f"it ends inside value {len(contents.values) + 1}")
        contents.part = _part(contents, key or "", scope)
        roots = [contents.part] if need is Need.EVERYTHING else _outermost_layers(contents)
        if contents.lazy_tensors:
            _read_tensors(contents, roots, need, progress)
    if contents.objects and (contents.lazy_tensors or key or len(contents.values) > 1):
        reached = set(map(id, holders(roots)))
        contents.objects = [value for value in contents.objects if id(value) in reached]
    return contents


def _part(contents: Contents, key: str, scope: Scope) -> Any:
    if scope == "all":
        return contents.values
    is_first = scope == "first" or (key and not key.partition(".")[0].isdecimal())
    return value_at(contents.values[0] if is_first else contents.root, key)


def _outermost_layers(contents: Contents) -> list[Any]:
    outside = holders(contents.part, enter=lambda holder: not gets_a_class(holder)) if contents.objects else ()
    return [holder for holder in outside if gets_a_class(holder)]


def _read_tensors(contents: Contents, roots: list[Any], need: Need, progress: Progress | None) -> None:
    if need in (Need.WEIGHTS, Need.FORWARD):
        _zero_unused_fields(roots, need)
    read = TiedReader({Need.SHAPES: _blank_if_large, Need.WEIGHTS: _read_into_pages}.get(need, Payload.read))

    def reported(lazy: LazyTensor) -> Tensor:
        if progress is not None:
            progress(lazy.payload.position, contents.size)
        return read(lazy)

    # A stream cannot be opened again, so what is left lazy in it would be lost.
    if contents.stamp is None and need is Need.WEIGHTS:
        contents.part = replace_lazy([contents.part, contents.values], reported)[0]
    elif need is Need.EVERYTHING or (contents.stamp is None and need is Need.LAYERS):
        contents.part = replace_lazy([contents.part], reported)[0]
    else:
        replace_lazy(roots, reported)
    if progress is not None:
        progress(contents.size, contents.size)


def _zero_unused_fields(roots: list[Any], need: Need) -> None:
    places = [
        (vars(layer), name)
        for layer in holders(roots)
        if isinstance(layer, TorchObject)
        for name in _unused_fields(layer, need)
        if isinstance(vars(layer).get(name), LazyTensor | list)
    ]
    zeroed = replace_lazy([fields[name] for fields, name in places], TiedReader(_zeros_if_large), enter=_is_list)
    for (fields, name), value in zip(places, zeroed, strict=True):
        fields[name] = value


def _is_list(holder: Any) -> bool:
    return isinstance(holder, list)


def _unused_fields(layer: TorchObject, need: Need) -> set[str]:
    """The fields that no class of this name reads in forward."""
    results = ("gradInput", "output") if need is Need.FORWARD else ("gradInput",)
    unused = [
        {*results, *cls._torch7_buffers, *(gradient for _, gradient in cls._parameter_fields)} - {*cls._carried_fields}
        for cls in classes_named(layer._py_origin.typename)
        if issubclass(cls, Module)
    ]
    return set.intersection(*unused) if unused else set()


def _blank_if_large(payload: Payload) -> Tensor:
    return payload.read() if payload.count <= _SMALL else payload.blank()


def _zeros_if_large(payload: Payload) -> Tensor:
    return payload.read() if payload.count <= _SMALL else _pages_for(payload)


def _read_into_pages(payload: Payload) -> Tensor:
    return payload.read() if payload.count <= _SMALL else payload.read_into(_pages_for(payload))


def _pages_for(payload: Payload) -> Tensor:
    """Zeros that take no memory until they are written, and unlike the heap's give it back once they are freed."""
    pages = mmap.mmap(-1, payload.count * payload.dtype.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=payload.dtype)
