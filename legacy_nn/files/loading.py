"""Loads files, and gives their objects our classes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor

from ..nn.core.base import Device, Layer, move
from ..nn.core.module import Module
from ..nn.core.registry import class_for
from ..nn.core.structure import check_structure
from ..nn.core.unknown import UnknownModule
from ..t7.errors import FormatError, printable
from ..t7.limits import check_expansion, is_endless
from ..t7.reader import Contents, Progress, Source, source_name
from ..t7.values import TorchObject, reserved_names, typename
from . import namesakes
from .dating import Period, named_period
from .leftovers import stale_bytes
from .needs import Need, Scope, looks_like_layer, read_part
from .releases import Decisions

if TYPE_CHECKING:
    from ..lua.source.checkout import Checkout, Sources


class LuaClasses(Protocol):
    """The classes that Lua source defines. They come before the registered ones."""

    def class_for(self, value: TorchObject) -> type | None: ...

    def loaded(self, objects: list[TorchObject]) -> None: ...


def load(
    source: Source,
    device: Device | None = None,
    *,
    key: str | None = None,
    lazy: bool = False,
    release: str | None = None,
    lua: Sources | Checkout | None = None,
) -> Any:
    """The value in a Torch7 file. An unreadable file raises FormatError.

    Args:
        source: A path or a binary file object.
        device: Where tensors go, by default the CPU.
        key: Read only this part, such as `"protos.rnn"` or `"nets.2"`. Lists count from 1.
        lazy: Leave the tensors outside layers in the file, as LazyTensors that read what is indexed.
        release: The nn that saved the file, as `"2015"`, `"2015-06"` or `"last"`, for files that do not show it.
        lua: The model's own Lua source: a folder, a `.lua` file, a list of them, or a `legacy_nn.lua.Checkout`.
            Its classes are used before ours. It runs, so name only source that you trust.
    """
    need = Need.LAYERS if lazy else Need.EVERYTHING
    contents = load_contents(source, device, key=key, need=need, scope="first", release=release, lua=lua)
    if lazy and contents.stamp is None:
        reason = "is compressed, in memory, a pipe, or text with Windows line ends"
        warnings.warn(f"{source_name(source)} {reason}, so all of it was read in spite of `lazy`", stacklevel=2)
    first_value(source, contents)
    return contents.part


def load_all(
    source: Source, device: Device | None = None, *, release: str | None = None, lua: Sources | Checkout | None = None
) -> list[Any]:
    """Every value of a file to which several were written.

    Args:
        source: A path or a binary file object.
        device: Where tensors go, by default the CPU.
        release: The nn that saved the file, as `"2015"`, `"2015-06"` or `"last"`, for files that do not show it.
        lua: The models' own Lua source, as for `load`.
    """
    contents = load_contents(source, device, scope="all", release=release, lua=lua)
    # A nil is written as four zeros, and nothing pads a file by so little.
    ends_in_nils = contents.padding in (4, 8) and contents.encoding != "ASCII"
    return contents.values + [None] * (contents.padding // 4 if ends_in_nils else 0)


def from_torchfile(value: Any, device: Device | None = None) -> Any:
    """What `load` would give, made from the result of `torchfile.load`. The arrays are copied.

    Args:
        value: What `torchfile.load` gave.
        device: Where tensors go, by default the CPU.
    """
    from ..t7.from_torchfile import convert  # Nothing else needs torchfile.

    with torch.inference_mode(False):
        return _revived(convert(value), device, "torchfile's value").values[0]


def load_contents(
    source: Source,
    device: Device | None = None,
    *,
    key: str | None = None,
    need: Need = Need.EVERYTHING,
    scope: Scope = "root",
    progress: Progress | None = None,
    release: str | None = None,
    lua: Sources | Checkout | None = None,
) -> Contents:
    """A file's contents, whose `part` is what `key` leads to. Objects outside that part stay inert."""
    period = None if release is None else named_period(release)
    # Nobody knows which fields a Lua class uses.
    need = Need.EVERYTHING if lua and need in (Need.WEIGHTS, Need.FORWARD) else need
    with torch.inference_mode(False):
        classes = _checkout(lua) if lua else None
        contents = _revived(read_part(source, key, need, scope, progress), device, source_name(source), classes, period)
    if warning := stale_bytes(contents):
        warnings.warn(f"{source_name(source)}: {warning}", stacklevel=3)
    return contents


def _checkout(lua: Sources | Checkout) -> Checkout:
    from ..lua import Checkout  # Nothing else needs lupa.

    return lua if isinstance(lua, Checkout) else Checkout(lua)


def first_value(source: Source, contents: Contents) -> Any:
    if len(contents.values) > 1 and not contents.stale:
        message = f"{source_name(source)} holds {len(contents.values)} values. This is the first: load_all gives all."
        warnings.warn(message, stacklevel=3)
    return contents.values[0]


def _revived(
    contents: Contents, device: Device | None, name: str, lua: LuaClasses | None = None, release: Period | None = None
) -> Contents:
    revive(contents.objects, name, contents.size, lua, release)
    if device is not None:
        _move(contents, device)
    return contents


def revive(
    objects: list[TorchObject], name: str, size: int, lua: LuaClasses | None = None, release: Period | None = None
) -> None:
    """Change each inert object of a file of `size` bytes, in place, to its class, and upgrade its fields."""
    in_lua = [lua.class_for(value) if lua else None for value in objects]
    listed = {id(child) for parent in objects for child in _listed_modules(parent)}
    try:
        for value, cls in zip(objects, in_lua, strict=True):
            _assign_class(value, id(value) in listed, cls)
        modules: list[Module] = [value for value in objects if isinstance(value, Module)]
        check_expansion(_copied_tensors(objects), "its layers", size)
        # Upgrades may walk the model, and may find children that old files do not list.
        check_structure(modules, Module._children)
        decisions = Decisions(objects, release)
        for value in objects:
            decisions.decide(value)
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
    decisions.warn(name)
    if lua:
        lua.loaded(objects)


def _copied_tensors(objects: list[TorchObject]) -> Iterator[Tensor]:
    """What upgrading, running or converting a layer may copy. Scripts keep data of their own on containers."""
    for layer in objects:
        if isinstance(layer, Layer):
            names = vars(layer).keys()
            if isinstance(layer, Module) and _listed_modules(layer):
                names &= {name for pair in layer._parameter_fields for name in pair}
            fields = (vars(layer)[name] for name in names if name not in ("output", "gradInput"))
            yield from (field for field in fields if isinstance(field, Tensor))


def _move(contents: Contents, device: Device) -> None:
    move(both := [contents.part, contents.values], None, device, {})
    contents.part = both[0]
    for tensor in contents.lazy_tensors:
        tensor.device = torch.device(device)


def _listed_modules(parent: TorchObject) -> Iterable[Any]:
    modules = vars(parent).get("modules")
    return modules if isinstance(modules, list) else ()


def _assign_class(value: TorchObject, in_container: bool, in_lua: type | None) -> None:
    fields, origin = vars(value), value._py_origin
    cls = in_lua or (class_for(origin.typename, fields) if origin.has_fields else None)
    if cls is None or not namesakes.fits(cls, fields):
        if not (cls or in_container or looks_like_layer(value)):
            return
        cls = UnknownModule
    for name in ("output", "gradInput") if issubclass(cls, Layer) else ():
        if is_endless(fields.get(name)):
            raise FormatError(f"the {name} of a {printable(origin.typename)} is a table without end")
    value.__class__ = cls  # type: ignore[assignment]
    for name in fields.keys() & reserved_names(cls):
        origin.hidden[name] = fields.pop(name)
