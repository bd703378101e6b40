"""Expressions of generated source: their layout, and the functions that stand for repeated ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..plan.names import Namespace

WIDTH = 120
INDENT = "    "
# A block is worth a function from this many calls up, and stops being readable with more parameters than this.
_FEWEST_CALLS = 5
_MOST_PARAMETERS = 9


@dataclass(eq=False)
class Atom:
    text: str
    # What a parameter that stands for it would be called.
    role: str = "value"
    # Whether it is a number or the like, which may differ between the uses of one function.
    varies: bool = False
    # Whether it names a local variable, which a function has to be given.
    local: bool = False


@dataclass(eq=False)
class Call:
    """`opening`, then arguments with an optional label such as `bias=`, then `closing`."""

    opening: str
    arguments: list[tuple[str, Atom | Call]]
    closing: str = ")"
    # What a function that makes this module would be called. Only modules that hold others have one.
    kind: str | None = None
    # For a graph, which becomes a class: its wiring. The labels of the arguments are then its layers' names.
    wiring: Any = None
    comment: str = ""

    def walk(self) -> Iterator[Atom | Call]:
        yield self
        for _, argument in self.arguments:
            yield from argument.walk() if isinstance(argument, Call) else [argument]


@dataclass
class Block:
    """A function, or for a graph a class, that makes `body`."""

    name: str
    body: Call
    parameters: list[str] = field(default_factory=list)


def _one_line(node: Atom | Call) -> str:
    if isinstance(node, Atom):
        return node.text
    return node.opening + ", ".join(label + _one_line(value) for label, value in node.arguments) + node.closing


def render(node: Atom | Call, depth: int, before: str = "", after: str = "") -> list[str]:
    """The lines of an expression. A container of several layers has one on each line."""
    margin = INDENT * depth
    if isinstance(node, Atom):
        return [margin + before + node.text + after]
    nested = any(isinstance(each, Call) and each.kind and len(each.arguments) > 1 for each in node.walk())
    if not nested and len(line := margin + before + _one_line(node) + after) <= WIDTH:
        return [line]
    lines = [margin + before + node.opening + f"  # {node.comment}" * bool(node.comment)]
    for label, value, count in _runs(node):
        wrapping = ("*[", f" for _ in range({count})],") if count > 1 else (label, ",")
        lines += render(value, depth + 1, *wrapping)
    return [*lines, margin + node.closing + after]


def _runs(node: Call) -> list[tuple[str, Atom | Call, int]]:
    """The arguments, with each run of three or more equal layers given once."""
    runs: list[list[tuple[str, Atom | Call]]] = []
    previous = None
    for label, value in node.arguments:
        text = _one_line(value) if node.kind and not label and isinstance(value, Call) and not value.kind else None
        if text is None or text != previous:
            runs.append([])
        runs[-1].append((label, value))
        previous = text
    return [each for run in runs for each in ([(*run[0], len(run))] if len(run) > 2 else [(*one, 1) for one in run])]


def extract_blocks(roots: list[Call], names: Namespace) -> list[Block]:
    """Replace graphs, and containers that differ only in their numbers, by calls of the blocks that this gives."""
    shapes: dict[Any, int] = {}
    alike: defaultdict[int, list[Call]] = defaultdict(list)
    sizes: dict[int, int] = {}

    def shape(node: Atom | Call) -> Any:
        if isinstance(node, Atom):
            return None if node.varies or node.local else node.text
        inside = tuple((label, shape(value)) for label, value in node.arguments)
        number = shapes.setdefault((node.opening, node.closing, node.wiring, inside), len(shapes))
        sizes[number] = 1 + sum(sizes.get(each, 0) for _, each in inside)
        if node.kind:
            alike[number].append(node)
        return number

    for root in roots:
        shape(root)
    blocks = []
    dropped: set[Atom | Call] = set()
    for number in sorted(alike, key=lambda number: -sizes[number]):
        uses = [call for call in alike[number] if call not in dropped]
        if not uses or not (uses[0].wiring or (len(uses) > 1 and sizes[number] >= _FEWEST_CALLS)):
            continue
        groups = [uses] if len(_columns(uses)) <= _MOST_PARAMETERS else [[use] for use in uses if use.wiring]
        for group in groups:
            dropped.update(node for use in group[1:] for node in use.walk())
            blocks.append(_extract(group, names))
    return blocks


def _columns(uses: list[Call]) -> dict[tuple[str, ...], list[Atom]]:
    """For each parameter that the uses need: its value in each use, and its places in the first."""
    columns = defaultdict(list)
    for atoms in zip(*([node for node in use.walk() if isinstance(node, Atom)] for use in uses), strict=True):
        values = tuple(atom.text for atom in atoms)
        if len(set(values)) > 1 or any(atom.local for atom in atoms):
            columns[values].append(atoms[0])
    return columns


def _extract(uses: list[Call], names: Namespace) -> Block:
    first = uses[0]
    body = Call(first.opening, first.arguments, first.closing, first.kind, first.wiring)
    block = Block(names.claim(str(first.kind)), body)
    local_names = Namespace(names.taken)
    columns = _columns(uses)
    local_texts = {atom.text for use in uses for atom in use.walk() if isinstance(atom, Atom) and atom.local}
    widths = [atoms for atoms in columns.values() if atoms[0].role == "out_channels"]
    for atoms in columns.values():
        role = "mid_channels" if any(atoms is width for width in widths[:-1]) else atoms[0].role
        block.parameters.append(local_names.claim(role))
        for atom in atoms:
            atom.text, atom.local = block.parameters[-1], True
    for position, use in enumerate(uses):
        use.opening, use.closing, use.kind, use.wiring, use.comment = f"{block.name}(", ")", None, None, ""
        use.arguments = [
            (f"{name}=" * (len(columns) > 1), Atom(values[position], name, True, values[position] in local_texts))
            for name, values in zip(block.parameters, columns, strict=True)
        ]
    return block
