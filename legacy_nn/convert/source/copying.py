"""Copies functions and classes into generated source, with all that they refer to."""

from __future__ import annotations

import ast
import builtins
import inspect
import math
import symtable
import sys
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, get_origin

import torch

from ..errors import Unconvertible
from ..plan.names import Namespace

# How modules of torch are spelled, most specific first.
_SPELLINGS = {"torch.nn.functional": "F", "torch.nn": "nn", "torch": "torch"}
_TORCH_HOMES = (torch, torch.nn, torch.nn.functional, torch.linalg, torch.fft, torch.special, torch.autograd)


def is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str | torch.dtype)


def literal(value: Any) -> str:
    """Code for a plain value. Strings are escaped down to ASCII, so they stay strings."""
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{float(value)}")'
    if isinstance(value, str):
        text = ascii(str(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    if not is_plain(value):
        raise Unconvertible(f"a {type(value).__name__} cannot be written as source")
    return repr(value)


def _is_available(module: str | None) -> bool:
    """Whether the reader of generated source has this module."""
    return (module or "").partition(".")[0] in {"torch", *sys.stdlib_module_names} - {"__main__"}


def _home(value: Any) -> tuple[str, str] | None:
    """The module of torch or the standard library from which `value` can be imported, and its name there."""
    defined_in = getattr(value, "__module__", None) or ""
    if not callable(value) or not _is_available(defined_in):
        return None
    for home in (*(_TORCH_HOMES if defined_in.startswith("torch") else ()), sys.modules[defined_in]):
        names = [name for name, member in vars(home).items() if member is value]
        if names:
            return home.__name__, max(names, key=lambda name: name == getattr(value, "__name__", None))
    return None


def _global_names(source: str) -> Iterator[str]:
    tables = [symtable.symtable(source, "<copied>", "exec")]
    for table in tables:
        tables += table.get_children()
        yield from (each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced())


def _renamed(source: str, names: dict[str, str]) -> str:
    """`source` with other spellings of some global names."""
    lines = [line.encode() for line in source.splitlines()]
    nodes = list(ast.walk(ast.parse(source)))
    if any(isinstance(node, ast.arg) and node.arg in names for node in nodes):
        raise Unconvertible(f"its code uses one of {sorted(names)} both for an argument and for a global")
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id in names]
    for node in sorted(uses, key=lambda node: node.col_offset, reverse=True):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + names[node.id].encode() + line[node.end_col_offset :]
    return b"\n".join(lines).decode()


def _scope(definition: Any) -> dict[str, Any]:
    """What the names in a function or a class refer to."""
    if inspect.isclass(definition):
        scope = dict(vars(sys.modules[definition.__module__])) if definition.__module__ in sys.modules else {}
        for member in vars(definition).values():
            function = getattr(member, "__func__", member)
            scope |= _scope(function) if inspect.isfunction(function) else {}
        return scope
    function = inspect.unwrap(definition)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return function.__globals__ | {name: cell.cell_contents for name, cell in cells}  # type: ignore[no-any-return]


class Library:
    """The imports and definitions that generated source needs."""

    def __init__(self, reserved: set[str]) -> None:
        self.names = Namespace({*reserved, *_SPELLINGS.values(), *vars(builtins)})
        # Each comes after those that it uses.
        self.definitions: list[str] = []
        self._modules: dict[str, str] = {}
        self._members: defaultdict[str, set[str]] = defaultdict(set)
        self._known: dict[Hashable, str] = {}

    def spell(self, value: Any) -> str:
        """Code for a function or a class."""
        home = _home(value)
        if home is not None and home[0].startswith("torch"):
            return f"{self.module(home[0])}.{home[1]}"
        return self._bind(value, getattr(value, "__name__", "value"), {})

    def module(self, name: str) -> str:
        if not _is_available(name):
            raise Unconvertible(f"its code needs {name}, but generated source may import only torch")
        if name == "torch.nn":
            self._members["torch"].add("nn")
            return "nn"
        if name.startswith("torch.") and name not in _SPELLINGS:
            return self.module("torch") + name.removeprefix("torch")
        if name not in self._modules:
            self._modules[name] = _SPELLINGS.get(name) or self.names.claim(name.replace(".", "_"))
        return self._modules[name]

    def member(self, module: str, name: str) -> str:
        if (module, name) not in self._known:
            spelling = self._known[module, name] = self.names.claim(name)
            self._members[module].add(name if spelling == name else f"{name} as {spelling}")
        return self._known[module, name]

    def _bind(self, value: Any, name: str, scope: dict[str, Any]) -> str:
        """Make `value`, which `scope` calls `name`, available, and give its spelling."""
        if inspect.ismodule(value):
            return self.module(value.__name__)
        home = _home(value)
        if home is not None:
            return self.member(*home)
        is_definition = inspect.isfunction(value) or (inspect.isclass(value) and get_origin(value) is None)
        key = id(value) if is_definition else (name, id(value))
        if key not in self._known:
            if is_definition:
                self._define(value)
            else:
                spelling = self._known[key] = self.names.claim(name)
                self.definitions.append(f"{spelling} = {self._constant(value, name, scope)}")
        return self._known[key]

    def _define(self, value: Any) -> None:
        name = value.__name__
        if not name.isidentifier():
            raise Unconvertible("its code uses a lambda, whose source cannot be copied: write it with def")
        try:
            source = textwrap.dedent(vars(value).get("source_code") or inspect.getsource(value)).rstrip()
        except (OSError, TypeError) as error:
            raise Unconvertible(f"the source of {name} cannot be found: define it in a file") from error
        spelling = self._known[id(value)] = self.names.claim(name)
        try:
            source = self._linked(source, _scope(value))
        except Unconvertible:
            del self._known[id(value)]
            raise
        word = "class" if inspect.isclass(value) else "def"
        self.definitions.append(source.replace(f"{word} {name}", f"{word} {spelling}", 1))

    def _constant(self, value: Any, name: str, scope: dict[str, Any]) -> str:
        if is_plain(value):
            if isinstance(value, torch.dtype):
                self.module("torch")
            return literal(value)
        if type(value).__module__ in ("types", "typing", "collections.abc") and scope.get("__name__") in sys.modules:
            # An alias of a type has no literal, so its assignment is copied.
            for node in ast.parse(inspect.getsource(sys.modules[scope["__name__"]])).body:
                if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
                    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                    if ast.unparse(target) == name:
                        return self._linked(ast.unparse(node.value), scope)
        raise Unconvertible(f"its code uses {name}, a {type(value).__name__} that cannot be written as source")

    def _linked(self, source: str, scope: dict[str, Any]) -> str:
        for node in ast.walk(ast.parse(source)):
            imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for module in ["." * node.level + (node.module or "")] if isinstance(node, ast.ImportFrom) else imported:
                if not _is_available(module):
                    self.module(module)
        used = [name for name in dict.fromkeys(_global_names(source)) if name in scope]
        spellings = {name: self._bind(scope[name], name, scope) for name in used}
        return _renamed(source, {name: spelling for name, spelling in spellings.items() if spelling != name})

    def imports(self) -> str:
        lines = [
            (name, f"import {name}" + f" as {spelling}" * (spelling != name))
            for name, spelling in sorted(self._modules.items())
        ]
        lines += [(name, f"from {name} import {', '.join(sorted(own))}") for name, own in sorted(self._members.items())]
        standard = [line for name, line in lines if name.partition(".")[0] in sys.stdlib_module_names]
        return "\n".join([*standard, "", *(line for _, line in lines if line not in standard)])
