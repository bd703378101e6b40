"""Lets a package add methods to a class that it does not own, as Lua's packages do to nn.Module."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from ...t7.values import field_defaults, reserved_names

_Class = TypeVar("_Class", bound=type)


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
