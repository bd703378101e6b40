"""`load_lua`, for programs that were written against PyTorch 0.4."""

from __future__ import annotations

from typing import Any

from .. import nn
from ..nn.core.unknown import UnknownModule
from ..t7 import values
from ..t7.errors import printable
from ..t7.limits import VastDict, VastList
from ..t7.reader import Source, source_name
from ..torch_legacy import _classes, _providing
from .loading import first_value, load_contents

_STOCK_CLASSES = {cls for name in nn.__all__ if isinstance(cls := getattr(nn, name), type)}


def load_lua(
    filename: Source,
    list_heuristic: bool = True,
    int_heuristic: bool = True,
    unknown_classes: bool = False,
    long_size: int | None = None,
    *,
    lua: Any = None,
    release: str | None = None,
) -> Any:
    """In place of `torch.utils.serialization.load_lua`. It counts from 0, as that did.

    Args:
        filename: A path or a binary file object.
        list_heuristic: Give tables whose keys are 1 to n as lists.
        int_heuristic: Give whole numbers as ints.
        unknown_classes: Give objects of classes that we lack, instead of raising.
        long_size: Accepted and not needed: the file shows it.
        lua: The model's own Lua source, as for `load`.
        release: The nn that saved the file, as for `load`.
    """
    if long_size not in (None, 4, 8):
        raise ValueError(f"long_size is 4, 8 or None, not {long_size!r}")
    contents = load_contents(filename, lua=lua, release=release)
    unknown = sorted({str(values.typename(item)) for item in contents.objects if isinstance(item, values.TorchObject)})
    if unknown and not unknown_classes:
        raise ValueError(
            f"{source_name(filename)} holds classes that legacy_nn lacks: {printable(', '.join(unknown), 1000)}. "
            "Give their source as lua=, register them, or pass unknown_classes=True to get their fields."
        )
    for item in contents.objects:
        if isinstance(item, nn.Container):
            item._py_first_index = 0
    # Converters such as pytorch-AdaIN's build containers from torch.legacy without importing it.
    _providing.provide_namespace()
    return _Adapter(list_heuristic, int_heuristic).adapted(first_value(filename, contents))


def provide_torch_legacy() -> None:
    """Let a program for PyTorch 0.4 keep its imports of `torch.legacy` and `torch.utils.serialization.load_lua`."""
    _providing.provide_namespace()
    vars(_providing.package("torch.utils.serialization")).update(load_lua=load_lua)


class hashable_uniq_dict(dict[Any, Any]):
    """A table whose entries are attributes too. Old programs test for this class by name."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return self.get(key)


class _VastTable(hashable_uniq_dict, VastDict):
    pass


class _FieldAccess:
    """How PyTorch 0.4 showed an object of a class that it lacked."""

    def torch_typename(self) -> str | None:
        return values.typename(self)

    _typename: Any = property(torch_typename)

    @property
    def _obj(self) -> hashable_uniq_dict:
        return hashable_uniq_dict(values.LuaObject._saved_fields(self))  # type: ignore[arg-type]

    def __getitem__(self, key: str) -> Any:
        return self._obj.get(key)

    def __getattr__(self, name: str) -> None:
        """A missing field is nil."""
        if name.startswith("_"):
            raise AttributeError(name)


def _publish(key: str, cls: type) -> type:
    # pickle finds a class by its qualified name; old programs read its plain name.
    cls.__module__, cls.__qualname__ = __name__, key
    globals()[key] = cls
    return cls


_UNKNOWN_CLASSES = {
    base: _publish(f"_{base.__name__}", type("TorchObject", (_FieldAccess, base), {}))
    for base in (values.TorchObject, UnknownModule)
}
# The names under which earlier pickles hold the classes of torch.legacy.nn.
globals().update({f"_{name}": cls for name, cls in _classes.CLASSES.items()})


class _Adapter:
    """Gives loaded values the forms that PyTorch 0.4 gave them."""

    def __init__(self, list_heuristic: bool, int_heuristic: bool) -> None:
        self._list_heuristic = list_heuristic
        self._int_heuristic = int_heuristic
        self._done: dict[int, tuple[Any, Any]] = {}
        self._pending: list[tuple[Any, Any]] = []

    def adapted(self, root: Any) -> Any:
        result = self._value(root)
        while self._pending:
            self._open(*self._pending.pop())
        return result

    def _value(self, value: Any) -> Any:
        if type(value) is int and not self._int_heuristic:
            return float(value)
        if not isinstance(value, list | dict | values.TdsHash | values.LuaObject):
            return value
        if id(value) not in self._done:
            stays = isinstance(value, values.LuaObject) or (isinstance(value, list) and self._list_heuristic)
            table = _VastTable if isinstance(value, VastDict | VastList) else hashable_uniq_dict
            self._done[id(value)] = (value, value if stays else table())
            self._pending.append(self._done[id(value)])
        return self._done[id(value)][1]

    def _open(self, source: Any, result: Any) -> None:
        if isinstance(result, list):
            result[:] = map(self._value, source)
        elif isinstance(result, dict):
            result.update((key, self._value(item)) for key, item in values.table_items(source))
        elif type(source) is values.TorchObject:
            vars(source).update({key: self._value(item) for key, item in vars(source).items()})
        elif type(source) in _STOCK_CLASSES:
            # Add-on packages did not exist in PyTorch 0.4, and feed their inner layers as in Lua.
            fields = vars(source)
            for inner in (*fields.get("modules", ()), *fields.get("criterions", ()), fields.get("criterion")):
                self._value(inner)
            _classes.adopt(source)
        if type(source) in _UNKNOWN_CLASSES:
            source.__class__ = _UNKNOWN_CLASSES[type(source)]
