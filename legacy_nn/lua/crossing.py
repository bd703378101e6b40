"""What Python functions that Lua calls need to know: who is calling, and what its values are."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from lupa.lua52 import lua_type
from torch import Tensor

from ..t7.decoding import decoded

if TYPE_CHECKING:
    from .runtime import Runtime

RUNNING: ContextVar[Runtime] = ContextVar("running Lua runtime")


def current() -> Runtime:
    """The runtime whose Lua code is running."""
    return RUNNING.get()


def note_new(tensor: Tensor) -> Tensor:
    """Count `tensor`, whose size Lua cannot see, towards the next collection, and return it."""
    RUNNING.get().note_new(tensor)
    return tensor


def is_table(value: Any) -> bool:
    """Whether `value` is a Lua table."""
    return bool(lua_type(value) == "table")


def listed(table: Any) -> list[Any]:
    """The entries 1..n of a Lua table. `len` and `items` would find none in a table that is a module's field."""
    return [table[i] for i in range(1, (len(table) or RUNNING.get().globals.rawlen(table)) + 1)]


def is_function(value: Any) -> bool:
    """Whether `value` is a function written in Lua."""
    return bool(lua_type(value) == "function")


def to_text(string: str) -> str:
    """The text or path that a Lua string holds. Lua strings cross as latin-1, one character for each byte."""
    return string if string.isascii() else decoded(string.encode("latin-1"))


def from_text(text: str) -> str:
    """The Lua string that holds `text`."""
    return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("latin-1")
