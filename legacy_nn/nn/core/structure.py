"""Refuses models on which a walk through the layers would never end."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...t7.errors import FormatError, printable
from ...t7.values import typename
from .module import Module

# Backward takes five Python frames for each level, of the 1,000 that Python allows.
MAX_DEPTH = 128
# A module may sit in several places. Counted once for each, a model may have this many more than the file holds.
MAX_REPEATS = 200_000


def check_structure(modules: Sequence[Module], children_of: Callable[[Module], list[tuple[str, Module]]]) -> None:
    sizes: dict[int, tuple[int, int]] = {}
    entered: set[int] = set()
    # `measure` refers to itself, so whatever it names lives until the next garbage collection.
    most = len(modules) + MAX_REPEATS

    def measure(module: Module, level: int) -> tuple[int, int]:
        if id(module) not in sizes:
            if id(module) in entered:
                raise FormatError(f"a {printable(typename(module))} contains itself")
            entered.add(id(module))
            count, depth = 1, 1
            for _, child in children_of(module) if level <= MAX_DEPTH else ():
                child_count, child_depth = measure(child, level + 1)
                count, depth = count + child_count, max(depth, child_depth + 1)
            if max(level, depth) > MAX_DEPTH:
                raise FormatError(f"its modules nest deeper than the limit of {MAX_DEPTH} levels")
            if count > most:
                raise FormatError(f"its modules are shared so often that they repeat more than {MAX_REPEATS:,} times")
            sizes[id(module)] = count, depth
        return sizes[id(module)]

    for module in modules:
        measure(module, 1)
