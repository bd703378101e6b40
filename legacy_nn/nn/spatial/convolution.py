"""Convolutions of images and volumes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional.convolution import convolution
from ..core.arguments import default
from ..core.changed import Changed
from ..core.module import Formula, Pass
from ..core.registry import register
from .filter import Filter
from .window import Spatial, Volumetric, Windowed, fields

__all__ = [
    "SpatialConvolution",
    "SpatialConvolutionMM",
    "SpatialDilatedConvolution",
    "VolumetricConvolution",
    "VolumetricDilatedConvolution",
]


class Convolution(Filter, Windowed):
    """Correlates the input planes with `weight` (nOutputPlane, nInputPlane, *kernel), and adds `bias`."""

    _output_is_scratch: ClassVar[bool] = True
    # The fields that are printed after the padding, if they differ from the second value.
    _printed_last: ClassVar[tuple[str, int | None] | None] = None

    nInputPlane: int
    nOutputPlane: int

    def _configure(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kernel: Sequence[int],
        stride: Sequence[int | None],
        padding: Sequence[int | None],
    ) -> None:
        self.nInputPlane, self.nOutputPlane = int(nInputPlane), int(nOutputPlane)
        self._set_axes("k", kernel)
        self._set_axes("d", stride, 1)
        self._set_axes("pad", padding, 0)
        self._create_parameters(self._weight_shape(), self._bias_shape())

    @property
    def _groups(self) -> int:
        """Only cudnn's layers set `groups`, but cudnn.convert leaves the field on nn's."""
        return int(vars(self).get("groups") or 1)

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self.nInputPlane // self._groups, *self._kernel)

    def _bias_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane,)

    def _fan_in(self) -> int:
        return self.nInputPlane * math.prod(self._kernel)

    def _filters(self) -> Tensor:
        """`weight` with a dimension for each axis. As in Torch7, it alone says how many planes there are."""
        weight, kernel = self.weight, self._kernel
        if weight.dim() == 2 and weight.shape[1] % math.prod(kernel) == 0:
            return weight.unflatten(1, (-1, *kernel))
        if weight.shape[2:] != kernel:
            raise ValueError(f"the kernel is {self._listed('k', 'x')}, but weight has shape {tuple(weight.shape)}")
        return weight

    def formula(self) -> Formula:
        return partial(
            convolution,
            weight=self._filters(),
            bias=self.bias,
            stride=self._stride,
            padding=self._padding,
            dilation=self._dilation,
            groups=self._groups,
        )

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        geometry = (self._stride, self._padding, self._dilation, self._groups)
        return self._convolve_backward(input, gradOutput, step, self._filters(), *geometry)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        self._set_axes("d", self._get_axes("d"), 1)

    def _summary(self) -> str:
        parts = [f"{self.nInputPlane} -> {self.nOutputPlane}", self._listed("k", "x")]
        if any(self._padding) or set(self._stride) != {1}:
            parts.append(self._listed("d"))
        if any(self._padding):
            parts.append(self._listed("pad"))
        if self._printed_last and set(self._get_axes(self._printed_last[0])) != {self._printed_last[1]}:
            parts.append(self._listed(self._printed_last[0]))
        return f"({', '.join(parts)})" + " without bias" * (self.bias is None)


class PlanarConvolution(Convolution, Spatial):
    """The constructor that Torch7's convolutions of images share. A missing `padH` copies `padW`."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        self._configure(nInputPlane, nOutputPlane, (kW, kH), (dW, dH), (padW, default(padH, padW)))

    def _upgrade(self, version: int) -> None:
        own = vars(self)
        if "padding" in own:
            self.padW = self.padH = own.pop("padding")
        super()._upgrade(version)
        # Early releases kept the kernels as a matrix.
        shape = self._weight_shape()
        for name in ("weight", "gradWeight"):
            if isinstance(own.get(name), Tensor) and own[name].dim() == 2 and own[name].numel() == math.prod(shape):
                own[name] = own[name].reshape(shape)


@register("nn.SpatialConvolution")
class SpatialConvolution(PlanarConvolution):
    """Convolution of (batch, nInputPlane, height, width) with `weight` (nOutputPlane, nInputPlane, kH, kW).

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """


@register("nn.SpatialConvolutionMM")
class SpatialConvolutionMM(PlanarConvolution):
    """SpatialConvolution with `weight` as a matrix (nOutputPlane, nInputPlane * kH * kW).

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self._fan_in())


@register("nn.SpatialDilatedConvolution")
class SpatialDilatedConvolution(Changed, SpatialConvolution):
    """SpatialConvolution whose taps are `dilationW` and `dilationH` apart.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with
    `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """

    _printed_last: ClassVar[tuple[str, int | None] | None] = ("dilation", None)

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
        padH: int | None = None,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
        self._set_axes("dilation", (dilationW, dilationH), 1)

    @property
    def _dilation(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.dilationW, self.dilationH) if self.oldMaths else (self.dilationH, self.dilationW)


@register("nn.VolumetricConvolution")
class VolumetricConvolution(Convolution, Volumetric):
    """Convolution of (batch, nInputPlane, time, height, width) with `weight` (nOutputPlane, nInputPlane, kT, kH, kW).

    A missing `padW` copies `padT`, and a missing `padH` copies `padW`.

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = 1,
        dW: int | None = 1,
        dH: int | None = 1,
        padT: int | None = 0,
        padW: int | None = None,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        padW = default(padW, padT)
        self._configure(nInputPlane, nOutputPlane, (kT, kW, kH), (dT, dW, dH), (padT, padW, default(padH, padW)))


@register("nn.VolumetricDilatedConvolution")
class VolumetricDilatedConvolution(VolumetricConvolution):
    """VolumetricConvolution whose taps are `dilationT`, `dilationW` and `dilationH` apart.

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with
    `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """

    _printed_last: ClassVar[tuple[str, int | None] | None] = ("dilation", None)
    _dilation = fields("dilationT", "dilationH", "dilationW")

    dilationT: int = 1
    dilationW: int = 1
    dilationH: int = 1

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = 1,
        dW: int | None = 1,
        dH: int | None = 1,
        padT: int | None = 0,
        padW: int | None = None,
        padH: int | None = None,
        dilationT: int | None = 1,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_axes("dilation", (dilationT, dilationW, dilationH), 1)
