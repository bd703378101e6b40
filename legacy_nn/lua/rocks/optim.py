"""Lua's `optim`, bound to `legacy_nn.optim`. A copy on the user's path is preferred."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from functools import partial
from typing import Any

from ... import optim
from ...t7.values import LuaObject
from ..bridge.packages import publish
from ..crossing import current, is_function, is_table, listed
from ..runtime import Runtime


class _Logger(optim.Logger, LuaObject):
    _typename = "optim.Logger"

    def __init__(self, filename: str | None = None, timestamp: bool = False) -> None:
        current().refuse_if_guarded("optim.Logger")
        super().__init__(filename, timestamp)


class _Settings(MutableMapping[Any, Any]):
    """A Lua table that an optimiser reads and changes in place, as `feval` may while it runs."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def __getitem__(self, key: str) -> Any:
        if (value := self.table[key]) is None:
            raise KeyError(key)
        return _from_lua(value)

    def __setitem__(self, key: str, value: Any) -> None:
        self.table[key] = _to_lua(value)

    def __delitem__(self, key: str) -> None:
        self.table[key] = None

    def __iter__(self) -> Iterator[Any]:
        key = None
        while entry := current().call(current().globals.next, self.table, key):
            yield (key := entry[0])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _from_lua(value: Any) -> Any:
    if is_function(value):
        return lambda *arguments: _from_lua(current().call(value, *map(_to_lua, arguments)))
    if isinstance(value, tuple):
        return tuple(map(_from_lua, value))
    return (listed(value) or _Settings(value)) if is_table(value) else value


def _to_lua(value: Any) -> Any:
    if isinstance(value, _Settings):
        return value.table
    if isinstance(value, tuple):
        return tuple(map(_to_lua, value))
    if isinstance(value, list | dict):
        return current().lua.table_from(value, recursive=True)
    return _bound(value) if callable(value) else value


def _bound(function: Callable[..., Any]) -> Any:
    def call(*arguments: Any) -> Any:
        with current().torch.as_default():
            return _to_lua(function(*map(_from_lua, arguments)))

    return current().function(call)


def load(runtime: Runtime) -> Any:
    functions = {name: getattr(optim, name) for name in optim.__all__ if name not in ("ConfusionMatrix", "Logger")}
    functions["cmaes"] = partial(optim.cmaes, normal=lambda count: runtime.torch.generator.normal(count))
    members = runtime.globals.optim = runtime.table({name: _bound(function) for name, function in functions.items()})
    for cls in (optim.ConfusionMatrix, _Logger):
        publish(runtime, cls)
    return members
