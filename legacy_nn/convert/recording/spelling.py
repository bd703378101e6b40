"""Writes a value as a Python expression, with a mark around each number, which may stand for a size."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from ..source.copying import literal
from .values import Value

# How tightly expressions bind.
LOOSE, COMPARISON, BITS, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
_BINDING = {
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], COMPARISON),
    **{"&": BITS, "|": BITS, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "@": PRODUCT, "**": POWER},
}
_MARKED = re.compile("\0(\\d)(.*?)\1")


class Code(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def split_numbers(text: str) -> tuple[str, list[float]]:
    """`text` with a gap for each number, and the numbers. A gap is NUL and the binding that the place needs."""
    numbers = [float(number) if number.strip("-0123456789") else int(number) for _, number in _MARKED.findall(text)]
    return _MARKED.sub("\0\\1", text), numbers


class Speller:
    """`names` has the variables. Types and devices are written as those of `like`, so that the module can be cast."""

    def __init__(self, like: Value) -> None:
        self.like = like
        self.names: dict[Value, str] = {}
        # The calls of modules that backward needs.
        self.taped: set[Value] = set()

    def __call__(self, item: Any, binding: int = LOOSE) -> str:
        if isinstance(item, Value):
            return self.names.get(item) or self.definition(item).within(binding)
        if isinstance(item, int | float) and not isinstance(item, bool):
            return f"\0{binding}{item!r}\1"
        if isinstance(item, list):
            return f"[{self.arguments(item)}]"
        if isinstance(item, tuple):
            return f"({self.arguments(item)}{',' * (len(item) == 1)})"
        if isinstance(item, Mapping):
            return "{" + ", ".join(f"{literal(key)}: {self(entry)}" for key, entry in item.items()) + "}"
        if isinstance(item, slice):
            ends = [item.start, item.stop, *[item.step] * (item.step is not None)]
            return ":".join("" if end is None else self(end) for end in ends)
        if isinstance(item, torch.device):
            return f"{self(self.like)}.device"
        if isinstance(item, torch.dtype) and item == self.like.dtype and item.is_floating_point:
            return f"{self(self.like)}.dtype"
        return "..." if item is ... else literal(item)

    def arguments(self, args: Any, options: Mapping[str, Any] | None = None) -> str:
        return ", ".join([*map(self, args), *(f"{name}={self(item)}" for name, item in (options or {}).items())])

    def definition(self, value: Value) -> Code:
        op, args = value.op, value.args
        if op in _BINDING:
            binding = _BINDING[op]
            left = self(args[0], binding + (binding in (COMPARISON, BITS, POWER)))
            return Code(f"{left} {op} {self(args[1], binding + 1)}", binding)
        if op == "neg":
            return Code(f"-{self(args[0], POWER)}", SIGN)
        if op in ("given", "field"):
            return Code("self." * (op == "field") + args[0])
        if op == "result":
            return Code(self(args[0]) + ".output" * (args[0] in self.taped))
        if op == "call":
            module, input = f"self.{args[0]}", self(args[1])
            return Code(f"Taped({module}, {input})" if value in self.taped else f"{module}({input})")
        if op == "full":
            return Code(self._full(value))
        if op == "list":
            return Code("[]")
        if op.startswith(("torch.", "F.")) or op == "round_half_away":
            return Code(f"{op}({self.arguments(args, value.options)})")
        return Code(self(args[0], ATOM) + self.suffix(op, args[1:], value.options))

    def suffix(self, op: str, args: Any, options: Mapping[str, Any] | None = None) -> str:
        """What follows a tensor to index it or to call its method."""
        if op in ("getitem", "item", "select"):
            return f"[{self.arguments(args[0] if op == 'select' and isinstance(args[0], tuple) else args)}]"
        return f".{op.removeprefix('.')}({self.arguments(args, options) if args or op != 'reshape' else '()'})"

    def _full(self, value: Value) -> str:
        number, shape = value.args
        is_alike = value.dtype == self.like.dtype and self.like.dtype is not None and self.like.dtype.is_floating_point
        options = {} if is_alike else {"dtype": value.dtype}
        if number == 0 and shape:
            return f"{self(self.like)}.new_zeros({self.arguments(shape, options)})"
        return f"{self(self.like)}.new_full({self.arguments([shape, number], options)})"
