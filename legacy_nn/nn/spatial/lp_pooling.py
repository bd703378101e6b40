"""Pooling by a norm."""

from __future__ import annotations

from functools import partial

from ...functional.temporal import feature_lp_pool
from ..core.activity import Activity
from ..core.arguments import default
from ..core.container import Sequential
from ..core.module import Formula, Module
from ..core.registry import register
from ..layers.elementary import Power, Sqrt, Square
from ..layers.scaling import MulConstant
from .pooling import SpatialAveragePooling

__all__ = ["FeatureLPPooling", "SpatialLPPooling"]


@register("nn.SpatialLPPooling")
class SpatialLPPooling(Sequential):
    """`sum(x^pnorm)^(1 / pnorm)` over each `kW` x `kH` window of an image.

    In old files a layer with weights does the summing. It is never reset or trained.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nInputPlane, oH, oW)`, with `oW = (W - kW) // dW + 1`.
    """

    def __init__(
        self, nInputPlane: int, pnorm: float, kW: int, kH: int, dW: int | None = None, dH: int | None = None
    ) -> None:
        super().__init__()
        self.kW, self.kH, self.dW, self.dH = kW, kH, default(dW, kW), default(dH, kH)
        self.add(Square() if pnorm == 2 else Power(pnorm))
        self.add(SpatialAveragePooling(kW, kH, self.dW, self.dH)).add(MulConstant(kW * kH))
        self.add(Sqrt() if pnorm == 2 else Power(1 / pnorm))

    def reset(self, stdv: float | None = None) -> SpatialLPPooling:
        return self

    def accGradParameters(self, input: Activity, gradOutput: Activity, scale: float = 1) -> None:
        """Does nothing."""

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        """Does nothing."""

    def updateParameters(self, learningRate: float) -> None:
        """Does nothing."""


@register("nn.FeatureLPPooling")
class FeatureLPPooling(Module):
    """`sum(x^power)^(1 / power)` over runs of `width` features: dimension 2 in `batch_mode`, and otherwise 1.

    Shape: `([N,] F, ...) -> ([N,] (F - width) // stride + 1, ...)`.
    """

    batch_mode: bool = False

    def __init__(self, width: int, stride: int, power: float, batch_mode: bool | None = False) -> None:
        super().__init__()
        if not (2 <= width <= 16 and 1 <= stride <= 4):
            raise ValueError(f"the width must be within 2..16 and the stride within 1..4, not {width} and {stride}")
        self.width, self.stride, self.power, self.batch_mode = int(width), int(stride), power, bool(batch_mode)

    def formula(self) -> Formula:
        return partial(
            feature_lp_pool, width=self.width, stride=self.stride, power=self.power, batched=bool(self.batch_mode)
        )

    def _summary(self) -> str:
        return f"(w{self.width} s{self.stride} power {self.power} batch {int(self.batch_mode)})"
