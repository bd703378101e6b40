"""Splits a Lua file into statements that can run one at a time, and says what each defines and needs."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from .. import dialect
from . import syntax
from .syntax import arguments, callee, literal, parts, sides, text

# Calls that fill in the table that is their first argument.
_FILLING = ("setmetatable", "rawset", "table.insert", "table.sort")
_HARMLESS = (*_FILLING, "require", "assert", "print")
_LOADING = ("require", "dofile", "include", "paths.dofile", "torch.include")
_CONSTANT_CALL = re.compile(r"(math|string)\.\w+|torch\.(?!load|save)\w+|setmetatable|^$")
_REQUIRED = re.compile(r"""\b(?:require|dofile|include)\b[\s(,]*(?:['"]\w+['"]\s*,\s*)?['"]([^'"\n]+)['"]""")
_COMMENT = re.compile(r"--\[(=*)\[.*?\]\1\]|--[^\n]*", re.DOTALL)


@dataclass(eq=False)
class Variable:
    """A local of a file, and the statements that set it or its fields."""

    changes: list[Statement] = field(default_factory=list)
    # The global path that it stands for, as `nn.Linear` after `local Linear = nn.Linear`.
    alias: str | None = None


@dataclass(eq=False)
class Statement:
    """One statement of a file.

    Attributes:
        scope: The locals that it can see.
        sets: The global paths that it assigns, such as `onmt.utils` or `nn.Linear.updateOutput`.
        class_name: The class that it makes, if any.
        parent_name: That class's parent.
    """

    file: SourceFile
    number: int
    node: Node
    scope: dict[str, Variable]
    sets: list[str] = field(default_factory=list)
    class_name: str | None = None
    parent_name: str | None = None
    members: list[Statement] = field(default_factory=list)
    declares: list[Variable] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.file.path}:{self.node.start_point[0] + 1}"

    @cached_property
    def _names(self) -> set[str]:
        return syntax.free_names(self.node)

    @property
    def needs(self) -> list[Statement]:
        """The statements of its file that have to run with it."""
        variables = [self.scope[name] for name in self._names if name in self.scope]
        changes = [change for variable in variables for change in variable.changes]
        own = [change for variable in self.declares[:1] for change in variable.changes] if self.class_name else []
        return [*changes, *own, *self.members, *self.file.module_calls]

    @cached_property
    def _calls(self) -> list[str]:
        return [callee(node) for node in syntax.executed(self.node) if node.type == "function_call"]

    @property
    def reads_options(self) -> bool:
        """Whether its value depends on a command line, which we do not have."""
        names = {text(node) for node in syntax.executed(self.node) if node.type == "identifier"}
        return ("arg" in names and "arg" not in self.scope) or any(
            call.endswith(("lapp", ".parse")) for call in self._calls
        )

    @property
    def is_constant(self) -> bool:
        """Whether it only names things: it calls nothing that could be the job of a script."""
        is_block = not sides(self.node)[0]
        known = (_CONSTANT_CALL.fullmatch(call) or (call in _LOADING and not is_block) for call in self._calls)
        return all(known) and not self.reads_options

    @property
    def is_setting(self) -> bool:
        """Whether it assigns data, which a script might change before it runs a model."""
        values = sides(self.node)[1]
        return any(
            v.type in ("number", "string", "true") or (v.type == "table_constructor" and parts(v)) for v in values
        )

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Its code and that of its class's methods, without layout and comments."""
        methods = sorted({*self.members, *(s for v in self.declares[:1] for s in v.changes)}, key=lambda s: s.number)
        return tuple(
            word for s in (methods if self.class_name and methods else [self]) for word in syntax.tokens(s.node)
        )


class SourceFile:
    """A parsed file.

    Attributes:
        chunk: Lua that takes a table, and puts into it a function for each statement. The functions share the
            file's locals and keep their line numbers. An assignment has two: one gives the values, one sets them.
        required: The names that the file gives to `require` and its kin.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        data = path.read_bytes()
        if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            data = data.decode("utf-16", "replace").encode()
        source = data.removeprefix(BOM_UTF8).decode("latin-1")
        self.source = re.sub(r"\A#[^\n]*", "", re.sub(r"\r\n?", "\n", source))
        self.required: list[str] = _REQUIRED.findall(_COMMENT.sub("", self.source))
        root = syntax.parse(self.source)
        root = syntax.parse(dialect.translate(self.source)) if root.has_error else root
        self.is_damaged = root.has_error
        self.statements: list[Statement] = []
        self.module_calls: list[Statement] = []
        self.result: Statement | None = None
        self._classes: dict[str, Statement] = {}
        self._pieces, self._row = ["local __statements, __unknown, __all = ..."], 0
        self._block(root, {})
        self.chunk = " ".join(self._pieces)

    def _emit(self, code: str, at: Node | None = None) -> None:
        padding = "\n" * (at.start_point[0] - self._row) if at else ""
        self._pieces.append(padding + code)
        self._row += self._pieces[-1].count("\n")

    def _block(self, block: Node, outer: dict[str, Variable]) -> None:
        scope = dict(outer)
        for node in parts(block):
            is_wrapper = node.type == "do_statement" or any(map(_makes_class, syntax.outermost_blocks(node)))
            if is_wrapper:
                self._unwrap(node, scope)
            elif not node.has_error and (_may_define(node, block.parent is None) or self._given_classes(node, scope)):
                self._statement(node, scope)

    def _given_classes(self, node: Node, scope: dict[str, Variable]) -> list[Node]:
        """The file's classes that a call is given, so that it can add methods to them."""
        given = arguments(node) if node.type == "function_call" else []
        return [name for name in given if text(name) in scope and scope[text(name)].alias in self._classes]

    def _unwrap(self, node: Node, scope: dict[str, Variable]) -> None:
        """Take the statements out of a block, condition or function that has a class inside."""
        for block in syntax.outermost_blocks(node):
            names = syntax.bound_for(block)
            self._emit("do" + "".join(f" local {name} = __unknown('{name}')" for name in names))
            self._block(block, scope | {name: Variable() for name in names})
            self._emit("end")

    def _statement(self, node: Node, scope: dict[str, Variable]) -> None:
        targets, values = sides(node)
        declared = {text(target): Variable() for target in targets} if syntax.is_local(node) else {}
        if node.type == "function_declaration":
            scope |= declared
        statement = Statement(self, len(self.statements) + 1, node, dict(scope))
        self.statements.append(statement)
        aliases = self._aliases(statement, values or [node])
        scope |= declared
        for target in _changed(node) or self._given_classes(node, scope):
            self._note_change(statement, syntax.path_of(target), scope)
        for target, alias in zip(targets, aliases, strict=False):
            if statement.class_name and target.type == "identifier" and text(target) not in scope:
                # Files reuse global names for their classes, so such a name counts as this file's own.
                scope[text(target)] = Variable([statement])
            if variable := scope.get(text(target)):
                variable.alias = alias
                statement.declares.append(variable)
        if node.type == "return_statement":
            self.result = statement
        elif callee(node) == "module":
            self.module_calls.append(statement)
        self._emit_statement(statement, list(declared))

    def _aliases(self, statement: Statement, values: list[Node]) -> list[str | None]:
        """The global path of each value. A class is noted here."""
        aliases: list[str | None] = []
        for value in values:
            function = _global_path(callee(value).split("."), statement.scope)
            names = [literal(argument) for argument in arguments(value)] if function else []
            if function == "torch.class" and names[:1] != [None]:
                statement.class_name, statement.parent_name = [*names, None, None][:2]
                self._classes[str(statement.class_name)] = statement
                return [*aliases, statement.class_name, statement.parent_name]
            is_lookup = function in ("require", "torch.getmetatable") and names
            aliases.append(names[0] if is_lookup else _global_path(syntax.path_of(value), statement.scope))
        return aliases

    def _note_change(self, statement: Statement, path: list[str], scope: dict[str, Variable]) -> None:
        if path and path[0] in scope:
            scope[path[0]].changes.append(statement)
        is_local = len(path) == 1 and path[0] in scope
        if not is_local and (name := _global_path(path, scope)):
            statement.sets.append(name)
            if owner := self._classes.get(name.rpartition(".")[0]):
                owner.members.append(statement)

    def _emit_statement(self, statement: Statement, declared: list[str]) -> None:
        node, slot = statement.node, f"__statements[{statement.number}]"
        targets, values = sides(node)
        declaration = f"local {', '.join(declared)}" if declared else ""
        if node.type == "function_declaration":
            self._emit(f"{declaration} {slot} = {{function() {text(node).removeprefix('local')} end}}", node)
        elif targets or statement is self.result:
            # As a tail call, `require` could not tell which file is asking.
            self._emit(f"{slot} = {{function(...) return __all(", node)
            for position, value in enumerate(values if targets else parts(next(iter(parts(node)), None))):
                self._emit("," * bool(position) + text(value), value)
            names = ", ".join(text(target).replace("\n", " ") for target in targets)
            self._emit(f") end}} {declaration} {slot}[2] = function(...) {names} = ... end" if targets else ") end}")
        elif statement in self.module_calls:
            self._emit(f"{slot} = {{function(...) _ENV = (function(...) {text(node)} return _ENV end)(...) end}}", node)
        else:
            self._emit(f"{slot} = {{function(...) {text(node)} end}}", node)


def _global_path(path: list[str], scope: dict[str, Variable]) -> str | None:
    if not path or not path[0]:
        return None
    root = scope[path[0]].alias if path[0] in scope else path[0]
    return root and ".".join([root, *path[1:]]).removeprefix("_G.")


def _makes_class(block: Node) -> bool:
    return re.search(r"""torch\.class[\s(]*['"][\w.]+['"]\s*[,)]""", _COMMENT.sub("", text(block))) is not None


def _may_define(node: Node, is_outermost: bool) -> bool:
    """False for a call or a block that does a script's work."""
    if node.type == "return_statement":
        return is_outermost
    if node.type == "function_call":
        return callee(node) in (*_FILLING, "torch.class", "module")
    if sides(node)[0]:
        return True
    inside = list(syntax.executed(node))
    kinds = {inner.type for inner in inside}
    if "goto_statement" in kinds or ("break_statement" in kinds and not is_outermost):
        return False
    if any(inner.type == "function_declaration" and not syntax.is_local(inner) for inner in inside):
        return True
    statements = (part for inner in inside if inner.type == "block" for part in parts(inner))
    return bool(_changed(node)) and all(
        callee(call) in _HARMLESS for call in statements if call.type == "function_call"
    )


def _changed(node: Node) -> list[Node]:
    """What `node` assigns to or fills in, apart from the locals of blocks inside it."""
    if sides(node)[0]:
        return sides(node)[0]
    inside = list(syntax.executed(node))
    own = {text(name) for inner in inside if syntax.is_local(inner) for name in sides(inner)[0]}
    targets = [target for inner in inside for target in sides(inner)[0]]
    targets += [argument for inner in inside if callee(inner) in _FILLING for argument in arguments(inner)[:1]]
    return [target for target in targets if own.isdisjoint(syntax.path_of(target)[:1])]
