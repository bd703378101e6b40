"""Transposed convolutions, which Torch7 calls full."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.convolution import output_padding_like, transposed_convolution
from ..core.activity import Activity
from ..core.module import Formula, Pass
from ..core.registry import register
from .convolution import Convolution
from .window import Spatial, Volumetric, fields

__all__ = ["SpatialFullConvolution", "VolumetricFullConvolution"]


class FullConvolution(Convolution):
    """The transpose of a convolution, with `weight` (nInputPlane, nOutputPlane, *kernel).

    Each axis grows to `(size - 1) * d - 2 * pad + k + adj`. For an input `[x, like]`, `adj` follows the size of `like`.
    """

    _output_is_scratch: ClassVar[bool] = True
    _printed_last: ClassVar[tuple[str, int | None] | None] = ("adj", 0)
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("ones", "finput", "fgradInput")
    _adjustment: tuple[int, ...]

    def _adjust(self, adjustment: Sequence[int | None]) -> None:
        self._set_axes("adj", adjustment, 0)
        if any(extra >= step for extra, step in zip(self._adjustment, self._stride, strict=True)):
            raise ValueError(f"the adjustments ({self._listed('adj')}) must be below the strides ({self._listed('d')})")

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.nInputPlane, self.nOutputPlane // self._groups, *self._kernel)

    def formula(self) -> Formula:
        return partial(
            transposed_convolution,
            weight=self._filters(),
            bias=self.bias,
            stride=self._stride,
            padding=self._padding,
            output_padding=self._adjustment,
            groups=self._groups,
        )

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        x, adjustment = input, self._adjustment
        if not isinstance(input, Tensor):
            x, adjustment = input[0], output_padding_like(input[1], self._kernel, self._stride, self._padding)
        geometry = (self._stride, self._padding, self._dilation, self._groups, adjustment)
        gradInput = self._convolve_backward(x, gradOutput, step, self._filters(), *geometry)
        return gradInput if x is input or not step.wants_input else [gradInput, torch.zeros_like(input[1])]

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        self._set_axes("adj", self._get_axes("adj"), 0)
        # Its first form kept the kernels as a matrix.
        for name in ("weight", "gradWeight"):
            if isinstance(matrix := vars(self).get(name), Tensor) and matrix.dim() == 2:
                vars(self)[name] = matrix.reshape(self._weight_shape())

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Torch7's volumetric layer cannot start again from the empty table that clearState leaves.
        return (
            fields | {"gradInput": self._empty()} if isinstance(self.gradInput, list) and not self.gradInput else fields
        )


@register("nn.SpatialFullConvolution")
class SpatialFullConvolution(FullConvolution, Spatial):
    """Transposed convolution of images, with `weight` (nInputPlane, nOutputPlane, kH, kW).

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W - 1) * dW - 2 * padW + kW + adjW`.
    """

    _adjustment = fields("adjH", "adjW")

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
    ) -> None:
        super().__init__()
        self._configure(nInputPlane, nOutputPlane, (kW, kH), (dW, dH), (padW, padH))
        self._adjust((adjW, adjH))


@register("nn.VolumetricFullConvolution")
class VolumetricFullConvolution(FullConvolution, Volumetric):
    """Transposed convolution of volumes, with `weight` (nInputPlane, nOutputPlane, kT, kH, kW).

    Shape: `([N,] nInputPlane, T, H, W) -> ([N,] nOutputPlane, oT, oH, oW)`, with
    `oW = (W - 1) * dW - 2 * padW + kW + adjW`.
    """

    _adjustment = fields("adjT", "adjH", "adjW")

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
        padW: int | None = 0,
        padH: int | None = 0,
        adjT: int | None = 0,
        adjW: int | None = 0,
        adjH: int | None = 0,
    ) -> None:
        super().__init__()
        self._configure(nInputPlane, nOutputPlane, (kT, kW, kH), (dT, dW, dH), (padT, padW, padH))
        self._adjust((adjT, adjW, adjH))

    def _upgrade(self, version: int) -> None:
        if "adjW" not in vars(self):
            both = self.weight, self._gradient("gradWeight", self.weight).reshape(self.weight.shape)
            self.weight, self.gradWeight = (tensor.transpose(0, 1).contiguous() for tensor in both)
        self._set_axes("pad", self._get_axes("pad"), [pad or 0 for pad in self._get_axes("p")])
        super()._upgrade(version)
