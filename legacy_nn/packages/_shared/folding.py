"""Layers that fold the time of a batch of sequences into its batch, for a part of their way."""

from __future__ import annotations

from torch import Tensor

from ...nn.core.module import Module
from ...nn.layers.shape import View


def fold_and_unfold() -> tuple[View, View]:
    return View(1, 1, -1).setNumInputDims(3), View(1, -1).setNumInputDims(2)


class Folding(Module):
    def folds(self) -> list[tuple[View, View]]:
        """Each view from (A, B, D) to (A * B, D), with the one that leads back."""
        raise NotImplementedError

    def _fit_views(self, input: Tensor) -> None:
        if input.dim() < 2:
            raise ValueError("the input must begin with the dimensions of batch and time")
        first, second = input.shape[:2]
        for fold, unfold in self.folds():
            for view, size in ((fold, (first * second, -1)), (unfold, (first, second, -1))):
                if tuple(view.size) != size:
                    view.resetSize(*size)
