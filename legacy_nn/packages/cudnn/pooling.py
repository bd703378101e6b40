"""cudnn's pooling. The stride defaults to the kernel size, and ceil mode keeps every last window."""

from __future__ import annotations

from typing import ClassVar

from ...nn.core.arguments import default
from ...nn.core.module import Formula
from ...nn.core.registry import register
from ...nn.spatial import max_pooling, pooling

__all__ = ["SpatialAveragePooling", "SpatialMaxPooling", "VolumetricAveragePooling", "VolumetricMaxPooling"]


@register("cudnn.SpatialMaxPooling")
class SpatialMaxPooling(max_pooling.SpatialMaxPooling):
    """The largest value in each `kW` x `kH` window.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds up
    instead.
    """

    _drops_padded_overhang: ClassVar[bool] = False


@register("cudnn.VolumetricMaxPooling")
class VolumetricMaxPooling(max_pooling.VolumetricMaxPooling):
    """The largest value in each `kT` x `kW` x `kH` window.

    Shape: `([N,] C, T, H, W) -> ([N,] C, oT, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds
    up instead.
    """

    _version: ClassVar[int] = 1
    _drops_padded_overhang: ClassVar[bool] = False


@register("cudnn.SpatialAveragePooling")
class SpatialAveragePooling(pooling.SpatialAveragePooling):
    """The mean of each `kW` x `kH` window. The padding always counts, whatever `count_include_pad` says.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds up
    instead.
    """

    _drops_padded_overhang: ClassVar[bool] = False

    count_include_pad: bool = True
    divide: bool = True

    def __init__(
        self, kW: int, kH: int, dW: int | None = None, dH: int | None = None, padW: int | None = 0, padH: int | None = 0
    ) -> None:
        super().__init__(kW, kH, default(dW, kW), default(dH, kH), padW, padH)

    def formula(self) -> Formula:
        if not self.divide:
            raise ValueError("cudnn cannot sum: divide must be true")
        return self._mean(self._padding, bool(self.ceil_mode))

    _compute, _backward = pooling.AveragePooling._compute, pooling.AveragePooling._backward


@register("cudnn.VolumetricAveragePooling")
class VolumetricAveragePooling(pooling.VolumetricAveragePooling):
    """The mean of each `kT` x `kW` x `kH` window. Unlike nn's it has padding, which counts, and ceil mode.

    Shape: `([N,] C, T, H, W) -> ([N,] C, oT, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds
    up instead.
    """

    _drops_padded_overhang: ClassVar[bool] = False
    ceil = pooling.Pooling.ceil

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__(kT, kW, kH, dT, dW, dH)
        self._set_axes("pad", (padT, padW, padH), 0)

    def formula(self) -> Formula:
        return self._mean(self._padding, bool(self.ceil_mode))

    _compute, _backward = pooling.AveragePooling._compute, pooling.AveragePooling._backward
