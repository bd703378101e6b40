"""Loads files, and gives their objects our classes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import torch

from ..nn.core.base import Device, Layer, move
from ..nn.core.module import Module
from ..nn.core.registry import class_for
from ..nn.core.structure import check_structure
from ..nn.core.unknown import UnknownModule
from ..t7.errors import FormatError, printable
from ..t7.keys import value_at
from ..t7.limits import is_endless
from ..t7.reader import Contents, Progress, Source, read, source_name
from ..t7.values import TorchObject, reserved_names, typename
from . import namesakes


class Need(Enum):
    """What must be read of a file."""

    EVERYTHING = auto()
    # Layers without their gradients.
    WEIGHTS = auto()
    # The same, without their last outputs.
    FORWARD = auto()
    SHAPES = auto()


def load(source: Source, device: Device | None = None) -> Any:
    """The value in a Torch7 file, given as a path or a binary file object.

    Tensors come to `device`, by default the CPU. An unreadable file raises FormatError.
    """
    return first_value(source, load_contents(source, device))


def load_all(source: Source, device: Device | None = None) -> list[Any]:
    """Every value of a file to which several were written."""
    return load_contents(source, device).values


def from_torchfile(value: Any, device: Device | None = None) -> Any:
    """What `load` would give, made from the result of `torchfile.load`. The arrays are copied."""
    from ..t7.from_torchfile import convert  # Nothing else needs torchfile.

    with torch.inference_mode(False):
        return _revived(convert(value), device, "torchfile's value").values[0]


def load_contents(
    source: Source,
    device: Device | None = None,
    *,
    key: str | None = None,
    need: Need = Need.EVERYTHING,
    progress: Progress | None = None,
) -> Contents:
    with torch.inference_mode(False):
        contents = read(source, skip_payloads=need is Need.SHAPES, progress=progress)
        contents.part = value_at(contents.root, key or "")
        return _revived(contents, device, source_name(source))


def first_value(source: Source, contents: Contents) -> Any:
    if len(contents.values) > 1:
        message = f"{source_name(source)} holds {len(contents.values)} values. This is the first: load_all gives all."
        warnings.warn(message, stacklevel=3)
    return contents.values[0]


def _revived(contents: Contents, device: Device | None, name: str) -> Contents:
    """Change each inert object, in place, to its registered class, and upgrade its fields."""
    objects = contents.objects
    listed = {id(child) for parent in objects for child in _listed_modules(parent)}
    try:
        for value in objects:
            _assign_class(value, id(value) in listed)
        modules: list[Module] = [value for value in objects if isinstance(value, Module)]
        # Upgrades may walk the model, and may find children that old files do not list.
        check_structure(modules, Module._children)
        for value in objects:
            value._upgrade(value._py_origin.version)
        for value in reversed(objects):
            if isinstance(value, UnknownModule):
                value._adopt_networks(listed)
        check_structure(modules, lambda module: module._children())
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None
    except Exception as error:
        culprit = printable(typename(value))
        raise FormatError(
            f"{name}: the fields of a {culprit} do not fit its class: {printable(repr(error))}"
        ) from error
    namesakes.warn_of_assumed_packages(objects, name)
    if device is not None:
        move(contents.values, None, device, {})
    return contents


def _listed_modules(parent: TorchObject) -> Iterable[Any]:
    modules = vars(parent).get("modules")
    return modules if isinstance(modules, list) else ()


def _assign_class(value: TorchObject, in_container: bool) -> None:
    fields, origin = vars(value), value._py_origin
    cls = class_for(origin.typename, fields) if origin.has_fields else None
    if cls is None or not namesakes.fits(cls, fields):
        named_as_layer = origin.typename.startswith(("nn.", "cudnn.")) and origin.typename.count(".") == 1
        if not (cls or in_container or named_as_layer or "gradInput" in fields):
            return
        cls = UnknownModule
    for name in ("output", "gradInput") if issubclass(cls, Layer) else ():
        if is_endless(fields.get(name)):
            raise FormatError(f"the {name} of a {printable(origin.typename)} is a table without end")
    value.__class__ = cls  # type: ignore[assignment]
    for name in fields.keys() & reserved_names(cls):
        origin.hidden[name] = fields.pop(name)
