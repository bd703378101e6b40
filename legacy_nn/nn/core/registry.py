"""Maps Torch7's class names to our classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ...t7.values import LuaObject

_Class = TypeVar("_Class", bound=type[LuaObject])
Recogniser = Callable[[Mapping[str, Any]], bool]


class _Entry(NamedTuple):
    cls: type[LuaObject]
    when: Recogniser | None


_entries: dict[str, list[_Entry]] = {}


def register(name: str, *, when: Recogniser | None = None, replace: bool = False) -> Callable[[_Class], _Class]:
    """Teach `load` and `save` that the decorated class is Torch7's class `name`.

    Where several classes share a name, `when(fields)` says whether a saved object is this one.
    A name that is taken needs `when`, or `replace=True` to displace the classes that hold it.
    """

    def decorate(cls: _Class) -> _Class:
        if not (isinstance(cls, type) and issubclass(cls, LuaObject)):
            raise TypeError(f"{name} must derive from legacy_nn.nn.Module or legacy_nn.nn.Criterion")
        # Running a definition again, as notebooks do, is no clash.
        others = [entry for entry in _entries.get(name, []) if not replace and _place(entry.cls) != _place(cls)]
        for entry in others:
            if when is None and entry.when is None:
                raise ValueError(f"{name} is already registered, as {_place(entry.cls)}: pass replace=True or when=")
        if "_typename" not in vars(cls):
            cls._typename = name
        _entries[name] = [*others, _Entry(cls, when)]
        return cls

    return decorate


def _place(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def class_for(name: str, fields: Mapping[str, Any]) -> type[LuaObject] | None:
    """The class of a saved object, or None if we have none that fits its fields."""
    entries = _entries.get(name, [])
    recognised = [entry for entry in entries if entry.when is not None and entry.when(fields)]
    fitting = recognised or [entry for entry in entries if entry.when is None]
    return fitting[-1].cls if fitting else None


def classes_named(name: str) -> list[type[LuaObject]]:
    return [entry.cls for entry in _entries.get(name, [])]


def registered() -> dict[str, list[type[LuaObject]]]:
    """Every name, sorted, with the classes that answer to it."""
    return {name: classes_named(name) for name in sorted(_entries)}
