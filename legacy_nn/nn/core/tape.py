"""Lets a layer whose forward is costly or random keep its autograd graph for backward."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .activity import describe
from .autodiff import _leaf
from .module import Pass

Compute: TypeAlias = Callable[..., tuple[Tensor, ...]]


def _stamps(tensors: Sequence[Tensor]) -> list[Any]:
    return [(t.data_ptr(), t.shape, t.stride(), 0 if t.is_inference() else t._version) for t in tensors]


class Tape:
    """One run of `compute(*inputs, *weights)`.

    Backward uses the graph if it is given the very tensors of that run, unchanged, and otherwise computes again.
    Copies and pickles of a tape are blank.
    """

    def __init__(self) -> None:
        self._sources: Sequence[Tensor] = ()
        self._leaves: list[Tensor] = []
        self._results: tuple[Tensor, ...] = ()
        self._stamps: list[Any] = []
        # What updateGradInput found, until accGradParameters takes it.
        self._gradients: Sequence[Tensor] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tape, ()

    def forward(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> tuple[Tensor, ...]:
        if not record:
            with torch.no_grad():
                return compute(*sources)
        with torch.inference_mode(False), torch.enable_grad():
            self._leaves = [_leaf(source, True) for source in sources]
            self._keep(sources, compute(*self._leaves))
        return tuple(result.detach() for result in self._results)

    def _keep(self, sources: Sequence[Tensor], results: tuple[Tensor, ...]) -> None:
        # Holding the sources keeps their addresses from being used again.
        self._sources, self._results, self._stamps = sources, results, _stamps([*sources, *results])

    def holds(self, sources: Sequence[Tensor]) -> bool:
        return self._stamps == _stamps([*sources, *self._results])

    def backward(
        self,
        compute: Compute,
        inputs: Sequence[Tensor],
        parameters: tuple[list[Tensor], list[Tensor]],
        seeds: Sequence[Tensor | None],
        step: Pass,
    ) -> list[Tensor]:
        """Serve `step`, given a gradient or None for each result. Gives the gradients of `inputs`."""
        weights, gradWeights = parameters
        if step.wants_input or self._gradients is None:
            self._gradients = self._differentiate(compute, [*inputs, *weights], seeds)
        gradients = self._gradients
        if step.scale is not None:
            updating = step.method == "accUpdateGradParameters"
            for target, gradient in zip(weights if updating else gradWeights, gradients[len(inputs) :], strict=True):
                target.add_(gradient, alpha=-step.scale if updating else step.scale)
            self._gradients = None
        return list(gradients[: len(inputs)])

    def _differentiate(
        self, compute: Compute, sources: list[Tensor], seeds: Sequence[Tensor | None]
    ) -> Sequence[Tensor]:
        if not self.holds(sources):
            self.forward(compute, sources, True)
        for result, seed in zip(self._results, seeds, strict=True):
            if seed is not None and (not isinstance(seed, Tensor) or seed.shape != result.shape):
                raise ValueError(f"the gradient of a result of {describe(result)} cannot be {describe(seed)}")
        try:
            return self._pull_back(seeds)
        finally:
            self._sources, self._leaves, self._results, self._stamps = (), [], (), []

    def _pull_back(self, seeds: Sequence[Tensor | None]) -> Sequence[Tensor]:
        """The gradient of each source of the recorded run."""
        pairs = [(result, seed) for result, seed in zip(self._results, seeds, strict=True) if seed is not None]
        with torch.inference_mode(False):
            return torch.autograd.grad([r for r, _ in pairs], self._leaves, [_leaf(seed, False) for _, seed in pairs])
