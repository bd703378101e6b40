"""The layers of facebookresearch/multipathnet that its Fast R-CNN models use."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from ..functional.addons import denormalize_boxes, first_without_gradient
from ..functional.shape import identity
from ..nn.core.activity import Activity, zeros_like
from ..nn.core.module import Formula, Module, Pass
from ..nn.core.registry import register
from ._shared.bases import Framed

__all__ = ["BBoxNorm", "NoBackprop"]


@register("nn.NoBackprop")
class NoBackprop(Framed):
    """Runs its module, and gives no gradient to it or to the input.

    Shape: `x -> module(x)`.
    """

    _version: ClassVar[int] = 2

    def _frame(self) -> list[Any]:
        return [identity, self.modules[0], first_without_gradient]

    def _call_backward(self, child: Module, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return zeros_like(input)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "inner" in vars(self):
            self.modules = [vars(self).pop("inner")]


@register("nn.BBoxNorm")
class BBoxNorm(Module):
    """The identity after `training()`. Otherwise `x * std + mean` in place, for each group of four columns.

    Shape: `(N, 4 * classes)`, unchanged.
    """

    def __init__(self, mean: Tensor, std: Tensor) -> None:
        super().__init__()
        self.mean, self.std = mean, std

    def formula(self) -> Formula:
        return partial(denormalize_boxes, mean=self.mean, std=self.std, inplace=True, training=bool(self.train))

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        if not self.train:
            raise ValueError("as in Torch7, this layer's backward is only defined after training()")
        return gradOutput
