"""How the library grows without edits to its core: files are found by themselves, and packages add methods."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

from ...t7.values import field_defaults, reserved_names

_Class = TypeVar("_Class", bound=type)


def import_all(package: str) -> dict[str, ModuleType]:
    """Import each module in `package` whose name has no leading underscore, and give them by name."""
    names = (found.name for found in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return {name: importlib.import_module(f"{package}.{name}") for name in names if not name.startswith("_")}


def extends(target: type, *, replacing: tuple[str, ...] = ()) -> Callable[[_Class], _Class]:
    """Give `target` the methods of the decorated class. Only those named in `replacing` may exist already."""

    def decorate(extension: _Class) -> _Class:
        for name, method in vars(extension).items():
            if inspect.isfunction(method) and name != "__annotate__":
                if name in vars(target) and name not in replacing:
                    raise TypeError(f"{target.__name__} already has a method {name}")
                setattr(target, name, method)
        # A file's field must not take the place of a new method.
        reserved_names.cache_clear()  # type: ignore[attr-defined]
        field_defaults.cache_clear()  # type: ignore[attr-defined]
        return extension

    return decorate
