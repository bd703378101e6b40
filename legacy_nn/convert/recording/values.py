"""The values of a recorded run. None ever changes: a write into memory makes a new one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

# A value's `op` is one of Python's operators, a method such as ".exp", a function such as "F.linear", or a word.
VIEWS = frozenset(
    """getitem reshape .expand .t .transpose .permute .unsqueeze .squeeze .unfold .movedim .diagonal .contiguous
    .as_strided""".split()  # noqa: SIM905
)
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "matmul": "@", "mm": "@", "mv": "@", "bmm": "@"},
    **{"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "__and__": "&", "__or__": "|"},
}
_REFLECTED = {"__rsub__": "-", "__rdiv__": "/", "__rpow__": "**"}
_PRODUCTS = {"addmm": "@", "addmv": "@", "baddbmm": "@", "addr": "torch.outer"}
_serials = itertools.count()


@dataclass(eq=False)
class Value:
    """`op(*args, **options)`. Arguments are values, plain data, or lists, tuples and slices of them."""

    op: str
    args: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    # Only tensors have these.
    shape: tuple[int, ...] | None = None
    dtype: torch.dtype | None = None
    # The Lua file and line.
    place: str = ""
    # Whether it can differ between two calls on inputs of one size.
    varies: bool = False
    is_random: bool = False
    # The memories that have held it, whose fields suggest its name.
    homes: list[Any] = field(default_factory=list)
    serial: int = field(default_factory=lambda: next(_serials))

    def operands(self) -> list[Value]:
        return list(values_in((self.args, self.options)))

    def viewed(self) -> Value:
        """The value whose memory this one shows."""
        return self.args[0].viewed() if self.op in VIEWS else self

    def is_at_hand(self) -> bool:
        """Whether its code only names something that exists already."""
        return self.op in ("given", "field", "result") or (self.op == "item" and self.args[0].is_at_hand())

    def unrepeated(self) -> Value:
        """The value that broadcasts to this one."""
        if self.op not in (".expand", ".repeat"):
            return self
        sizes = zip(reversed(self.args[0].shape), reversed(self.shape or ()), strict=False)
        return self.args[0] if all(size in (1, whole) for size, whole in sizes) else self

    def is_zero(self) -> bool:
        return self.op == "full" and self.args[0] == 0


def values_in(nest: Any) -> Iterator[Value]:
    if isinstance(nest, Value):
        yield nest
    elif isinstance(nest, list | tuple | dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from values_in(item)


class Maker:
    """Makes values, each in its simplest form. `like` is a tensor or a value with the result's shape and type."""

    def __init__(self) -> None:
        self.place = ""

    def make(self, op: str, *args: Any, like: Tensor | Value | None = None, **options: Any) -> Value:
        return self._made(op, args, options, like)

    def _made(self, op: str, args: Any, options: dict[str, Any], like: Any) -> Value:
        value = Value(op, tuple(args), options, place=self.place)
        value.varies = op == "call" or any(operand.varies for operand in value.operands())
        if isinstance(like, Tensor | Value) and like.shape is not None:
            value.shape, value.dtype = tuple(like.shape), like.dtype
        return value

    def full(self, number: Any, shape: Any, dtype: torch.dtype | None) -> Value:
        return Value("full", (number, tuple(shape)), {}, tuple(shape), dtype, self.place)

    def view(self, value: Value, op: str, args: tuple[Any, ...], shape: tuple[int, ...]) -> Value:
        if value.op == "full":
            return self.full(value.args[0], shape, value.dtype)
        if op == "reshape" and value.op == "reshape":
            value = value.args[0]
        if op in ("reshape", ".expand") and value.shape == shape:
            return value
        view = self.make(op, value, *args)
        view.shape, view.dtype = shape, value.dtype
        return view

    def reshaped(self, value: Value, shape: Any) -> Value:
        return self.view(value, "reshape", tuple(shape), tuple(shape))

    def cast(self, value: Value, dtype: torch.dtype | None) -> Value:
        # Torch7's masks are bytes, so comparisons go there and back.
        if value.op == ".to" and value.args[0].dtype == torch.bool:
            value = value.args[0]
        if value.dtype == dtype:
            return value
        cast = self.make(".to", value, dtype, like=value)
        cast.dtype = dtype
        return cast

    def call(self, op: str, args: tuple[Any, ...], options: dict[str, Any], like: Any) -> Value:
        """The value of a method or function of PyTorch."""
        name = op.removeprefix("torch").removeprefix(".")
        if name in ("add", "sub") and len(args) == 2 and options.keys() <= {"alpha"}:
            return self._sum(args[0], options.get("alpha", 1) * (1 if name == "add" else -1), args[1], like)
        if name in _PRODUCTS and len(args) == 3:
            start = self._scaled(options.get("beta", 1), args[0])
            return self._sum(start, options.get("alpha", 1), self.make(_PRODUCTS[name], *args[1:], like=like), like)
        if name in ("addcmul", "addcdiv") and len(args) == 3:
            term = self.make("*" if name == "addcmul" else "/", *args[1:], like=like)
            return self._sum(args[0], options.get("value", 1), term, like)
        if name == "repeat" and isinstance(args[1], tuple):
            args = (args[0], *args[1])
        if name in _REFLECTED:
            return self.make(_REFLECTED[name], *reversed(args), like=like)
        if name == "mul" and args[1:] in ((1,), (-1,)) and args[0].dtype == like.dtype:
            return self._scaled(args[1], args[0])
        if name in _OPERATORS and len(args) == 2 and not options:
            return self._operator(_OPERATORS[name], *args, like=like)
        if name.isidentifier() and len(args) == 1 and isinstance(args[0], Value) and hasattr(Tensor, name):
            op = "neg" if name == "neg" else f".{name}"
        return self._made(op, args, options, like)

    def _operator(self, op: str, left: Any, right: Any, like: Tensor) -> Value:
        """Torch7 never broadcasts, so Lua repeats operands that PyTorch takes as they are."""
        if op != "@" and isinstance(left, Value) and isinstance(right, Value):
            if left.shape == like.shape and right.unrepeated() is not right:
                right = right.unrepeated()
            elif right.shape == like.shape:
                left = left.unrepeated()
        return self.make(op, left, right, like=like)

    def _scaled(self, factor: float, value: Any) -> Any:
        if not isinstance(value, Value):
            return factor * value
        if factor == 0:
            return self.full(0, value.shape, value.dtype)
        if factor == -1:
            return self.make("neg", value, like=value)
        return value if factor == 1 else self.make("*", factor, value, like=value)

    def _sum(self, start: Any, factor: float, term: Any, like: Tensor) -> Value:
        fits = isinstance(term, Value) and (term.shape, term.dtype) == (tuple(like.shape), like.dtype)
        if fits and isinstance(start, Value) and start.is_zero():
            return self._scaled(factor, term)  # type: ignore[no-any-return]
        if factor == 1 and (rounded := _rounded(start, term)):
            return self.make("round_half_away", rounded, like=like)
        return self._operator("-" if factor < 0 else "+", start, self._scaled(abs(factor), term), like)


def _rounded(start: Any, term: Any) -> Value | None:
    """The `x` of which `start + term` is Torch7's `round`, if it is that."""
    for op in (".trunc", "*", ".nan_to_num", ".frac"):
        if not isinstance(term, Value) or term.op != op or (op == "*" and term.args[1] != 2):
            return None
        term = term.args[0]
    return term if isinstance(start, Value) and start.op == ".trunc" and start.args[0] is term else None
