"""Writes the class of a recorded layer, and makes it."""

from __future__ import annotations

import ast
import copyreg
import keyword
import linecache
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ..plan.names import Namespace, identifier
from ..runtime.recorded import Taped, check_shape, custom_backward, has_shape, round_half_away
from ..runtime.tracing import fx_leaf
from ..source.copying import literal
from ..source.expressions import INDENT, WIDTH
from .cases import Case

_SCOPE: dict[str, Any] = {"torch": torch, "F": F, "nn": nn}
_SCOPE |= {
    helper.__name__: helper for helper in (Taped, check_shape, custom_backward, has_shape, round_half_away, fx_leaf)
}
# What a mode has if it cannot be converted.
Modes = dict[bool, list[Case] | str]


def class_for(typename: str, buffers: dict[str, bool], modes: Modes) -> type[nn.Module]:
    """The module that runs the cases of its mode. It takes its parts by name, and `buffers` says which are buffers."""
    word = identifier(typename.rpartition(".")[2])
    name = word[0].upper() + word[1:]
    name += "Layer" * (name in _SCOPE or keyword.iskeyword(name))
    sections = [[f'"""The Lua layer {word}."""'], _constructor(buffers), *_methods(modes)]
    body = "\n\n".join("\n".join(INDENT + line if line else "" for line in lines) for lines in sections if lines)
    return _made(name, f"class {name}(nn.Module):\n{body}\n")


@cache
def _made(name: str, source: str) -> type[nn.Module]:
    file = f"<recorded {name} {hash(source):x}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    # The scope has no `__name__`, which torch.compile would try to import.
    scope = dict(_SCOPE)
    exec(compile(source, file, "exec"), scope)
    cls = scope[name]
    cls.__module__, cls.source_code = "recorded", source
    # No file has the class, so a pickle carries its source.
    copyreg.pickle(cls, lambda module: (restore_recorded, (name, source), module.__getstate__()))
    return cls  # type: ignore[no-any-return]


def restore_recorded(name: str, source: str) -> nn.Module:
    """An instance without fields of the class `name`, which `source` defines. Pickles name this function."""
    cls = _made(name, source)
    return cls.__new__(cls)


def _indented(lines: list[str] | tuple[str, ...]) -> list[str]:
    return [INDENT + line if line else "" for line in lines]


def _constructor(buffers: dict[str, bool]) -> list[str]:
    header = [f"def __init__({', '.join(['self', *buffers])}):"]
    if len(header[0]) > WIDTH - len(INDENT):
        header = ["def __init__(", *_indented([f"{name}," for name in ["self", *buffers]]), "):"]
    lines = [f"self.{name} = {f'nn.Buffer({name})' if is_buffer else name}" for name, is_buffer in buffers.items()]
    return [*header, *_indented(["super().__init__()", *lines])] if buffers else []


def _wrapped(line: str) -> list[str]:
    """A long statement that is one call, with that call's arguments on lines of their own."""
    statement = line.lstrip(" ")
    if len(line) + 2 * len(INDENT) <= WIDTH or statement.endswith(":"):
        return [line]
    call = getattr(ast.parse(statement).body[0], "value", None)
    call = call.value if isinstance(call, ast.Subscript) else call
    if not isinstance(call, ast.Call) or not call.args:
        return [line]
    margin = line.removesuffix(statement)
    parts: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    opening, closing = call.func.end_col_offset + 1, call.end_col_offset - 1  # type: ignore[operator]
    arguments = [f"{margin}{INDENT}{statement[part.col_offset : part.end_col_offset]}," for part in parts]
    return [margin + statement[:opening], *arguments, margin + statement[closing:]]


def _method(name: str, case: Case, first: list[str]) -> list[str]:
    lines = list(first)
    for line in case.body:
        is_set_off = case.has_backward and line.startswith(("def ", "return ")) and bool(lines)
        lines += ["", line] if is_set_off else [line]
    lines = [part for line in lines for part in _wrapped(line)]
    return [*["@custom_backward"] * case.has_backward, f"def {name}(self, x):", *_indented(lines)]


def _check(cases: list[Case]) -> str:
    return f"check_shape(x, {', '.join(dict.fromkeys(literal(case.pattern) for case in cases if case.body))})"


def _methods(modes: Modes) -> Iterator[list[str]]:
    known = {training: cases for training, cases in modes.items() if isinstance(cases, list)}
    bodies = {training: [case.body for case in cases] for training, cases in known.items()}
    cases = [case for each in known.values() for case in each]
    checks = {_check(each) for each in known.values()}
    if len({case.body for case in cases}) == 1 and len(known) == len(modes) and len(checks) == 1:
        yield ["@fx_leaf", *_method("forward", cases[0], [_check(cases)])]
        return
    methods: dict[tuple[str, ...], tuple[str, Case]] = {}
    names = Namespace()
    for training, each in known.items():
        for case in (case for case in reversed(each) if case.body and case.body not in methods):
            is_general = all(case.body in others for others in bodies.values())
            stem = "compute" if is_general else "compute_training" if training else "compute_evaluation"
            methods[case.body] = names.claim(stem), case
    branches = [_dispatch(modes[training], methods, training) for training in sorted(modes, reverse=True)]
    common = branches[0][:1] if branches[0][0] == branches[-1][0] and branches[0][0] in checks else []
    if branches[0] == branches[-1]:
        lines = branches[0]
    else:
        lines = [*common, "if self.training:", *_indented(branches[0][len(common) :]), *branches[1][len(common) :]]
    yield ["@fx_leaf", "def forward(self, x):", *_indented(lines)]
    yield from (_method(name, case, []) for name, case in methods.values())


def _dispatch(cases: list[Case] | str, methods: dict[tuple[str, ...], tuple[str, Case]], training: bool) -> list[str]:
    if isinstance(cases, str):
        return [_rejection(f"{'training' if training else 'evaluation'} mode", cases)]
    lines = [_check(cases)]
    for position, case in enumerate(cases):
        action = f"return self.{methods[case.body][0]}(x)" if case.body else _rejection("this size", case.reason)
        if all(later.body == case.body for later in cases[position:]):
            return [*lines, action]
        lines += [f"if has_shape(x, {literal(case.pattern)}):", INDENT + action]
    return lines


def _rejection(what: str, reason: str) -> str:
    return f"raise NotImplementedError({literal(f'{what} could not be converted: {reason}')})"
