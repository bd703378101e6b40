"""Compares a compiled function with its graph, since compilers have given wrong numbers without an error."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

import torch
from torch import Tensor

Function = Callable[..., Sequence[Tensor]]
# Far above rounding and TF32, so that only a real fault is found. Half precision takes the second.
_TOLERANCE, _HALF_TOLERANCE = 0.05, 0.25
# A result below this part of the largest may be all rounding, as is the gradient of a bias before a normalisation.
_FLOOR = 0.01


class Checked:
    """`compiled`, whose first call also runs `graph` and compares the first `count` results.

    Both write into the arguments at the positions `changed`. A call that fails the check leaves those as they were.
    """

    def __init__(self, compiled: Function, graph: Function, count: int, changed: Container[int]) -> None:
        self._compiled, self._graph, self._count, self._changed = compiled, graph, count, changed
        self._is_trusted = False

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        if not self._is_trusted:
            expected, results = (self._try(function, arguments) for function in (self._graph, self._compiled))
            if not _agree(results, expected):
                raise ArithmeticError("the compiled function differs from its own graph")
            self._is_trusted = True
        return self._compiled(*arguments)

    def _try(self, function: Function, arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        spared = (given.clone() if place in self._changed else given for place, given in enumerate(arguments))
        return function(*spared)[: self._count]


def _agree(results: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    sizes = [_size(want) for want in expected]
    floor = _FLOOR * max(sizes, default=0)
    for got, want, size in zip(results, expected, sizes, strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return False
        tolerance = _HALF_TOLERANCE if want.dtype in (torch.float16, torch.bfloat16) else _TOLERANCE
        if _size(got.double() - want.double()) > tolerance * (size + floor):
            return False
    return True


def _size(tensor: Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).norm())
