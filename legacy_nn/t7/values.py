"""Lua values that Python has no type for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ClassVar, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from .errors import printable
from .layout import KIND_OF_DTYPE, tensor_type
from .lazy import LazyTensor

# Attributes with this prefix are never read from a file or written to one.
UNSAVED_PREFIX = "_py_"
_T = TypeVar("_T")


class Table(MutableMapping[Any, Any]):
    """A Lua table that a `dict` cannot hold: `true` is not `1`, and tables can be keys."""

    def __init__(self, pairs: Mapping[Any, Any] | Iterable[tuple[Any, Any]] = ()) -> None:
        self._pairs: dict[Hashable, tuple[Any, Any]] = {}
        self.update(pairs)

    @staticmethod
    def _slot(key: Any) -> Hashable:
        return key if type(key) in (str, int, float) else (id(key),)

    def __getitem__(self, key: Any) -> Any:
        return self._pairs[self._slot(key)][1]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._pairs[self._slot(key)] = (key, value)

    def __delitem__(self, key: Any) -> None:
        del self._pairs[self._slot(key)]

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)

    def clear(self) -> None:
        self._pairs = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Slots hold addresses, so a copy has to insert its keys afresh.
        return type(self), (), None, None, iter(self._pairs.values())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} entries>"


class TdsHash(Table):
    """A `tds.Hash`."""


class TdsVec(list[Any]):
    """A `tds.Vec`."""

    def __repr__(self) -> str:
        return f"<TdsVec of {len(self)} entries>"


class Storage(Sequence[Any]):
    """A Torch7 storage: a flat run of numbers, held in `tensor`. Numbers make a LongStorage."""

    tensor: Tensor

    def __init__(self, values: Tensor | LazyTensor | Iterable[int] = ()) -> None:
        if not isinstance(values, (Tensor, LazyTensor)):
            values = torch.tensor(list(values), dtype=torch.int64, device="cpu")
        self.tensor = values  # type: ignore[assignment]

    def __len__(self) -> int:
        return self.tensor.numel()

    def __getitem__(self, index: Any) -> Any:
        return self.tensor[index].tolist()

    def __setitem__(self, index: int, value: float) -> None:
        self.tensor[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tensor.tolist())

    def __repr__(self) -> str:
        return f"<{typename(self)} of {len(self)}>"


@dataclass(eq=False, repr=False)
class LuaFunction:
    """A Lua function, kept so that it can be saved again. Its bytecode never runs."""

    bytecode: bytes
    upvalues: Any
    tag: int

    def __repr__(self) -> str:
        return f"<Lua function of {len(self.bytecode)} bytes>"


@dataclass(eq=False, repr=False)
class Origin:
    """What a file said of an object, apart from the fields that became attributes."""

    typename: str
    version: int
    # Values that the class's own `write` put before its fields, or in their place.
    preamble: list[Any] = field(default_factory=list)
    has_fields: bool = True
    # Fields that cannot be attributes: the key is no name, or is the name of a method.
    hidden: Table = field(default_factory=Table)


class LuaObject:
    """An instance of a Torch7 class. Its Lua fields are its attributes."""

    _typename: ClassVar[str]
    _version: ClassVar[int] = 1
    _py_origin: Origin | None = None

    def _adopt(self, fields: Iterable[tuple[Any, Any]]) -> None:
        """Take fields from a file, setting aside those that would replace part of the class."""
        assert self._py_origin is not None
        reserved, attributes = reserved_names(type(self)), vars(self)
        for key, value in fields:
            if type(key) is str and key not in reserved and not key.startswith(("__", UNSAVED_PREFIX)):
                attributes[key] = value
            else:
                self._py_origin.hidden[key] = value

    def _upgrade(self, version: int) -> None:
        """Bring fields that an old release saved into today's form. Runs after every load."""

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        """The class name, version and preamble to write."""
        if "_typename" not in vars(type(self)):
            name = type(self).__name__
            raise TypeError(f'{name} has no Torch7 name: decorate it with @legacy_nn.register("nn.{name}")')
        return self._typename, self._version, []

    def _saved_fields(self) -> dict[str, Any]:
        """The named fields to write. A class adds the buffers that Torch7's methods expect."""
        own = {key: value for key, value in vars(self).items() if not key.startswith(UNSAVED_PREFIX)}
        return field_defaults(type(self)) | own


class TorchObject(LuaObject):
    """An instance of a class that we lack. It holds its fields, does nothing, and saves again."""

    _py_origin: Origin

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        return self._py_origin.typename, self._py_origin.version, self._py_origin.preamble

    def __repr__(self) -> str:
        return f"<{printable(self._py_origin.typename)}>"


def _per_class(function: Callable[[type], _T]) -> Callable[[type], _T]:
    """Cache `function`, without keeping alive the classes that a Lua runtime makes."""
    known: WeakKeyDictionary[type, _T] = WeakKeyDictionary()

    @wraps(function)
    def cached(cls: type) -> _T:
        result = known.get(cls)
        return known.setdefault(cls, function(cls)) if result is None else result

    cached.cache_clear = known.clear  # type: ignore[attr-defined]
    return cached


def _declared(cls: type) -> dict[str, bool]:
    """Each annotated attribute of `cls`, and whether it is a ClassVar."""
    return {
        name: "ClassVar" in str(annotation)
        for base in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }


@_per_class
def reserved_names(cls: type) -> frozenset[str]:
    """Names that a file's fields must not take: methods, properties and ClassVars."""
    members = {name: inspect.getattr_static(cls, name) for name in dir(cls)}
    behaviour = {name for name, member in members.items() if callable(member) or hasattr(member, "__get__")}
    behaviour -= {name for name, member in members.items() if hasattr(member, "holds_a_field")}
    behaviour -= {name for name, member in members.items() if hasattr(member, "is_lua_field")}
    return frozenset(behaviour | {name for name, shared in _declared(cls).items() if shared})


@_per_class
def field_defaults(cls: type) -> dict[str, Any]:
    """The values that `cls` declares for fields that a file leaves out."""
    names = (name for name in _declared(cls) if name not in reserved_names(cls))
    return {name: getattr(cls, name) for name in names if hasattr(cls, name) and not name.startswith(UNSAVED_PREFIX)}


def typename(value: Any) -> str | None:
    """The Torch7 class name of `value`, as `torch.typename` gives it, or None for a plain value."""
    if isinstance(value, TorchObject):
        return value._py_origin.typename
    if isinstance(value, LuaObject):
        return str(vars(type(value)).get("_typename", type(value).__name__))
    if isinstance(value, Tensor):
        return tensor_type(value.dtype, value.is_cuda)
    if isinstance(value, LazyTensor):
        return tensor_type(value.dtype)
    if isinstance(value, Storage):
        return f"torch.{KIND_OF_DTYPE.get(value.tensor.dtype, '')}Storage"
    if isinstance(value, TdsHash | TdsVec):
        return "tds.Hash" if isinstance(value, TdsHash) else "tds.Vec"
    return None


def empty_table(keys: Sequence[Any]) -> list[Any] | dict[Any, Any] | Table:
    """The Python container for a Lua table with these keys."""
    kinds = set(map(type, keys))
    if kinds <= {int} and set(keys) == set(range(1, len(keys) + 1)):
        return []
    return {} if kinds <= {str, int, float} else Table()


def fill_table(table: Any, keys: Sequence[Any], values: Sequence[Any]) -> None:
    """Put entries into a container that `empty_table` chose for `keys`."""
    if isinstance(table, list):
        table.extend(values)
        for key, value in zip(keys, values, strict=True):
            table[key - 1] = value
    else:
        table.update(zip(keys, values, strict=True))


def table_items(table: Sequence[Any] | Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    """A table's entries under their Lua keys."""
    return table.items() if isinstance(table, Mapping) else enumerate(table, 1)
