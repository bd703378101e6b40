"""Adds to all of a model's weights or gradients in one launch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from ..functional.shape import shaped
from ..nn.core.container import Container
from ..nn.core.module import Module
from ..t7.sharing import extent

_UPDATES = ("parameters", "zeroGradParameters", "updateParameters")


def own_parameters(layers: Sequence[Module]) -> list[tuple[Module, str, Tensor]]:
    """Each weight, with its layer and the name of its gradient."""
    return [(layer, gradient, weight) for layer in layers for _, gradient, weight in layer._own_parameters()]


def _overlap(tensors: Sequence[Tensor]) -> bool:
    """Whether two of `tensors` may have memory in common."""
    used = [tensor for tensor in tensors if tensor.numel()]
    spans = sorted((t.data_ptr(), t.data_ptr() + extent(t.shape, t.stride()) * t.element_size()) for t in used)
    return any(start < stop for (_, stop), (start, _) in pairwise(spans))


def _inherits(layer: Module, method: str) -> bool:
    stock = getattr(Module, method), getattr(Container, method)
    return method not in vars(layer) and getattr(type(layer), method) in stock


class Parameters:
    """The weights of `layers` and their gradients, in the order of `own_parameters`."""

    def __init__(self, layers: Sequence[Module]) -> None:
        own = own_parameters(layers)
        self.weights = [weight for _, _, weight in own]
        self.gradients = [shaped(layer._gradient(name, weight), weight.shape) for layer, name, weight in own]
        self._are_tied = _overlap(self.weights) or _overlap(self.gradients)
        # Whether no layer has its own way to step or clear them, and none would be stepped once for each of its places.
        self.are_plain = len(layers) == len(layers[0].listModules()) and all(
            _inherits(layer, method) for layer in layers for method in _UPDATES
        )
        self.step_plainly = self.are_plain and all(_inherits(layer, "accUpdateGradParameters") for layer in layers)

    def add(self, targets: Sequence[Tensor], terms: Sequence[Tensor], factor: float) -> None:
        """`target += factor * term`, for some of the weights or of the gradients."""
        if targets and not self._are_tied:
            torch._foreach_add_(list(targets), list(terms), alpha=factor)
            return
        # One launch would write the same memory from two places at once.
        for target, term in zip(targets, terms, strict=True):
            target.add_(term, alpha=factor)

    def zero(self) -> None:
        if self.gradients:
            torch._foreach_zero_(self.gradients)

    def step(self, learningRate: float) -> None:
        self.add(self.weights, self.gradients, -learningRate)
