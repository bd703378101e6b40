"""cudnn's convolutions: nn's, with groups and with padding in time."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ...nn.core.arguments import default
from ...nn.core.registry import register
from ...nn.spatial import convolution, full_convolution, temporal
from ...nn.spatial.filter import Filter
from ...nn.spatial.window import fields

__all__ = [
    "SpatialConvolution",
    "SpatialDilatedConvolution",
    "SpatialFullConvolution",
    "TemporalConvolution",
    "VolumetricConvolution",
    "VolumetricDilatedConvolution",
    "VolumetricFullConvolution",
]

Self = TypeVar("Self", bound="_Tuned")


class _Tuned(Filter):
    """Accepts the calls that chose cuDNN's algorithm. PyTorch chooses its own, so they only set their fields."""

    _state_fields: ClassVar[tuple[str, ...]] = (*Filter._state_fields, "input_slice", "output_slice")

    def fastest(self: Self, mode: bool | None = True) -> Self:
        self.fastest_mode = mode is not False
        return self

    def setMode(self: Self, fmode: Any = None, bdmode: Any = None, bwmode: Any = None) -> Self:
        modes = {"fmode": fmode, "bdmode": bdmode, "bwmode": bwmode}
        vars(self).update({name: mode for name, mode in modes.items() if mode is not None})
        return self

    def resetMode(self: Self) -> Self:
        self.fmode = self.bdmode = self.bwmode = None
        return self

    def _set_groups(self, groups: int | None, nInputPlane: int, nOutputPlane: int) -> None:
        self.groups = int(default(groups, 1))
        if self.groups < 1 or nInputPlane % self.groups or nOutputPlane % self.groups:
            raise ValueError(f"{nInputPlane} and {nOutputPlane} planes do not divide into {groups} groups")


@register("cudnn.SpatialConvolution")
class SpatialConvolution(_Tuned, convolution.SpatialConvolution):
    """A convolution with `weight` (nOutputPlane, nInputPlane / groups, kH, kW). A missing `padH` is 0.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = 0,
        groups: int | None = 1,
    ) -> None:
        self._set_groups(groups, nInputPlane, nOutputPlane)
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, default(padH, 0))

    def _upgrade(self, version: int) -> None:
        # cudnn takes a layer as cudnn.convert left it: a matrix of weights stays one, and `padding` means nothing.
        convolution.Convolution._upgrade(self, version)

    def _filters(self) -> Tensor:
        # In 2015 the weight was made as kW x kH, and its memory read as kH x kW.
        if self.weight.shape[2:] == (self.kW, self.kH) != self._kernel:
            return self.weight.view(*self.weight.shape[:2], *self._kernel)
        return super()._filters()


@register("cudnn.SpatialDilatedConvolution")
class SpatialDilatedConvolution(SpatialConvolution):
    """SpatialConvolution whose taps are `dilationW` and `dilationH` apart.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with
    `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """

    _printed_last: ClassVar[tuple[str, int | None] | None] = ("dilation", None)
    _dilation = fields("dilationH", "dilationW")

    dilationW: int = 1
    dilationH: int = 1

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = 0,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
        groups: int | None = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, groups)
        self._set_axes("dilation", (dilationW, dilationH), 1)


@register("cudnn.SpatialFullConvolution")
class SpatialFullConvolution(_Tuned, full_convolution.SpatialFullConvolution):
    """A transposed convolution with `weight` (nInputPlane, nOutputPlane / groups, kH, kW).

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W - 1) * dW - 2 * padW + kW + adjW`.
    """

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = 0,
        adjW: int | None = 0,
        adjH: int | None = 0,
        groups: int | None = 1,
    ) -> None:
        self._set_groups(groups, nInputPlane, nOutputPlane)
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, adjW, adjH)


@register("cudnn.VolumetricConvolution")
class VolumetricConvolution(_Tuned, convolution.VolumetricConvolution):
    """The same as nn's.

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """


@register("cudnn.VolumetricDilatedConvolution")
class VolumetricDilatedConvolution(_Tuned, convolution.VolumetricDilatedConvolution):
    """The same as nn's.

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with
    `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """


@register("cudnn.VolumetricFullConvolution")
class VolumetricFullConvolution(_Tuned, full_convolution.VolumetricFullConvolution):
    """The same as nn's.

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with
    `oW = (W - 1) * dW - 2 * padW + kW + adjW`.
    """


@register("cudnn.TemporalConvolution")
class TemporalConvolution(_Tuned, temporal.TemporalConvolution):
    """nn's, with padding. Time is an image's height, so kernel size, stride and padding are `kH`, `dH`, `padH`.

    Shape: `([N,] T, inputFrameSize) -> ([N,] (T + 2 * padH - kH) // dH + 1, outputFrameSize)`.
    """

    padH: int = 0

    def __init__(
        self, inputFrameSize: int, outputFrameSize: int, kH: int, dH: int | None = 1, padH: int | None = 0
    ) -> None:
        super().__init__(inputFrameSize, outputFrameSize, kH, dH)
        self.kH, self.dH, self.padH = self.kW, self.dW, int(default(padH, 0))
        self.kW, self.dW, self.padW = self.inputFrameSize, 1, 0
        self.nInputPlane, self.nOutputPlane, self.groups = 1, self.outputFrameSize, 1
        # The inherited rule reads `kW`, which is now the frame size.
        self.reset()

    def _geometry(self) -> tuple[int, int, int]:
        return int(self.kH), int(self.dH), int(self.padH)
