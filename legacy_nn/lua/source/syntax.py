"""Questions about a Lua syntax tree."""

from __future__ import annotations

from collections.abc import Iterator

import tree_sitter_lua
from tree_sitter import Language, Node, Parser

_LUA = Language(tree_sitter_lua.language())
_FUNCTIONS = ("function_definition", "function_declaration")
_INDEXING = ("dot_index_expression", "method_index_expression", "bracket_index_expression")


def parse(source: str) -> Node:
    return Parser(_LUA).parse(source.encode()).root_node


def text(node: Node) -> str:
    return (node.text or b"").decode()


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def child(node: Node, field: str) -> Node:
    found = node.child_by_field_name(field)
    assert found is not None
    return found


def is_local(node: Node) -> bool:
    return node.child_count > 0 and node.children[0].type == "local"


def literal(node: Node) -> str | None:
    """The content of a string."""
    return "".join(map(text, parts(node))) if node.type == "string" else None


def path_of(node: Node) -> list[str]:
    """The names in `a.b["c"]:d`, with `?` for a computed key. It is empty for any other expression."""
    if node.type not in _INDEXING:
        return [text(node)] if node.type == "identifier" else []
    table, key = parts(node)
    name = (literal(key) or "?") if node.type == "bracket_index_expression" else text(key)
    return (start := path_of(table)) and [*start, name]


def callee(node: Node) -> str:
    """The dotted name that a call calls. It is empty for any other expression."""
    return ".".join(path_of(child(node, "name"))) if node.type == "function_call" else ""


def arguments(call: Node) -> list[Node]:
    return parts(child(call, "arguments"))


def sides(statement: Node) -> tuple[list[Node], list[Node]]:
    """What an assignment or declaration sets, and the values."""
    if statement.type == "function_declaration":
        return [child(statement, "name")], [statement]
    if statement.type == "variable_declaration":
        inner = parts(statement)[0]
        return sides(inner) if inner.type == "assignment_statement" else (parts(inner), [])
    if statement.type == "assignment_statement":
        targets, values = parts(statement)
        return parts(targets), parts(values)
    return [], []


def executed(node: Node) -> Iterator[Node]:
    """`node` and all inside it, apart from the bodies of functions."""
    yield node
    for inner in () if node.type in _FUNCTIONS else parts(node):
        yield from executed(inner)


def outermost_blocks(node: Node) -> Iterator[Node]:
    for inner in parts(node):
        yield from [inner] if inner.type == "block" else outermost_blocks(inner)


def bound_for(block: Node) -> list[str]:
    """The parameters or loop variables of the statement that `block` is the body of."""
    assert block.parent is not None
    names = parts(block.parent.child_by_field_name("parameters"))
    if clause := block.parent.child_by_field_name("clause"):
        names = parts(parts(clause)[0]) or parts(clause)[:1]
    return [text(name) for name in names if name.type == "identifier"]


def free_names(node: Node, bound: frozenset[str] = frozenset()) -> set[str]:
    """The variables that `node` uses and does not declare."""
    inner = parts(node)
    if node.type == "identifier":
        return {text(node)} - bound
    if node.type == "block":
        found: set[str] = set()
        bound |= {"self", *bound_for(node)}
        for statement in inner:
            declared = set(map(text, sides(statement)[0])) if is_local(statement) else set()
            found |= free_names(statement, bound | declared if statement.type in _FUNCTIONS else bound)
            bound |= declared
        return found
    if node.type in ("dot_index_expression", "method_index_expression"):
        inner = inner[:1]
    elif node.type == "variable_declaration":
        inner = sides(node)[1]
    elif node.type in ("for_numeric_clause", "for_generic_clause") or (node.type == "field" and text(node)[0] != "["):
        inner = inner[1:] or inner
    elif node.type in ("parameters", "goto_statement", "label_statement"):
        inner = []
    return set().union(*(free_names(part, bound) for part in inner))


def tokens(node: Node) -> Iterator[str]:
    """The words of `node`, without layout and comments."""
    if node.type == "string" or not node.child_count:
        yield literal(node) or text(node)
    else:
        for inner in node.children:
            yield from () if inner.type in ("comment", "empty_statement") else tokens(inner)
