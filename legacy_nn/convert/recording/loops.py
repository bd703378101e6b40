"""Finds the loops in a run's lines: repeats whose numbers advance evenly."""

from __future__ import annotations

import math
import textwrap

from ..source.expressions import INDENT
from .statements import COUNTERS, FEWEST_ROUNDS, Line

_LONGEST_BODY = 120


def rolled(lines: list[Line]) -> list[Line]:
    """`lines`, with each loop as one. Short bodies come first, so that inner loops do."""
    period = 1
    while period <= min(_LONGEST_BODY, len(lines) // FEWEST_ROUNDS):
        shorter = _roll(lines, period)
        lines, period = shorter, 1 if len(shorter) < len(lines) else period + 1
    return lines


def _roll(lines: list[Line], period: int) -> list[Line]:
    result, start = [], 0
    while start < len(lines):
        count, steps = _rounds(lines, start, period)
        if count >= FEWEST_ROUNDS:
            result.append(_loop(lines[start : start + period], count, steps))
            start += count * period
        else:
            result.append(lines[start])
            start += 1
    return result


def _rounds(lines: list[Line], start: int, period: int) -> tuple[int, list[float]]:
    """How often the `period` lines from `start` come, and by how much each of their numbers advances."""
    first = lines[start : start + period]
    count, steps = 1, []  # type: ignore[var-annotated]
    while len(body := lines[start + count * period : start + (count + 1) * period]) == period:
        if any(one.text != other.text for one, other in zip(first, body, strict=True)):
            break
        pairs = list(zip(_numbers(first), _numbers(body), strict=True))
        moves = [0 if one[""] == other[""] else other[""] - one[""] for one, other in pairs]
        steps = steps or moves
        is_even = all(math.isclose(move, count * step) for move, step in zip(moves, steps, strict=True))
        if not is_even or any(one | {"": 0} != other | {"": 0} for one, other in pairs):
            break
        count += 1
    return count, steps


def _numbers(body: list[Line]) -> list[dict[str, float]]:
    return [number for line in body for number in line.numbers]


def _loop(body: list[Line], count: int, steps: list[float]) -> Line:
    text = "\n".join(line.text for line in body)
    counter = next(name for name in COUNTERS if f"for {name} in" not in text)
    margin = text[: len(text) - len(text.lstrip(" "))]
    numbers = [number | {counter: step} for number, step in zip(_numbers(body), steps, strict=True)]
    header = f"{margin}for {counter} in range(\0" + "0):\n"
    return Line(header + textwrap.indent(text, INDENT), ({"": count}, *numbers), body[0].sizes, body[0].place)
