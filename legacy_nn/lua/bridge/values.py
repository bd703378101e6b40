"""Carries values between Lua and Python.

Arguments and results cross as copies of their tables. What is stored in an object's field belongs to Python from then
on, so that saving, cloning and casting find it there, and Lua's own table turns into a proxy for it.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ...t7 import layout
from ...t7.errors import printable
from ...t7.values import LuaFunction, LuaObject, Table, TdsHash, TdsVec, empty_table, fill_table, table_items
from ..crossing import from_text, lua_type, to_text
from .entries import Entries, Fields, container_for
from .held_outputs import HeldOutputs
from .into_lua import call_function

if TYPE_CHECKING:
    from ..runtime import Runtime

_SAME_ON_BOTH_SIDES = (int, float, bool, type(None))


class Keeping(Enum):
    """Which of Lua's own tables become Python's when they cross. The others are copied."""

    NOTHING = auto()
    OBJECTS = auto()
    EVERYTHING = auto()


class Opaque(Mapping[Any, Any]):
    """A Lua function, or a table with its own metatable, that Python only holds. The table saves as its entries."""

    def __init__(self, values: Values, value: Any) -> None:
        self.values_, self.value = values, value

    @cached_property
    def _entries(self) -> Table:
        return Table(
            tuple(self.values_.to_python(part, Keeping.NOTHING) for part in pair) for pair in self.value.items()
        )  # type: ignore[misc]

    def __getitem__(self, key: Any) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[Any]:
        vars(self).pop("_entries", None)
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __deepcopy__(self, memo: dict[int, Any]) -> Opaque:
        return self


class LiveFunction(LuaFunction):
    """A Lua function that Python can call. With an `owner`, it is a method of that one object.

    It saves as Lua source that raises an error. Only the runtime that saved it can find the function again.
    """

    upvalues: Any = ()
    tag = layout.FUNCTION

    def __init__(self, function: Opaque, owner: LuaObject | None = None, name: str = "") -> None:
        self.function, self.owner, self.name = function, owner, name

    @property
    def bytecode(self) -> bytes:  # type: ignore[override]
        return self.function.values_.token_for(self.function.value)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        values, function = self.function.values_, self.function.value
        if self.owner is None:
            return call_function(values.runtime, (*arguments, *[options] * bool(options)), function)
        return values.runtime.classes.call_method(self.owner, self.name, arguments, function)

    def __repr__(self) -> str:
        return "<Lua function>"


class Values:
    """The values that one runtime shares with Python."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        # Only whole scripts get these.
        self.held_outputs: HeldOutputs | None = None
        self._entries: Any = WeakValueDictionary()
        self._fields: WeakValueDictionary[int, Fields] = WeakValueDictionary()
        self._opaque: WeakValueDictionary[int, Opaque] = WeakValueDictionary()
        self._saved_functions: dict[bytes, Any] = {}
        self._secret = secrets.token_hex(8)
        python: dict[str, Any] = {
            "get": self._get,
            "put": self._put,
            "keys": lambda holder: runtime.table([self.to_lua(key, holder) for key in holder.places()]),
            "length": lambda holder: holder.length(),
            "address": lambda holder: id(holder.value),
            "reclassify": lambda fields, table: runtime.classes.reclassify(fields.value, table),
            "release": self._release,
        }
        runtime.run_shipped("bridge/proxies.lua", runtime.functions(python))
        self._proxy, self._examine = runtime.host.proxy, runtime.host.examine

    def call(self, function: Any, *arguments: Any) -> Any:
        """Call a Lua function with Python's values, and give Python's."""
        results = self.runtime.call(function, *map(self.to_lua, arguments))
        return tuple(map(self.to_python, results)) if type(results) is tuple else self.to_python(results)

    # From Python to Lua

    def to_lua(self, value: Any, holder: Entries | Fields | None = None, copies: dict[int, Any] | None = None) -> Any:
        """Lua's form of `value`. A table that comes out of a `holder` stays tied to it."""
        if type(value) in _SAME_ON_BOTH_SIDES:
            return value
        if isinstance(value, Tensor):
            if holder is None:
                self.runtime.note_new(value)
            return value.view(torch.uint8) if value.dtype is torch.bool else value
        if isinstance(value, str):
            return from_text(value)
        if isinstance(value, LuaObject):
            return self._proxy(self._fields_of(value), self.runtime.classes.table_for(value))
        if isinstance(value, Opaque):
            return value.value
        if isinstance(value, list | tuple | Mapping) and not isinstance(value, TdsHash | TdsVec):
            return self._table_to_lua(value, holder, {} if copies is None else copies)
        if isinstance(value, LuaFunction):
            return self._function_to_lua(value)
        if isinstance(value, type) and issubclass(value, LuaObject):
            return self.runtime.classes.table_of(value)["__constructor"]
        if callable(value) and lua_type(value) is None:
            return self.runtime.function(lambda *arguments: self.results(value(*map(self.to_python, arguments))))
        return value

    def results(self, result: Any) -> Any:
        """What a Python function returns to Lua. A tuple is several results."""
        return tuple(map(self.to_lua, result)) if type(result) is tuple else self.to_lua(result)

    def _fields_of(self, value: LuaObject) -> Fields:
        fields = self._fields.get(id(value))
        if fields is None:
            fields = self._fields[id(value)] = Fields(value)
        return fields

    def _table_to_lua(self, value: Any, holder: Entries | Fields | None, copies: dict[int, Any]) -> Any:
        if holder is not None and isinstance(value, list | dict | Table):
            entries = self._entries.get(id(value)) or Entries(value, self._entries)
            entries.seen_in(holder)
            return self._proxy(entries)
        if id(value) not in copies:
            table = copies[id(value)] = self.runtime.lua.table()
            for key, item in table_items(value):
                entry = (
                    self._function_to_lua(item, key)
                    if isinstance(item, LuaFunction)
                    else self.to_lua(item, None, copies)
                )
                table[self.to_lua(key, None, copies)] = entry
        return copies[id(value)]

    def _function_to_lua(self, function: LuaFunction, key: Any = None) -> Any:
        if isinstance(function, LiveFunction):
            return function.function.value
        return self.saved_function(function) or self.runtime.host.inert_function(function, key and printable(key))

    def token_for(self, function: Any) -> bytes:
        token = f"error('this function was not saved') -- {self._secret} {self.runtime.host.identity(function)}"
        self._saved_functions[token.encode()] = function
        return token.encode()

    def saved_function(self, function: LuaFunction) -> Any:
        """The function of this runtime that was saved as `function`, if any."""
        return self._saved_functions.get(function.bytecode)

    def _get(self, holder: Entries | Fields, key: Any) -> Any:
        value = holder.get(key if type(key) is int else self.to_python(key, Keeping.EVERYTHING))
        if isinstance(value, LuaFunction):
            return self._function_to_lua(value, key)
        if key == "output" and self.held_outputs and isinstance(holder, Fields) and isinstance(value, Tensor):
            value = self.held_outputs.given(holder.value, value)
        return None if value is None else self.to_lua(value, holder)

    # From Lua to Python

    def to_python(self, value: Any, keeping: Keeping = Keeping.OBJECTS, copies: dict[int, Any] | None = None) -> Any:
        """Python's form of `value`."""
        if type(value) is str:
            return to_text(value)
        kind = lua_type(value)
        if kind == "table":
            return self._table_to_python(value, keeping, {} if copies is None else copies)
        if kind == "function":
            return self.runtime.host.inert_originals[value] or LiveFunction(Opaque(self, value))
        return value if kind is None else Opaque(self, value)

    def _table_to_python(self, table: Any, keeping: Keeping, copies: dict[int, Any]) -> Any:
        found = self._examine(table)
        if type(found) is not tuple:
            return found.value
        kind, identity, *class_table = found
        if kind == "class" and keeping is Keeping.OBJECTS:
            return self.runtime.classes.python_class(class_table[0])
        if kind in ("class", "foreign"):
            return self._opaque.setdefault(identity, Opaque(self, table))
        if identity in copies:
            return copies[identity]
        pairs = list(table.items())
        if kind == "object":
            return self._object_to_python(table, pairs, class_table[0], keeping, copies, identity)
        keys = [self.to_python(key, keeping, copies) for key, _ in pairs]
        result = copies[identity] = (container_for if keeping is Keeping.EVERYTHING else empty_table)(keys)
        entries = Entries(result, self._entries) if keeping is Keeping.EVERYTHING else None
        if entries:
            self._proxy(entries, None, table)
        items = [self.to_python(item, keeping, copies) for _, item in pairs]
        fill_table(result, keys, items)
        for item in items if entries else ():
            self._note_holder(item, entries)  # type: ignore[arg-type]
        return result

    def _object_to_python(
        self, table: Any, pairs: list[Any], class_table: Any, keeping: Keeping, copies: dict[int, Any], identity: int
    ) -> LuaObject:
        result = copies[identity] = self.runtime.classes.blank(class_table)
        fields = self._fields_of(result)
        if keeping is not Keeping.NOTHING:
            keeping = Keeping.EVERYTHING
            self._proxy(fields, class_table, table)
        for key, item in pairs:
            self.store(fields, self.to_python(key, keeping, copies), self.to_python(item, keeping, copies))
        return result

    def _put(self, holder: Entries | Fields, key: Any, value: Any) -> None:
        if key is None or key != key:
            raise ValueError(f"table index is {'nil' if key is None else 'NaN'}")
        self.store(holder, self.to_python(key, Keeping.EVERYTHING), self.to_python(value, Keeping.EVERYTHING))

    def store(self, holder: Entries | Fields, key: Any, value: Any) -> None:
        """Set an entry. A function that takes the name of a method replaces it for Python's calls too."""
        is_function = isinstance(value, LiveFunction) and isinstance(holder, Fields) and type(key) is str
        if is_function and key[:1] != "_" and callable(getattr(type(holder.value), key, None)):
            holder.put(key, LiveFunction(value.function, holder.value, key), as_method=True)  # type: ignore[call-arg]
        else:
            holder.put(key, value)
            self._note_holder(value, holder)

    def _note_holder(self, value: Any, holder: Entries | Fields) -> None:
        if isinstance(value, list | dict) and (entries := self._entries.get(id(value))):
            entries.seen_in(holder)

    def _release(self, holder: Entries | Fields, table: Any) -> None:
        """Give a proxy's entries back to Lua, which is about to set a metatable of its own on it."""
        if isinstance(holder, Fields):
            raise TypeError("an object that Python holds can only be given the metatable of a torch.class")
        self.runtime.host.release(table)
        holder.replace(self._opaque.setdefault(self.runtime.host.identity(table), Opaque(self, table)))
