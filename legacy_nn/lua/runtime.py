"""One Lua state: its globals, its packages, and the calls between it and Python."""

from __future__ import annotations

import importlib
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lupa.lua52 import LuaRuntime
from torch import Tensor

from ..files.dating import Period
from ..files.loading import LuaClasses, revive
from ..t7.values import TorchObject
from . import dialect, posix
from .bridge import packages
from .bridge.classes import Classes
from .bridge.values import Keeping, Values
from .crossing import RUNNING, current, from_text, is_function, is_table, note_new, to_text
from .errors import LuaError
from .math_random import MathRandom
from .torch7 import package as torch_package

__all__ = ["LuaError", "Runtime", "current", "from_text", "is_function", "is_table", "note_new", "to_text"]

_HERE = Path(__file__).parent
_ROCKS = {path.stem: path for path in (_HERE / "rocks").glob("[!_]*.*")}
# lupa turns its own function back into the Python object whenever Python handles it.
_AS_FUNCTION = "local wrap = ... return function(f) f = wrap(f) return function(...) return f(...) end end"
_BYTES_BETWEEN_COLLECTIONS = 64 << 20
# A collection walks Lua's whole heap, so a larger heap waits for more tensor memory.
_BYTES_PER_HEAP_BYTE = 16


class Runtime:
    """A Lua 5.2 state that behaves as Torch7's LuaJIT did, with `torch` loaded.

    Args:
        search_path: Folders in which `require` looks first.

    Attributes:
        globals: Lua's `_G`.
        host: A table that only our own Lua files see, as their first argument.
        classes: The classes that Lua has defined, and its view of ours.
        saved_classes: What `torch.load` asks for the classes of saved objects.
        values: Carries values, modules among them, between Lua and Python.
        release: The nn that saved the files which Lua loads, if the user has named one.
        torch: The default tensor type and random generator of this state.
    """

    def __init__(self, search_path: Iterable[str | os.PathLike[str]] = ()) -> None:
        self.lua = LuaRuntime(
            encoding="latin-1", unpack_returned_tuples=True, register_eval=False, register_builtins=False
        )
        self.globals = self.lua.globals()
        self.bytes_until_collection = _BYTES_BETWEEN_COLLECTIONS
        self.release: Period | None = None
        self._loaders: dict[str, Callable[[Runtime], Any]] = {}
        self._cause: BaseException | None = None
        self._load = self.globals.load
        self._as_function = self._load(_AS_FUNCTION, "=[legacy_nn]")(self.globals.python.as_function)
        self.host = self.lua.table(system=platform.system().replace("Darwin", "OSX"))
        self.host.explain = self.function(self._explain)
        self.host.find_provided = self.function(self._find_provided)
        self.host.translate = self.function(dialect.translate)
        self.host.posix = self.functions({"execute": posix.execute, "open_pipe": posix.open_pipe, "date": posix.date})
        stream = self.math_random = MathRandom()
        self.globals.math.random, self.globals.math.randomseed = (
            self.function(stream.random),
            self.function(stream.seed),
        )
        self._shipped("prelude.lua")(self.host)
        self._protected_call = self.host.call
        for name in ("luajit.lua", "require.lua", "guard.lua"):
            self.run_shipped(name)
        for folder in reversed(list(search_path)):
            self.host.search_first(from_text(os.fspath(folder)))
        self.torch: torch_package.State = torch_package.State()
        torch_package.install(self)
        self.classes = Classes(self)
        self.saved_classes: LuaClasses = self.classes
        self.values = Values(self)
        packages.provide(self)
        torch_package.install_classes(self)

    def call(self, function: Any, *arguments: Any) -> Any:
        """Call a Lua function. Several results come as a tuple, and none as None.

        Raises:
            LuaError: With Lua's file and line. A Python exception behind it is its `__cause__`.
        """
        outer = RUNNING.set(self)
        try:
            results = self._protected_call(function, *arguments)
        finally:
            RUNNING.reset(outer)
        if results is True:
            return None
        if results[0]:
            return results[1] if len(results) == 2 else results[1:]
        raise self._failure(*results[1:])

    def execute(self, code: str, *arguments: Any, name: str = "=(string)") -> Any:
        """Run Lua source, which gets `arguments` as `...`. Errors call it `name`: `@file` or `=label`."""
        return self.call(self.call(self.host.compile, from_text(code), from_text(name)), *arguments)

    def run_file(self, path: str | os.PathLike[str], *arguments: Any) -> Any:
        """Run a Lua file, which gets `arguments` as `...`."""
        return self.call(self.call(self.host.compile_file, from_text(os.fspath(path))), *arguments)

    def run_shipped(self, name: str, *arguments: Any) -> Any:
        """Run one of our own Lua files, named from this folder. It gets `host`, then `arguments`."""
        return self.call(self._shipped(name), self.host, *arguments)

    def require(self, name: str) -> Any:
        """Lua's `require`."""
        return self.call(self.globals.require, from_text(name))

    def function(self, function: Callable[..., Any]) -> Any:
        """A Lua function that calls `function`. A tuple is several results, and an exception is a Lua error."""
        return self._as_function(function)

    def table(self, entries: Mapping[Any, Any] | Iterable[Any] = ()) -> Any:
        """A Lua table of `entries`, which are not converted."""
        return self.lua.table_from(entries)

    def functions(self, functions: Mapping[str, Any]) -> Any:
        """A Lua table of Python functions."""
        return self.table({name: self.function(function) for name, function in functions.items()})

    def to_python(self, value: Any) -> Any:
        """A copy of a Lua value. Modules are not copied: they are Python's already."""
        return self.values.to_python(value, Keeping.NOTHING)

    def from_file(self, value: Any, objects: list[TorchObject], size: int) -> Any:
        """Lua's form of a `value` that our parser read from `size` bytes, with the `objects` that it found."""
        revive(objects, "torch.load", size, self.saved_classes, self.release)
        return self.values.to_lua(value)

    def note_new(self, tensor: Tensor) -> None:
        """Count `tensor`, whose size Lua cannot see, towards the next collection."""
        self.bytes_until_collection -= tensor.nbytes
        if self.bytes_until_collection < 0:
            self.collect()

    def provide(self, name: str, loader: Callable[[Runtime], Any]) -> None:
        """Make `require(name)` give `loader(runtime)`, which runs at the first `require`."""
        self._loaders[name] = loader

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Inside this block, Lua cannot start programs, write files or exit. It guards against accidents only."""
        before, self.host.guarded = self.host.guarded, True
        try:
            yield
        finally:
            self.host.guarded = before

    def refuse_if_guarded(self, action: str) -> None:
        """Raise inside `guarded`. Python functions that write files or start programs call this first."""
        if self.host.guarded:
            raise PermissionError(self.host.refusal(action))

    def collect(self) -> None:
        """Free the tensors and other Python objects that Lua no longer refers to."""
        heap_bytes = int(self.host.collect())
        self.bytes_until_collection = max(_BYTES_BETWEEN_COLLECTIONS, _BYTES_PER_HEAP_BYTE * heap_bytes)

    def _shipped(self, name: str) -> Any:
        chunk = self._load((_HERE / name).read_bytes(), f"=[legacy_nn]/{name}", "t")
        if isinstance(chunk, tuple):
            raise LuaError(chunk[1])
        return chunk

    def _find_provided(self, name: str) -> Any:
        if name in self._loaders:
            return self.function(lambda *_: self._loaders[name](self))
        if name not in _ROCKS:
            return None
        if _ROCKS[name].with_suffix(".py").exists():
            return self.function(lambda *_: importlib.import_module(f"{__package__}.rocks.{name}").load(self))
        return self.function(lambda *_: self.run_shipped(f"rocks/{name}.lua"))

    def _explain(self, error: Any, place: str) -> Any:
        """What Lua sees of an error that is a Python object: a message, and the traceback if it has one."""
        if not isinstance(error, Exception):
            return error
        if isinstance(error, LuaError) and error.traceback:
            self._cause = error.__cause__
            return from_text(str(error)) if error._value is None else error._value, from_text(error.traceback)
        self._cause = error
        return place + from_text(str(error) or type(error).__name__)

    def _failure(self, value: Any, message: str, traceback: str, from_python: bool) -> BaseException:
        if isinstance(value, BaseException):  # KeyboardInterrupt or SystemExit
            return value
        error = LuaError(to_text(message))
        error.traceback = to_text(traceback)
        error._value = None if isinstance(value, str) else value
        error.__cause__, self._cause = self._cause if from_python else None, None
        return error
