"""Writes the values that a run's results need as lines of Python."""

from __future__ import annotations

import keyword
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from ..plan.names import snake_case
from ..source.expressions import INDENT
from .spelling import ATOM, Speller, split_numbers
from .values import VIEWS, Value

_EFFECTS = ("put", "assign", ".copy_", "append", "accumulate", "accumulate_inside", "return", "backward")
# Their results may have sizes that later lines need, or have to be made at their place in the order.
_STANDING_ALONE = (*_EFFECTS, "call", "list", ".requires_grad_")
# Autograd keeps none of their operands.
_FORGETFUL = ("+", "-", "neg", "put", ".clone", ".sum", ".mean", ".repeat", "torch.cat")
_NOUNS = {
    "+": "total",
    "-": "difference",
    "*": "product",
    "@": "product",
    "/": "ratio",
    "**": "power",
    "full": "values",
}
_NOUNS |= {".requires_grad_": "leaf", ".input_gradient": "gradient", "torch.autograd.grad": "gradient", "put": "values"}
_NOUNS |= {
    "reshape": "reshaped",
    "round_half_away": "rounded",
    ".repeat": "repeated",
    "getitem": "part",
    "item": "part",
    ".to": "cast",
    "select": "selected",
}
_MOST_OPERATIONS = 6
FEWEST_ROUNDS = 3
COUNTERS = "ijklmn"
RESERVED = frozenset({"self", "x", "torch", "F", "nn", "grad_output", "gradients", "backward", "len", "range", "float"})


class Line(NamedTuple):
    """A statement with gaps, the numbers for those, and the sizes of the variables that it can use, by their code."""

    text: str
    # Each is a sum: it maps "" to a constant, and the counters of loops to their factors.
    numbers: tuple[dict[str, float], ...]
    sizes: dict[str, int]
    place: str


def needed_by(results: Iterable[Value]) -> list[Value]:
    """`results` and all that they are made from, in the order of the run."""
    found = set(pending := list(results))
    while pending:
        fresh = set(pending.pop().operands()) - found
        found |= fresh
        pending += fresh
    return sorted(found, key=lambda value: value.serial)


class Script:
    """The lines that give `results`. What follows the statement "backward" goes into a function of that name."""

    def __init__(self, results: list[Value], like: Value, taken: Iterable[str]) -> None:
        self._values, self._spell = needed_by(results), Speller(like)
        self._users: defaultdict[Value, list[Value]] = defaultdict(list)
        for value in self._values:
            for operand in value.operands():
                self._users[operand].append(value)
        self._turn = next((value.serial for value in results if value.op == "backward"), float("inf"))
        self._spell.taped = {v.args[0] for v in self._values if v.op in (".input_gradient", "accumulate_inside")}
        self._rounds = Counter(map(_site, self._values))
        self._homes = {_site(v): home.name for v in self._values for home in v.homes[::-1] if home.name}
        self._taken = {*RESERVED, *COUNTERS, *keyword.kwlist, *taken}
        self._alone = self._statements()

    def _is_late(self, value: Value) -> bool:
        return value.serial > self._turn

    # Which values get a line

    def _statements(self) -> set[Value]:
        """Other values are written inside the one that uses them."""
        alone: set[Value] = set()
        inside: dict[Value, list[Value]] = {}
        for value in self._values:
            if value.is_at_hand():
                continue
            nested = sorted((each for each in value.operands() if each in inside), key=lambda each: len(inside[each]))
            inside[value] = [value]
            for operand in nested:
                is_long = len(inside[value]) + len(inside[operand]) > _MOST_OPERATIONS and len(inside[operand]) > 1
                if is_long or self._is_carried(operand, inside[operand], value):
                    alone.add(operand)
                else:
                    inside[value] += inside[operand]
            if self._needs_a_line(value):
                alone.add(value)
                del inside[value]
        return alone | self._overtaken(alone)

    def _needs_a_line(self, value: Value) -> bool:
        users = self._users[value]
        if value.op in _STANDING_ALONE or value.is_random or len(users) != 1:
            return True
        is_base = users[0].op == "put" and users[0].args[0] is value and value.op in ("full", ".clone")
        # A write into a copy takes its value from a line before, so that the copy can keep the old name.
        if users[0].op == "put" and users[0].args[2] is value and value.op != "full":
            return users[0].args[0].op in ("full", "put", ".clone") and not self._may_overwrite(users[0])
        is_for_backward = self._is_late(users[0]) and not self._is_late(value) and value.op not in VIEWS
        return is_base or is_for_backward or (value.op.startswith("F.") and users[0].op in VIEWS)

    def _is_carried(self, operand: Value, inside: list[Value], user: Value) -> bool:
        """Whether `operand` ends a round of a loop. All rounds have to give the same lines."""
        if self._rounds[_site(operand)] < FEWEST_ROUNDS or operand.op in VIEWS or user.op in ("put", "append"):
            return False
        return self._rounds[_site(user)] < FEWEST_ROUNDS or _site(user) in map(_site, inside)

    def _overtaken(self, alone: set[Value]) -> set[Value]:
        """The values that read what is written before the line of their user."""
        writes = defaultdict(list)
        for value in self._values:
            if value.op in ("put", "assign", ".copy_"):
                writes[value.args[0]].append(value.serial)
        found, lines = set(), {}  # type: ignore[var-annotated]
        for value in reversed(self._values):
            if not value.is_at_hand():
                line = value.serial if value in alone else lines[self._users[value][0]]
                serials = (serial for operand in value.operands() for serial in writes.get(operand.viewed(), ()))
                if value.op not in VIEWS and any(value.serial < serial < line for serial in serials):
                    found.add(value)
                lines[value] = value.serial if value in found else line
        return found

    def _variables(self, value: Value) -> Iterator[Value]:
        for operand in value.operands():
            yield from self._named_in(operand)

    def _named_in(self, value: Value) -> Iterable[Value]:
        return [value] if value in self._alone else self._variables(value)

    def _order(self) -> list[Value]:
        """As in the run, except that an entry joins its list as soon as it can."""
        times: dict[Value, tuple[float, int]] = {}
        for value in self._values:
            if value in self._alone:
                time: float = value.serial
                if value.op in ("list", "append"):
                    start = self._turn if self._is_late(value) else -1
                    time = max([start, *(times[variable][0] for variable in self._variables(value))])
                times[value] = time, value.serial
        return sorted(times, key=times.__getitem__)

    def _may_overwrite(self, put: Value) -> bool:
        def is_done_with(value: Value) -> bool:
            return all(
                is_done_with(user) if user.op in VIEWS else user.op in _FORGETFUL and user.serial <= put.serial
                for user in self._users[value]
            )

        base = put.args[0]
        siblings = [user for user in self._users[base] if user.op == "put" and user.args[0] is base]
        is_copy = base.op == ".clone" and not _needs_rows_in_order(put)
        is_own = (is_copy or base.op in ("full", "put")) and self._is_late(base) == self._is_late(put)
        return is_own and set(siblings) == {put} and is_done_with(base)

    # Their text

    def lines(self) -> list[Line]:
        order, names = self._order(), self._spell.names
        last_use = {variable: value for value in order for variable in self._variables(value)}
        busy: dict[str, Value] = {}
        sizes: dict[str, dict[str, int]] = {}
        lines: list[Line] = []
        ending: list[Line] = []
        for value in order:
            if value.op == "backward":
                self._taken |= set(names.values())
            in_place = value.op == "append" or (value.op == "put" and self._may_overwrite(value))
            busy = {name: held for name, held in busy.items() if last_use.get(held, value) is not value}
            # A put's copy is made before the line that still reads the old variables.
            unavailable = set(busy)
            if value.op == "put":
                rest = (operand for operand in value.operands()[1:] for operand in self._named_in(operand))
                unavailable |= {names[variable] for variable in rest}
            name = names[value.args[0]] if in_place else self._name(value, unavailable)
            known = {code: size for own in sizes.values() for code, size in own.items()}
            for text in self._texts(value, name, in_place):
                gapped, numbers = split_numbers(INDENT * self._is_late(value) + text)
                line = Line(gapped, tuple({"": number} for number in numbers), known, value.place)
                is_last = value.op == "return" and not self._is_late(value)
                (ending if is_last else lines).append(line)
            if value in last_use:
                names[value], busy[name] = name, value
                sizes.pop(name, None)
                taped = ".output" * (value in self._spell.taped)
                sizes[name] = dict(_sizes(name + taped, value.options.get("shapes") if value.op == "call" else value))
        return lines + ending

    def _name(self, value: Value, busy: set[str]) -> str:
        if value.op == "call":
            stem = f"{snake_case(value.args[0])}_{'call' if value in self._spell.taped else 'output'}"
        elif value.op == "list":
            stem = value.args[0]
        else:
            own = next((home.name for home in value.homes if home.name), None)
            is_repeated = self._rounds[_site(value)] >= FEWEST_ROUNDS
            stem = (self._homes.get(_site(value)) if is_repeated else own) or _noun(value)
        candidates = (stem + str(number) * (number > 1) for number in range(1, len(busy) + len(self._taken) + 2))
        return next(name for name in candidates if name not in busy and name not in self._taken)

    def _texts(self, value: Value, name: str, in_place: bool) -> list[str]:
        spell, args = self._spell, value.args
        if value.op == "put":
            return self._put(value, name, in_place)
        if value.op == "return":
            return [f"return {spell(args[0])}" + ", backward" * (value.serial < self._turn < float("inf"))]
        if value.op == "backward":
            return ["def backward(grad_output, gradients):"]
        if value.op == "assign":
            return [f"{spell(args[0])}{'.data' * args[2]} = {spell(args[1], ATOM)}.detach().clone()"]
        if value.op == "append":
            return [f"{name}.append({spell(args[1])})"]
        if value.op == "accumulate":
            return [f"gradients[{spell(args[0])}] += {spell(args[1])}"]
        if value.op == "accumulate_inside":
            return [f"{spell(args[0])}.accumulate(gradients, {spell.arguments(args[1:], value.options)})"]
        return [f"{name} = " * bool(self._users[value]) + spell.definition(value).text]

    def _put(self, put: Value, name: str, in_place: bool) -> list[str]:
        spell, (base, steps, source) = self._spell, put.args
        layout = "memory_format=torch.contiguous_format" * _needs_rows_in_order(put)
        lines = [] if in_place else [f"{name} = {spell(base, ATOM)}.clone({layout})"]
        path = "".join(spell.suffix(".view" if step.op == "reshape" else step.op, step.args) for step in steps)
        target = name + path + "[...]" * (steps[-1].op not in ("getitem", "select"))
        if source.op in ("+", "-") and source not in self._alone and spell(source.args[0]) == spell(base, ATOM) + path:
            return [*lines, f"{target} {source.op}= {spell(source.args[1])}"]
        while source.op == ".expand" and source not in self._alone:
            source = source.args[0]
        return [*lines, f"{target} = {spell(source.args[0] if source.op == 'full' else source)}"]


def _needs_rows_in_order(put: Value) -> bool:
    return any(step.op in ("reshape", ".contiguous") for step in put.args[1])


def _site(value: Value) -> tuple[str, str]:
    return value.place, value.op


def _noun(value: Value) -> str:
    if value.is_random:
        return "noise"
    if value.dtype == torch.bool:
        return "mask"
    word = _NOUNS.get(value.op) or value.op.rpartition(".")[2].strip("_")
    return word if word.isidentifier() and len(word) > 2 else "values"


def _sizes(code: str, held: Any) -> Iterator[tuple[str, int]]:
    if isinstance(held, list):
        for position, item in enumerate(held):
            yield from _sizes(f"{code}[{position}]", item)
    elif shape := held.shape if isinstance(held, Value) else isinstance(held, tuple) and held:
        yield from ((f"{code}.shape[{dim}]", size) for dim, size in enumerate(shape))
