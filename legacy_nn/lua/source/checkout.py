"""A repository's Lua, as the source of a model's classes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...files import namesakes
from ...nn.core import registry
from ...t7.assumptions import AssumptionWarning
from ...t7.errors import printable
from ...t7.values import LuaObject, TorchObject
from ..bridge import packages
from ..crossing import from_text, to_text
from ..errors import LuaError
from ..runtime import Runtime
from .index import Index, initial_fields
from .statements import SourceFile, Statement

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
# th made these global, and repositories use the names for tables of their own.
_PENLIGHT = ("utils", "path", "file", "dir", "pretty", "List", "Map", "Set")


class Checkout:
    """The classes in a repository's Lua source, in a Lua state of their own.

    `legacy_nn.load(path, lua=...)` makes one. Make it yourself to construct layers, to set a global that they read,
    or to load several files into the same classes. Only the statements that define what is asked for run, and
    meanwhile Lua can neither start programs nor write files. Beyond that, the source is trusted like a plugin.

    Args:
        sources: A folder, a `.lua` file, or a list of them. A file settles which of several definitions is meant.

    Examples:
        >>> checkout = Checkout("neuraltalk2/")  # doctest: +SKIP
        >>> criterion = checkout["nn.LanguageModelCriterion"]()  # doctest: +SKIP
        >>> checkout["opt"] = {"batch_size": 16}  # doctest: +SKIP
    """

    def __init__(self, sources: Sources) -> None:
        self._index = Index([sources] if isinstance(sources, str | os.PathLike) else sources)
        self._runtime = runtime = Runtime()
        self._host = runtime.host
        runtime.saved_classes, runtime.torch.cuda_is_cpu = self, True
        self._compiled: dict[SourceFile, Any] = {}
        self._results: dict[Statement, Any] = {}
        self._failures: dict[Statement, str] = {}
        self._tables: dict[Statement, Any] = {}
        self._chosen: dict[Any, type | None] = {}
        self._patches: dict[str, list[Statement]] | None = None
        self._rocks = {name for file in self._index.files.values() for name in file.required}
        names = [*self._index.classes, *self._index.setters, *registry.registered(), "nn.utils."]
        self._prefixes = {name.rpartition(".")[0] + "." for name in names}
        python = {
            "define": lambda name: self._define(to_text(name)),
            "define_class": lambda name: self._define_class(to_text(name)),
            "defines_class": lambda name: bool(self._definitions(to_text(name))) and name not in self._making,
            "has_members": lambda prefix: any(known.startswith(prefix) for known in self._prefixes),
            "resolve": self._resolve,
            "result_of": lambda path: self._result_of(self._index.file(Path(to_text(path)))),
        }
        self._making: set[str] = set()
        runtime.run_shipped("source/checkout.lua", runtime.functions(python))
        # A file of layers relies on what the repository's scripts required before it.
        for rock in ("nngraph", "cudnn", *sorted(self._rocks & packages.ADD_ONS.keys())):
            runtime.require(rock)
        for name in _PENLIGHT:
            if any(not statement.is_setting for statement in self._constants(name)):
                runtime.globals[name] = None
        runtime.call(self._host.watch_globals)

    def __getitem__(self, name: str) -> Any:
        """The class `name`, such as `"nn.LanguageModel"`, or else the global function or value at that path."""
        self._apply_patches()
        find = "local value = _G for key in (...):gmatch('[^.]+') do value = value and value[key] end return value"
        if (table := self._runtime.call(self._runtime.globals.torch["getmetatable"], from_text(name))) is not None:
            return self._runtime.classes.python_class(table)
        if (value := self._runtime.execute(find, from_text(name))) is None:
            raise KeyError(f"the Lua source does not define {name}")
        return self._runtime.values.to_python(value)

    def __setitem__(self, name: str, value: Any) -> None:
        """Set a Lua global, such as the options that a training script would have parsed."""
        self._runtime.globals[from_text(name)] = self._runtime.values.to_lua(value)

    # Loading

    def class_for(self, value: TorchObject) -> type | None:
        """The class that the source has for a saved object, if any."""
        name, fields = value._py_origin.typename, vars(value)
        key = (name, frozenset(fields))
        if key not in self._chosen:
            candidates = [found for found in self._definitions(name) if not _is_rather_ours(found, fields)]
            table = self._class_table(self._index.only(name, candidates, fields)) if candidates else None
            self._chosen[key] = None if table is None else self._runtime.classes.python_class(table)
        return self._chosen[key]

    def loaded(self, objects: Sequence[LuaObject]) -> None:
        """Take in the objects of a file, and apply the source's patches of their classes."""
        classes = set(map(type, objects))
        for name, statements in self._apply_patches().items():
            owner, _, method = name.rpartition(".")
            bases = (base for cls in classes for base in cls.__mro__ if vars(base).get("_typename") == owner)
            if any(hasattr(base, method) for base in bases) and method not in ("reset", "clearState"):
                statement = self._index.only(name, statements)
                if statement in self._failures:
                    raise LuaError(f"cannot replace {name}: {printable(self._failures[statement], 1000)}")
                self._warn_unless_opened(statement, f"{name} is replaced by")
        self._runtime.classes.loaded(objects)

    def _apply_patches(self) -> dict[str, list[Statement]]:
        """Run the statements that set a member of one of our classes, and give them by member."""
        if self._patches is None:
            self._patches = {}
            for name, statements in list(self._index.setters.items()):
                owner = name.rpartition(".")[0]
                statements = [found for found in statements if not self._index.is_test(found)]
                if statements and registry.classes_named(owner) and not self._definitions(owner):
                    self._patches[name] = statements
                    self._try(self._index.narrowed(statements)[0])
        return self._patches

    def _warn_unless_opened(self, statement: Statement, what: str) -> None:
        if statement.file not in self._index.opened:
            advice = "Add that file to `lua` to confirm it, or name only the files that the model needs."
            warnings.warn(f"{printable(f'{what} {statement}', 1000)}. {advice}", AssumptionWarning, stacklevel=2)

    # What Lua asks for

    def _definitions(self, name: str) -> list[Statement]:
        # Without a parent, torch.class opens an existing class.
        is_ours = bool(registry.classes_named(name))
        return [found for found in self._index.classes.get(name, ()) if found.parent_name or not is_ours]

    def _constants(self, name: str) -> list[Statement]:
        return [found for found in self._index.setters.get(name, ()) if found.is_constant]

    def _define_class(self, name: str) -> None:
        candidates = self._definitions(name)
        if candidates and name not in self._making:
            self._class_table(self._index.only(name, candidates))
        else:
            packages.publish_named(self._runtime, name)

    def _define(self, name: str) -> None:
        """Give a value to the global, or member of one, at the path `name`."""
        candidates = [found for found in self._constants(name) if found not in self._results]
        if self._definitions(name) or registry.classes_named(name):
            self._define_class(name)
        elif candidates and not self._is_namespace(name, candidates):
            statement = self._index.only(name, candidates)
            if statement.is_setting:
                self._warn_unless_opened(statement, f"the global {name} is taken from")
            self._run(statement)
        elif any(known.startswith(f"{name}.") for known in self._index.classes):
            self._runtime.execute(f"{name} = {{}}")
        elif name in self._rocks and "." not in name:
            self._runtime.require(name)

    def _is_namespace(self, name: str, candidates: list[Statement]) -> bool:
        """Whether `name` holds classes, and several files make sure in their own ways that it exists."""
        return len(candidates) > 1 and any(known.startswith(f"{name}.") for known in self._index.classes)

    def _resolve(self, name: str, asking: str | None) -> str | None:
        path = Path(to_text(asking or ""))
        found = self._index.resolve(to_text(name), path) if path in self._index.files else None
        return from_text(str(found.path)) if found else None

    def _result_of(self, file: SourceFile) -> Any:
        self._index.open(file)
        if file.module_calls:
            self._run(*(statement for statement in file.statements if statement.sets and statement.is_constant))
            return self._runtime.globals.package.loaded[file.path.stem]
        return file.result and self._run(file.result)

    # Running statements

    def _class_table(self, definition: Statement) -> Any:
        self._index.open(definition.file)
        self._try(definition)
        # Without all of its methods, the class must not be used, now or later.
        if failure := self._results.get(definition) or self._failures.get(definition):
            raise LuaError(f"cannot define {definition.class_name}: {printable(failure, 1000)}")
        self._runtime.call(self._host.publish, self._tables[definition])
        return self._tables[definition]

    def _try(self, statement: Statement) -> None:
        try:
            self._run(statement)
        except LuaError as error:
            self._failures.setdefault(statement, str(error))

    def _run(self, *wanted: Statement) -> Any:
        """Run `wanted` and what it needs, in the order of their file, and give the result of the first."""
        needed, pending = set(), list(wanted)
        while pending:
            if (statement := pending.pop()) not in needed and statement not in self._results:
                needed.add(statement)
                pending += statement.needs
        ordered = sorted(needed, key=lambda statement: statement.number)
        with self._runtime.guarded():
            for statement in ordered:
                if statement not in self._results:
                    self._execute(statement)
            for definition in (statement for statement in ordered if statement in self._tables):
                self._extend(definition)
        return self._results[wanted[0]] if wanted else None

    def _execute(self, statement: Statement) -> None:
        function, name = self._functions_of(statement.file)[statement.number], statement.class_name
        refusal = f"{statement} reads a script's command line" if statement.reads_options else None
        self._results[statement] = None
        is_definition = name is not None and statement in self._definitions(name)
        if is_definition:
            self._making.add(str(name))
            self._host.metatables[name] = None
        try:
            result = self._runtime.call(self._host.run_statement, function, statement.file.path.stem, refusal)
        finally:
            self._making.discard(str(name))
        self._results[statement] = result
        if is_definition and not result:
            self._tables[statement] = self._host.metatables[name]

    def _extend(self, definition: Statement) -> None:
        """Add the methods that other files give a class."""
        for name, statements in list(self._index.setters.items()):
            if name.rpartition(".")[0] == definition.class_name:
                others = [found for found in statements if not self._index.is_test(found) and found.is_constant]
                self._run(*self._index.narrowed(others)[:1])

    def _functions_of(self, file: SourceFile) -> Any:
        if file not in self._compiled:
            name = from_text(f"@{file.path}")
            if file.is_damaged:
                self._runtime.call(self._host.compile, file.source, name)
                raise LuaError(f"{file.path} has syntax that the search for classes cannot follow")
            chunk = self._runtime.call(self._host.compile, file.chunk, name)
            self._compiled[file] = self._runtime.call(self._host.load_statements, chunk)
        return self._compiled[file]


def _is_rather_ours(definition: Statement, fields: dict[str, Any]) -> bool:
    """Whether a saved object has none of the fields that this class always saves, and fits our class of its name."""
    ours, expected = registry.class_for(str(definition.class_name), fields), initial_fields(definition)
    return ours is not None and namesakes.fits(ours, fields) and bool(expected) and expected.isdisjoint(fields)
