"""Reads and writes Python's containers and objects by the rules of a Lua table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from ...nn.core.module import Module
from ...t7.values import (
    UNSAVED_PREFIX,
    LuaObject,
    Origin,
    Table,
    empty_table,
    field_defaults,
    fill_table,
    reserved_names,
    table_items,
    typename,
)

# A table may be stored afresh at every step of a loop, so only its latest holders are remembered.
_MOST_HOLDERS = 32


class Scattered(dict[Any, Any]):
    """A table that Lua is filling out of order. Unlike the dicts of our own layers, it may yet become a list."""


def container_for(keys: Sequence[Any]) -> Any:
    container = empty_table(keys)
    return Scattered() if type(container) is dict else container


class Entries:
    """What a proxy of a plain table stands for.

    Attributes:
        value: A list while the keys are 1..n, and otherwise a mapping. When its kind changes, it is replaced
            in the holders in which Lua has seen it.
    """

    def __init__(self, value: Any, index: dict[int, Entries]) -> None:
        self.value = value
        self._index = index
        self._holders: dict[int, Entries | Fields] = {}
        index[id(value)] = self

    def seen_in(self, holder: Entries | Fields) -> None:
        self._holders[id(holder.value)] = holder
        if len(self._holders) > _MOST_HOLDERS:
            del self._holders[next(iter(self._holders))]

    def get(self, key: Any) -> Any:
        value = self.value
        if isinstance(value, list):
            return value[key - 1] if type(key) is int and 0 < key <= len(value) else None
        return value.get(key) if isinstance(value, Table) or type(key) in (str, int, float) else None

    def put(self, key: Any, item: Any) -> None:
        value = self.value
        if item is None and self.get(key) is None:
            return
        if isinstance(value, list) and type(key) is int and 0 < key <= len(value) + 1:
            if item is not None or key == len(value):
                value[key - 1 : key] = [] if item is None else [item]
                return
        elif isinstance(value, Table) or (isinstance(value, dict) and type(key) in (str, int, float)):
            value[key] = item
            if item is None:
                del value[key]
            if type(value) is not Scattered or (value and not (1 in value and len(value) in value)):
                return
        self._change_kind(key, item)

    def _change_kind(self, key: Any, item: Any) -> None:
        entries = Table(table_items(self.value))
        entries[key] = item
        keys = [key for key, entry in entries.items() if entry is not None]
        old, new = self.value, container_for(keys)
        if type(old) is type(new) is Scattered:
            return
        fill_table(new, keys, [entries[key] for key in keys])
        self.replace(new)

    def replace(self, new: Any) -> None:
        old = self.value
        self.value, self._index[id(new)] = new, self._index.pop(id(old))
        for holder in list(self._holders.values()):
            for place in holder.places():
                if holder.get(place) is old:
                    holder.put(place, new)

    def places(self) -> list[Any]:
        return [key for key, item in table_items(self.value) if item is not None]

    def length(self) -> int:
        if isinstance(self.value, list):
            return len(self.value)
        return next(size for size in count() if size + 1 not in self.value)


class Fields:
    """What a proxy of an object stands for. Fields that cannot be attributes are among its origin's hidden ones."""

    def __init__(self, value: LuaObject) -> None:
        self.value = value

    def _hidden(self) -> Mapping[Any, Any]:
        return self.value._py_origin.hidden if self.value._py_origin else {}

    def _property(self, name: str) -> property | None:
        """What works the field out when it is asked for, as for pooling's `indices`."""
        member = getattr(type(self.value), name, None)
        return member if isinstance(member, property) and name[0] != "_" else None

    def get(self, key: Any) -> Any:
        owner = self.value
        if type(key) is str:
            if key == "_type" and isinstance(owner, Module):
                return Module.type(owner)
            own = vars(owner)
            if key in own:
                return own[key]
            if (default := field_defaults(type(owner)).get(key)) is not None:
                return default
            if self._property(key) and key not in self._hidden():
                return getattr(owner, key)
        return hidden.get(key) if (hidden := self._hidden()) else None

    def put(self, key: Any, item: Any, as_method: bool = False) -> None:
        owner = self.value
        is_name = type(key) is str and not key.startswith(("__", UNSAVED_PREFIX))
        if is_name and (computed := self._property(key)) and computed.fset:
            setattr(owner, key, item)
        elif is_name and item is None and field_defaults(type(owner)).get(key) is None:
            vars(owner).pop(key, None)
        elif is_name and (as_method or key in vars(owner) or key not in reserved_names(type(owner))):
            vars(owner)[key] = item
        elif item is not None:
            owner._py_origin = owner._py_origin or Origin(str(typename(owner)), owner._version)
            owner._py_origin.hidden[key] = item
            return
        if self._hidden():
            owner._py_origin.hidden.pop(key, None)  # type: ignore[union-attr]

    def places(self) -> list[Any]:
        named = field_defaults(type(self.value)) | vars(self.value)
        names = [name for name, item in named.items() if item is not None and not name.startswith(UNSAVED_PREFIX)]
        return [*names, *self._hidden()]

    def length(self) -> int:
        return next(size for size in count() if size + 1 not in self._hidden())
