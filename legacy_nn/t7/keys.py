"""Dotted keys, such as `protos.rnn` or `nets.2`, which lead to a part of a file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .errors import printable
from .values import UNSAVED_PREFIX, LuaObject, table_items, typename


def entries(value: Any) -> list[tuple[Any, Any]]:
    """What a table or an object holds, under Lua's keys."""
    if isinstance(value, list | Mapping):
        return list(table_items(value))
    if isinstance(value, LuaObject):
        hidden = value._py_origin.hidden.items() if value._py_origin else ()
        return [*hidden, *((key, item) for key, item in vars(value).items() if not key.startswith(UNSAVED_PREFIX))]
    return []


def key_text(key: Any) -> str:
    return str(key) if isinstance(key, str | int | float) else f"<{typename(key) or 'table'}>"


def value_at(root: Any, key: str) -> Any:
    """The entry that a dotted key leads to. Lists count from 1."""
    value, rest = root, key
    while rest:
        options = {key_text(name): item for name, item in entries(value)}
        # Keys may hold dots themselves.
        step = max((name for name in options if f"{rest}.".startswith(f"{name}.")), key=len, default=None)
        if step is None:
            known = printable(", ".join(options)) or "nothing"
            raise LookupError(f"the file has no entry {key!r}: in the place of {rest!r} it has {known}")
        value, rest = options[step], rest[len(step) + 1 :]
    return value
