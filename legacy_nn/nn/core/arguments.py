"""Turns Lua's arguments into Python's."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from ...t7.values import Storage

_T = TypeVar("_T")


def default(value: _T | None, fallback: _T) -> _T:
    """Lua's `value or fallback`, in which 0 is a value."""
    return fallback if value is None or value is False else value


def from_one(position: int, name: str = "dimension") -> int:
    """A position that counts from 1, as one that counts from 0. Negative ones count from the end in both."""
    if position == 0:
        raise ValueError(f"the {name} counts from 1, as in Lua, so it cannot be 0")
    return position - 1 if position > 0 else position


def sizes(arguments: Sequence[Any]) -> Storage:
    """The sizes in `f(2, 3)` or `f((2, 3))`."""
    if len(arguments) == 1 and isinstance(arguments[0], Iterable):
        arguments = list(arguments[0])
    return Storage(int(size) if isinstance(size, float) else operator.index(size) for size in arguments)


def flag(value: bool | None) -> bool:
    """An in-place flag. Anything but a boolean is a misplaced argument."""
    if not isinstance(value, bool | None):
        raise TypeError(f"the in-place flag must be a boolean, not {value!r}")
    return bool(value)
