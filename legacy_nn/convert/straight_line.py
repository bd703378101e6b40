"""Writes a graph's `forward` as straight-line code."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from .expressions import INDENT, Atom, Call, render
from .names import Namespace


class Wiring(NamedTuple):
    """What a graph's `forward` is written from."""

    # As Graph takes them.
    steps: tuple[Any, ...]
    lengths: tuple[tuple[int, int], ...]
    # The code before and after the input, for layers that need no module.
    inline: tuple[tuple[str, tuple[str, str]], ...]
    # The layers that have their names from the file.
    named: frozenset[str]
    # The layers whose result is their input, changed in place, for later lines to read.
    overwriting: frozenset[str]


class _Line(NamedTuple):
    """`targets = before(sources)after`. A line that unpacks has a target for each entry, or None."""

    targets: list[int | None]
    sources: list[int]
    before: str = ""
    after: str = ""
    unpacks: bool = False


def _lines(wiring: Wiring) -> tuple[list[_Line], int, dict[int, str]]:
    """The statements, the slot of the result, and the names that slots would like."""
    lengths, inline = dict(wiring.lengths), dict(wiring.inline)
    lines: list[_Line] = []
    same: dict[int, int] = {}
    wishes: dict[int, str] = {}
    unpacked: defaultdict[int, list[int | None]] = defaultdict(list)
    for slot, (layer, slots, entry) in enumerate(wiring.steps, 1):
        sources = [same.get(source, source) for source in slots]
        code = ("", "") if layer is None else inline.get(layer, (f"self.{layer}(", ")"))
        if entry is not None:
            # One statement unpacks all entries, and so checks their number.
            targets = unpacked[slots[0]]
            if not targets:
                targets += [None] * lengths[slots[0]]
                lines.append(_Line(targets, sources, unpacks=True))
            same[slot] = targets[entry] = targets[entry] or slot
        elif len(sources) == 1 and code == ("", ""):
            same[slot] = sources[0]
        elif len(sources) == 1 and layer in wiring.overwriting:
            same[slot] = sources[0]
            lines.append(_Line([sources[0]], sources, *code))
        else:
            lines.append(_Line([slot], sources, *code))
        if layer in wiring.named:
            wishes.setdefault(same.get(slot, slot), layer)
    return lines, same.get(len(wiring.steps), len(wiring.steps)), wishes


class _Variables:
    """Reuses the name of a value that is spent, which frees its memory as hand-written code would."""

    def __init__(self, uses: Counter[int], wishes: dict[int, str], taken: set[str]) -> None:
        self._uses, self._wishes, self._names = uses, wishes, Namespace(taken)
        self._of = {0: "x"}
        self._ranks = {"x": 0}
        self._free: list[tuple[int, str]] = []

    def read(self, slot: int) -> str:
        name = self._of[slot]
        self._uses[slot] -= 1
        if not self._uses[slot] and name in self._ranks:
            heapq.heappush(self._free, (self._ranks[name], name))
        return name

    def write(self, slot: int | None, unpacks: bool) -> str:
        if slot is None:
            return "_"
        if slot in self._of:
            return self._of[slot]
        if slot in self._wishes and (unpacks or self._uses[slot] > 1):
            name = self._names.claim(self._wishes[slot])
        elif self._free:
            name = heapq.heappop(self._free)[1]
        else:
            name = self._names.numbered("x")
            self._ranks[name] = len(self._ranks)
        self._of[slot] = name
        return name


def forward_lines(wiring: Wiring, taken: set[str]) -> list[str]:
    lines, result, wishes = _lines(wiring)
    if not lines or lines[-1].unpacks or lines[-1].targets != [result]:
        lines.append(_Line([None], [result]))
    variables = _Variables(Counter(source for line in lines for source in line.sources), wishes, taken)
    code = [f"{INDENT}def forward(self, x):"]
    for line in lines:
        inputs = [Atom(variables.read(source)) for source in line.sources]
        value = inputs[0] if len(inputs) == 1 else Call("[", [("", atom) for atom in inputs], "]")
        if line is lines[-1]:
            start = "return "
        else:
            names = [variables.write(target, line.unpacks) for target in line.targets]
            start = f"{', '.join(names)}{',' * (line.unpacks and len(names) == 1)} = "
        code += render(value, 2, start + line.before, line.after)
    return code
