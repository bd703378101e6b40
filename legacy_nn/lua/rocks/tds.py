"""`tds`. Its containers are those that our reader gives, so they load, save and cross by reference."""

from __future__ import annotations

from typing import Any

from ...t7.values import TdsHash, TdsVec, table_items
from ..crossing import current, from_text, is_function, is_table, to_text
from ..runtime import Runtime


def _stored(value: Any) -> Any:
    if is_table(value) or is_function(value):
        raise TypeError("tds holds only numbers, strings, booleans, tensors, storages and its own containers")
    return to_text(value) if type(value) is str else value


def _for_lua(value: Any) -> Any:
    return from_text(value) if type(value) is str else value


def _nested(value: Any) -> Any:
    """A table that a constructor is given, as a Vec if its keys are 1..n, and otherwise as a Hash."""
    if isinstance(value, TdsVec | TdsHash) or not isinstance(value, list | dict):
        return value
    return TdsVec(map(_nested, value)) if isinstance(value, list) else _hash(value)


def _hash(table: Any) -> TdsHash:
    return TdsHash((key, _nested(item)) for key, item in table_items(table))


def _vec(*values: Any) -> TdsVec:
    items = list(map(current().to_python, values))
    return TdsVec(map(_nested, items[0] if len(values) == 1 and is_table(values[0]) else items))


def _set_entry(entries: TdsHash, key: Any, value: Any) -> None:
    entries[_stored(key)] = _stored(value)
    if value is None:
        del entries[_stored(key)]


def _place(index: float) -> int:
    if index < 1:
        raise IndexError("index must be a strictly positive number")
    return int(index) - 1


def _resize(vec: TdsVec, size: float) -> None:
    vec[int(size) :] = [None] * (int(size) - len(vec))


def _set_item(vec: TdsVec, index: float, value: Any) -> None:
    _resize(vec, max(len(vec), index))
    vec[_place(index)] = _stored(value)


def _insert(vec: TdsVec, *arguments: Any) -> None:
    index = arguments[0] if len(arguments) > 1 else len(vec) + 1
    _resize(vec, max(len(vec), index - 1))
    vec.insert(_place(index), _stored(arguments[-1]))


def load(runtime: Runtime) -> Any:
    python: dict[str, Any] = {
        "length": len,
        "keys": lambda entries: runtime.table([_for_lua(key) for key in entries]),
        "Hash": lambda table=None: _hash(runtime.to_python(table) or {}),
        "get_entry": lambda entries, key: _for_lua(entries.get(_stored(key))),
        "set_entry": _set_entry,
        "Vec": _vec,
        "get_item": lambda vec, index: _for_lua(vec[_place(index)]) if index <= len(vec) else None,
        "set_item": _set_item,
        "resize": _resize,
        "insert": _insert,
        "remove": lambda vec, index=None: _for_lua(vec.pop(_place(index or len(vec)))),
    }
    return runtime.run_shipped("rocks/tds.lua", runtime.functions(python))
