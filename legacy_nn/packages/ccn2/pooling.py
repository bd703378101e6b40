"""ccn2's pooling and resizing. There is no padding, and the last window may be cut short."""

from __future__ import annotations

from functools import partial

from ...functional.ccn2 import ccn2_average_pool, ccn2_cross_max_pool, ccn2_max_pool, ccn2_resize
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module
from ...nn.core.registry import register

__all__ = ["SpatialAvgPooling", "SpatialCrossMaxPooling", "SpatialMaxPooling", "SpatialResizeBilinear"]


class _Pooling(Module):
    def __init__(self, kW: int, dW: int | None = None) -> None:
        super().__init__()
        self.kW, self.dW = kW, default(dW, kW)

    def _summary(self) -> str:
        return f"({self.kW}x{self.kW}, {self.dW})"


@register("ccn2.SpatialMaxPooling")
class SpatialMaxPooling(_Pooling):
    """The maximum of each `kW` x `kW` window. Every value that equals it gets the whole gradient.

    Shape: `(C, H, H, N) -> (C, oH, oH, N)`.
    """

    def formula(self) -> Formula:
        return partial(ccn2_max_pool, size=self.kW, stride=self.dW)


@register("ccn2.SpatialAvgPooling")
class SpatialAvgPooling(_Pooling):
    """The mean of the part of each `kW` x `kW` window that is inside the image.

    Shape: `(C, H, H, N) -> (C, oH, oH, N)`.
    """

    def formula(self) -> Formula:
        return partial(ccn2_average_pool, size=self.kW, stride=self.dW)


@register("ccn2.SpatialCrossMaxPooling")
class SpatialCrossMaxPooling(Module):
    """The maximum of each window of `kD` planes. Every value that equals it gets the whole gradient.

    Shape: `(C, H, H, N) -> (oC, H, H, N)`.
    """

    def __init__(self, kD: int, dD: int | None = None) -> None:
        super().__init__()
        self.kD, self.dD = kD, default(dD, kD)

    def formula(self) -> Formula:
        return partial(ccn2_cross_max_pool, size=self.kD, stride=self.dD)

    def _summary(self) -> str:
        return f"({self.kD}, {self.dD})"


@register("ccn2.SpatialResizeBilinear")
class SpatialResizeBilinear(Module):
    """Shrinks by `scale` about the centre, to `tgtsize` pixels a side: by default as many as the input has.

    Shape: `(C, H, H, N) -> (C, tgtsize, tgtsize, N)`.
    """

    tgtsize: int | None = None

    def __init__(self, scale: float | None = 1, tgtsize: int | None = None) -> None:
        super().__init__()
        self.scale, self.tgtsize = default(scale, 1), tgtsize

    def formula(self) -> Formula:
        return partial(ccn2_resize, scale=self.scale, size=self.tgtsize)
