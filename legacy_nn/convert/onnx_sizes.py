"""Finds out which sizes of its input a model lets vary, by running it at other sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.export import Dim

from ..nn.core.activity import Activity
from ..nn.core.errors import LayerError

# By dimension, the `factor` and `more` that make a size n into `factor * n + more`.
Change = dict[int, tuple[int, int]]

_CHANGES: tuple[Change, ...] = (
    {0: (1, 2)},
    {0: (0, 1)},
    {1: (1, 1)},
    {-3: (2, 0)},
    {-2: (1, 1), -1: (1, 2)},
    {-2: (1, 2), -1: (1, 3)},
    {-2: (2, 0), -1: (2, 0)},
)
_STEPS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Case(NamedTuple):
    """Inputs, what the legacy model gives for them, and the dimensions in which they differ from the example."""

    inputs: list[Tensor]
    expected: Activity
    dims: frozenset[int]


class Sizes:
    """The `cases` that a model accepts, the example first. Their dimensions are the ones that are free."""

    def __init__(self, example: list[Tensor], run: Callable[[list[Tensor]], Activity]) -> None:
        self._example, self._run = example, run
        self.cases = [Case(example, run(example), frozenset())]
        for inputs in _other_sizes(example):
            self._accepts(inputs)
        # An encoder and its decoder agree only on image sizes that are this far apart. The exporter has to be told.
        self._step = 1
        if self.free - {0, 1}:
            larger = ((step, [_resized(x, {-2: (1, step), -1: (1, step)}) for x in example]) for step in _STEPS)
            self._step = next((step for step, inputs in larger if self._accepts(inputs)), 1)

    def _accepts(self, inputs: list[Tensor]) -> bool:
        pairs = zip(inputs, self._example, strict=True)
        dims = frozenset(dim for x, given in pairs for dim in range(x.dim()) if x.shape[dim] != given.shape[dim])
        try:
            self.cases.append(Case(inputs, self._run(inputs), dims))
        except LayerError:
            return False
        return True

    @property
    def free(self) -> set[int]:
        return {dim for case in self.cases for dim in case.dims}

    def keep_only_batch(self, faulty: set[int]) -> None:
        """Fix every size but that of the batch, which comes second in a sequence. Fix that too if it is `faulty`."""
        sound = sorted((self.free & {0, 1}) - faulty)[:1] if len(self.free) > 1 else []
        self.cases = [case for case in self.cases if case.dims <= set(sound)]

    def traced_inputs(self) -> list[Tensor]:
        """The exporter takes a size of 1 for a fixed one."""
        several = (case.inputs for case in self.cases if all(x.shape[:1] != (1,) for x in case.inputs))
        return next(several, self._example)

    def dynamic_shapes(self) -> list[dict[int, Any]]:
        """For each input, what the exporter is to assume of each dimension that is free."""
        return [
            {
                dim: self._dimension(f"input{position + 1}_size{dim}", size) if dim >= 2 else Dim.AUTO
                for dim, size in enumerate(x.shape)
                if any(case.inputs[position].shape[dim] != size for case in self.cases)
            }
            for position, x in enumerate(self.traced_inputs())
        ]

    def _dimension(self, name: str, size: int) -> Any:
        steps, rest = divmod(size, self._step)
        if self._step == 1 or not steps:
            return Dim.AUTO
        multiple = self._step * Dim(name, min=steps)
        return multiple + rest if rest else multiple


def _resized(x: Tensor, change: Change) -> Tensor:
    """`x` with other sizes. Its values repeat, so indices stay in range."""
    for dim, (factor, more) in change.items():
        # An image that is one pixel wide, such as a sound, stays so.
        if x.dim() > dim >= 0 or (dim < 0 and x.dim() > (2 if dim >= -2 else 4) and x.shape[dim] > 1):
            x = x.index_select(dim, torch.arange(factor * x.shape[dim] + more) % x.shape[dim])
    return x


def _other_sizes(inputs: list[Tensor]) -> Iterator[list[Tensor]]:
    """The inputs with other batch sizes, lengths and image sizes: all at once, then the first few alone."""
    everyone = range(len(inputs))
    for chosen in [everyone, *([position] for position in everyone[:3] if len(inputs) > 1)]:
        for change in _CHANGES:
            resized = [_resized(x, change) if position in chosen else x for position, x in enumerate(inputs)]
            if any(x.shape != y.shape for x, y in zip(inputs, resized, strict=True)):
                yield resized
