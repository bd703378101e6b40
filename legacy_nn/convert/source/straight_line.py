"""Writes a graph's `forward` as straight-line code."""

from __future__ import annotations

import heapq
from collections import Counter
from typing import Any, NamedTuple

from ..plan.names import Namespace
from .expressions import INDENT, Atom, Call, render

# A call is written inside the one that uses it while both together stay about this short.
_LONGEST_EXPRESSION = 84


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
    """`targets = before(sources)after`. A line that unpacks has a target, or None, for each entry."""

    targets: list[int | None]
    # Slots, or lines that are written in their place.
    sources: list[Any]
    before: str = ""
    after: str = ""
    unpacks: bool = False

    def width(self) -> int:
        inside = sum(source.width() if isinstance(source, _Line) else 6 for source in self.sources)
        return len(self.before) + inside + len(self.after) + 2 * len(self.sources)


def _lines(wiring: Wiring) -> tuple[list[_Line], dict[int, str]]:
    """The statements, of which the last gives the result, and the names that slots would like."""
    lengths, inline = dict(wiring.lengths), dict(wiring.inline)
    lines: list[_Line] = []
    same: dict[int, int] = {}
    wishes: dict[int, str] = {}
    unpacked: dict[int, list[int | None]] = {}
    for slot, (layer, slots, entry) in enumerate(wiring.steps, 1):
        sources = [same.get(source, source) for source in slots]
        code = ("", "") if layer is None else inline.get(layer, (f"self.{layer}(", ")"))
        if entry is not None:
            # One statement unpacks all entries, and so checks their number.
            if slots[0] not in unpacked:
                unpacked[slots[0]] = [None] * lengths[slots[0]]
                lines.append(_Line(unpacked[slots[0]], sources, unpacks=True))
            targets = unpacked[slots[0]]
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
    result = same.get(len(wiring.steps), len(wiring.steps))
    if not lines or lines[-1].unpacks or lines[-1].targets != [result]:
        lines.append(_Line([None], [result]))
    given = next((line.targets for line in lines if line.unpacks and line.sources == [0]), [])
    inputs = {slot: f"input{i}" for i, slot in enumerate(given, 1) if slot is not None}
    outputs = {slot: f"output{i}" for i, slot in enumerate(lines[-1].sources, 1) if not lines[-1].before and slot}
    return lines, outputs | inputs | wishes


def _nested(lines: list[_Line], uses: Counter[int]) -> list[_Line]:
    """Write values that are used once, by the very next line, inside that line. The order of the calls stays."""
    result: list[_Line] = []
    for line in lines:
        for position in reversed(range(len(line.sources))):
            slot, previous = line.sources[position], result[-1] if result else None
            if previous and not previous.unpacks and previous.targets == [slot] and uses[slot] == 1:
                if line.width() + previous.width() > _LONGEST_EXPRESSION:
                    break
                line.sources[position] = result.pop()
        result.append(line)
    return result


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

    def write(self, slot: int | None, is_kept: bool) -> str:
        if slot is None:
            return "_"
        if slot not in self._of:
            if slot in self._wishes and (is_kept or self._uses[slot] > 1):
                self._of[slot] = self._names.claim(self._wishes[slot])
            elif self._free:
                self._of[slot] = heapq.heappop(self._free)[1]
            else:
                self._of[slot] = self._names.numbered("x")
                self._ranks[self._of[slot]] = len(self._ranks)
        return self._of[slot]

    def inputs(self, line: _Line) -> list[str]:
        return [self._inner(each) if isinstance(each, _Line) else self.read(each) for each in line.sources]

    def _inner(self, line: _Line) -> str:
        inputs = self.inputs(line)
        return line.before + (inputs[0] if len(inputs) == 1 else f"[{', '.join(inputs)}]") + line.after


def forward_lines(wiring: Wiring, taken: set[str]) -> list[str]:
    lines, wishes = _lines(wiring)
    uses = Counter(source for line in lines for source in line.sources)
    returned = set(lines[-1].sources)
    variables = _Variables(uses, wishes, taken)
    code = [f"{INDENT}def forward(self, x):"]
    for line in _nested(lines, uses):
        inputs = [Atom(text) for text in variables.inputs(line)]
        value = inputs[0] if len(inputs) == 1 else Call("[", [("", atom) for atom in inputs], "]")
        if line is lines[-1]:
            start = "return "
        else:
            names = [variables.write(target, line.unpacks or target in returned) for target in line.targets]
            start = f"{', '.join(names)}{',' * (line.unpacks and len(names) == 1)} = "
        code += render(value, 2, start + line.before, line.after)
    return code
