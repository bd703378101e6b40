"""Gives each Lua class a Python class and each of ours a Lua one, and keeps the two in step."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from ...nn.core.base import Layer
from ...nn.core.module import Module
from ...packages.rnn import AbstractRecurrent
from ...t7.traversal import holders
from ...t7.values import LuaFunction, LuaObject, TorchObject, reserved_names, typename
from ..crossing import from_text, to_text
from . import into_lua
from .entries import Fields
from .instances import BARE, LuaInstance, LuaLayer
from .into_python import BASE_METHODS, SPECIAL_NAMES, method_for_lua
from .recurrent import LuaRecurrent

if TYPE_CHECKING:
    from ..runtime import Runtime

# Every layer of Torch7 has its own, where ours inherit them and differ in these others.
_COMPUTING = ("updateOutput", "updateGradInput", "accGradParameters")
_MATHS = ("formula", "_compute", "_backward", "updateOutput")
_MIXINS = ((AbstractRecurrent, LuaRecurrent), (Layer, LuaLayer))


@dataclass(eq=False)
class _Class:
    """One class, as both sides have it. Our own has no `in_lua` until Lua replaces one of its methods."""

    table: Any
    ours: type | None
    in_lua: type | None = None
    methods: set[str] = field(default_factory=set)


class Classes:
    """The classes of one runtime. What Lua defines or patches here is not seen in any other.

    Attributes:
        base_methods: The methods of our base classes that Lua sees. Packages add theirs.
        turns: Held while Python runs a Lua method, since a Lua state serves one thread at a time.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self._host = runtime, runtime.host
        self.base_methods = set(BASE_METHODS)
        self.turns = threading.RLock()
        self._by_python: dict[Any, _Class] = {}
        self._by_table: dict[int, _Class] = {}
        # The methods of our classes that Lua has replaced, and the objects to which that applies.
        self._patched: set[str] = set()
        self._objects: WeakSet[LuaObject] = WeakSet()
        self._settings: set[str] = set()
        python: dict[str, Any] = {
            "setting_defined": self._settings.add,
            "class_defined": self._class_defined,
            "method_defined": self._method_defined,
            "class_behind": lambda table: self._host.identity(table) in self._by_table,
        }
        runtime.run_shipped("bridge/classes.lua", runtime.functions(python))

    # Our classes in Lua

    def table_for(self, value: LuaObject) -> Any:
        """The Lua class of an object."""
        if isinstance(value, TorchObject):
            return self._stock(type(value), str(typename(value))).table
        return self.table_of(type(value))

    def table_of(self, cls: type) -> Any:
        """The Lua face of a class."""
        return self._stock(cls).table

    def _stock(self, cls: Any, unknown_name: str | None = None) -> _Class:
        key = (cls, unknown_name) if unknown_name else cls
        if key not in self._by_python:
            named = [base for base in cls.__mro__[1:] if "_typename" in vars(base) and BARE.get(base) is not cls]
            parent = self._stock(named[0]) if named else None
            ours = BARE.get(cls, cls)
            table = self._host.stock_class(
                from_text(unknown_name or vars(cls).get("_typename", cls.__name__)),
                parent and parent.table,
                cls._version,
                self.runtime.function(lambda name: method_for_lua(self.runtime, ours, name)),
                self.runtime.function(lambda name: _has_its_own(cls, named[0] if named else object, name)),
            )
            entry = self._by_python[key] = self._by_table[self._host.identity(table)] = _Class(table, ours)
            if ours is not cls:
                self._by_python[ours] = entry
        return self._by_python[key]

    # Lua's classes in Python

    def python_class(self, table: Any) -> type:
        """The class that objects of the Lua class `table` have."""
        entry = self._by_table[self._host.identity(table)]
        return self._current(entry) or entry.ours  # type: ignore[return-value]

    def _class_defined(self, table: Any, name: str, parent_table: Any) -> None:
        parent = None if parent_table is None else self._by_table[self._host.identity(parent_table)]
        entry = self._by_table[self._host.identity(table)] = _Class(table, None)
        self._derive(entry, to_text(name), (parent.ours or parent.in_lua) if parent else None)
        self._current(entry)

    def _derive(self, entry: _Class, name: str, base: Any) -> None:
        mixin = next((mixin for root, mixin in _MIXINS if base and issubclass(base, root)), LuaInstance)
        bases = (mixin,) if base is None else (base,) if issubclass(base, mixin) else (mixin, base)
        members = {"_typename": name, "_runtime": self.runtime, "_class_table": entry.table, "__module__": "lua"}
        entry.in_lua = type(name.rpartition(".")[2], bases, members)
        entry.methods = set(entry.in_lua._lua_methods)  # type: ignore[attr-defined]
        self._by_python[entry.in_lua] = entry

    def _method_defined(self, table: Any, name: str) -> None:
        entry = self._by_table[self._host.identity(table)]
        if entry.ours is None:
            self._mirror(entry, name)
        elif name != "__init":
            self._patched.add(name)
            for other in list(self._by_table.values()):
                if other.in_lua:
                    self._current(other)
            self._follow_patches(holders(list(self._objects)))

    def _current(self, entry: _Class) -> type | None:
        """The class of `entry` with Lua's patches of our methods, or None if it is ours as it stands."""
        for name in self._patched - entry.methods:
            replaces = hasattr(entry.in_lua or entry.ours, SPECIAL_NAMES.get(name, name))
            if (replaces or entry.in_lua) and self._host.defined_in_lua(entry.table, name) is not None:
                if entry.in_lua is None:
                    self._derive(entry, to_text(entry.table["__typename"]), entry.ours)
                self._mirror(entry, name)
        return entry.in_lua

    def _mirror(self, entry: _Class, name: str) -> None:
        cls: Any = entry.in_lua
        python_name = SPECIAL_NAMES.get(name, name)
        # Names that our machinery uses are not Lua's to replace.
        is_ours = python_name.startswith("__") or name == "formula" or (name[:1] == "_" and hasattr(cls, name))
        if name == "__init" or name in ("output", "gradInput") or (is_ours and name not in SPECIAL_NAMES):
            return
        setattr(cls, python_name, self._forwarder(entry.table, name, getattr(cls, python_name, None)))
        self._note_method(cls, name)
        reserved_names.cache_clear()  # type: ignore[attr-defined]

    def _note_method(self, cls: Any, name: str) -> None:
        cls._lua_methods = cls._lua_methods | {name}
        if cls in self._by_python:
            self._by_python[cls].methods.add(name)
        for subclass in cls.__subclasses__():
            self._note_method(subclass, name)

    def _forwarder(self, table: Any, name: str, replaced: Any) -> Callable[..., Any]:
        runtime, invoke = self.runtime, self._host.invoke

        def method(*arguments: Any, **options: Any) -> Any:
            if options and replaced and name in BASE_METHODS:
                arguments = inspect.signature(replaced).bind(*arguments, **options).args
            elif options:
                arguments = (*arguments, options)
            if not (arguments and isinstance(arguments[0], LuaInstance)):
                return into_lua.call_function(runtime, arguments, invoke, table, name)
            return into_lua.call_method(runtime, arguments[0], name, arguments[1:], invoke, table, name)

        method.__name__ = method.__qualname__ = name
        method.__doc__ = "Runs in Lua. Keywords are passed as a last table of options."
        return method

    def call_method(self, owner: Any, name: str, arguments: Sequence[Any], function: Any = None) -> Any:
        """Run Lua's method `name` of `owner`, or `function` in its place."""
        target = (self._host.invoke, self.table_for(owner), name) if function is None else (function,)
        return into_lua.call_method(self.runtime, owner, name, arguments, *target)

    # Objects

    def blank(self, table: Any) -> LuaObject:
        """An object of the Lua class `table`, without fields."""
        cls: Any = self.python_class(table)
        if issubclass(cls, TorchObject):
            raise TypeError(f"unknown Torch class <{to_text(table['__typename'])}>")
        return object.__new__(cls)  # type: ignore[no-any-return]

    def reclassify(self, value: LuaObject, table: Any) -> None:
        value.__class__ = type(self.blank(table))

    def apply_settings(self, value: LuaObject) -> None:
        """Give a new object what Lua has set on its class, as in `nn.FastLSTM.bn = true`, for our code to read."""
        for name in self._settings:
            is_setting = name[0] != "_" and hasattr(type(value), name) and name not in reserved_names(type(value))
            if is_setting and (setting := self.table_for(value)[name]) is not None:
                vars(value).setdefault(name, self.runtime.values.to_python(setting))

    def constructed(self, value: LuaObject) -> None:
        """Note an object that Lua made. Its constructor may have made more."""
        self._objects.add(value)
        if self._patched:
            self._follow_patches(holders(value))

    def class_for(self, value: TorchObject) -> type | None:
        """The class that Lua has defined under the name of a saved object, if any."""
        table = self._host.metatables[from_text(value._py_origin.typename)]
        entry = None if table is None else self._by_table.get(self._host.identity(table))
        return entry.in_lua if entry and entry.ours is None else None

    def loaded(self, objects: Sequence[LuaObject]) -> None:
        """Take in objects from a file."""
        self._objects.update(value for value in objects if isinstance(value, Module))
        self._follow_patches(objects)
        values = self.runtime.values
        for value in objects:
            for key, item in list(value._py_origin.hidden.items()) if value._py_origin else ():
                if isinstance(item, LuaFunction) and (function := values.saved_function(item)):
                    values.store(Fields(value), key, values.to_python(function))

    def _follow_patches(self, objects: Iterable[Any]) -> None:
        for value in objects if self._patched else ():
            if isinstance(value, Layer) and not isinstance(value, LuaInstance | TorchObject):
                value.__class__ = self._current(self._stock(type(value))) or type(value)


def _has_its_own(cls: type, parent: type, name: str) -> bool:
    """Whether `cls` has a method `name` that it does not take from `parent`."""
    names = (*_MATHS, name) if name in _COMPUTING else (SPECIAL_NAMES.get(name, name),)
    between = (base for base in cls.__mro__ if base not in parent.__mro__)
    return any(other in vars(base) for base in between for other in names)
