"""Loads files, and gives their objects our classes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from . import packages  # noqa: F401  (registers its classes)
from .nn.base import Device, move
from .nn.registry import class_for
from .nn.unknown import UnknownModule
from .t7.errors import FormatError, printable
from .t7.reader import Contents, Progress, Source, read, source_name
from .t7.values import TorchObject, reserved_names, typename


def load(source: Source, device: Device | None = None) -> Any:
    """The value in a Torch7 file, given as a path or a binary file object.

    Tensors come to `device`, by default the CPU. An unreadable file raises FormatError.
    """
    return load_all(source, device)[0]


def load_all(source: Source, device: Device | None = None) -> list[Any]:
    """Every value of a file to which several were written."""
    return load_contents(source, device).values


def load_contents(
    source: Source, device: Device | None = None, *, skip_payloads: bool = False, progress: Progress | None = None
) -> Contents:
    with torch.inference_mode(False):
        contents = read(source, skip_payloads=skip_payloads, progress=progress)
        try:
            revive(contents.objects)
        except FormatError as error:
            raise FormatError(f"{source_name(source)}: {error}") from error.__cause__
    if device is not None:
        move(contents.values, None, device, {})
    return contents


def revive(objects: list[TorchObject]) -> None:
    """Change each inert object, in place, to its registered class, and upgrade its fields."""
    listed = {id(child) for parent in objects for child in _listed_modules(parent)}
    try:
        for value in objects:
            _assign_class(value, id(value) in listed)
        for value in objects:
            value._upgrade(value._py_origin.version)
    except Exception as error:
        raise FormatError(
            f"the fields of a {printable(typename(value))} are not those of its class: {printable(repr(error))}"
        ) from error


def _listed_modules(parent: TorchObject) -> Iterable[Any]:
    modules = vars(parent).get("modules")
    return modules if isinstance(modules, list) else ()


def _assign_class(value: TorchObject, in_container: bool) -> None:
    fields, origin = vars(value), value._py_origin
    cls = class_for(origin.typename, fields) if origin.has_fields else None
    if cls is None:
        is_layer = in_container or "gradInput" in fields or origin.typename.startswith(("nn.", "cudnn."))
        if not is_layer or origin.typename.count(".") > 1:
            return
        cls = UnknownModule
    value.__class__ = cls  # type: ignore[assignment]
    for name in fields.keys() & reserved_names(cls):
        origin.hidden[name] = fields.pop(name)
