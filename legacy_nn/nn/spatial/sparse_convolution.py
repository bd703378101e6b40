"""Convolutions of images in which not every plane meets every other, or each place has its own kernels."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.convolution import depthwise_convolution, linked_convolution, local_convolution
from ...functional.pooling import subsample
from ..core.arguments import default
from ..core.module import Formula
from ..core.registry import register
from .convolution import Convolution, PlanarConvolution
from .filter import Filter
from .window import Spatial

__all__ = [
    "SpatialConvolutionLocal",
    "SpatialConvolutionMap",
    "SpatialDepthWiseConvolution",
    "SpatialFullConvolutionMap",
    "SpatialSubSampling",
]


@register("nn.SpatialDepthWiseConvolution")
class SpatialDepthWiseConvolution(PlanarConvolution):
    """Gives `nOutputPlane` planes for each input plane. `bias` is (nOutputPlane, nInputPlane).

    As in Torch7, the memory of an `h x w` plane is read as `w x h`, so only square images come out right.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nInputPlane * nOutputPlane, oH, oW)`, with
    `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def _bias_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self.nInputPlane)

    def formula(self) -> Formula:
        weight = self._filters()
        if self.bias is not None and self.bias.shape != weight.shape[:2]:
            raise ValueError(f"bias has shape {tuple(self.bias.shape)}, not {tuple(weight.shape[:2])}")
        return partial(depthwise_convolution, weight=weight, bias=self.bias, stride=self._stride, padding=self._padding)


@register("nn.SpatialConvolutionLocal")
class SpatialConvolutionLocal(Convolution, Spatial):
    """A convolution of `iW` x `iH` images without shared weights.

    `weight` is (oH, oW, nOutputPlane, nInputPlane, kH, kW) and `bias` is (nOutputPlane, oH, oW).

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        iW: int,
        iH: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        padW = default(padW, 0)
        padH = default(padH, padW)
        self.iW, self.iH = int(iW), int(iH)
        self.oW = int((iW + 2 * padW - kW) // default(dW, 1)) + 1
        self.oH = int((iH + 2 * padH - kH) // default(dH, 1)) + 1
        if min(self.oW, self.oH) < 1:
            raise ValueError(f"a {kW}x{kH} kernel does not fit a {iW}x{iH} image")
        self._configure(nInputPlane, nOutputPlane, (kW, kH), (dW, dH), (padW, padH))

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.oH, self.oW, *super()._weight_shape())

    def _bias_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self.oH, self.oW)

    def formula(self) -> Formula:
        if self.bias is not None and self.bias.shape != self._bias_shape():
            raise ValueError(f"bias has shape {tuple(self.bias.shape)}, not {self._bias_shape()}")
        return partial(
            local_convolution,
            weight=self.weight.view(self._weight_shape()),
            bias=self.bias,
            input_size=(self.iH, self.iW),
            stride=self._stride,
            padding=self._padding,
        )

    def _summary(self) -> str:
        return super()._summary().replace(", ", f", {self.iW}x{self.iH}, ", 1)


class LinkedConvolution(Filter, Spatial):
    """Has one kernel in `weight` (links, kH, kW) for each row of `connTable`, which `nn.tables` makes."""

    _gradInput_is_optional: ClassVar[bool] = False
    _transposed: ClassVar[bool]

    # Integers, which a cast to half precision would not keep. Torch7 gets them back in the weight's type.
    connTable: Tensor
    nInputPlane: int
    nOutputPlane: int

    def __init__(self, conMatrix: Tensor, kW: int, kH: int, dW: int | None = 1, dH: int | None = 1) -> None:
        super().__init__()
        self._set_axes("k", (kW, kH))
        self._set_axes("d", (dW, dH), 1)
        self.connTable = torch.as_tensor(conMatrix).long()
        if self.connTable.dim() != 2 or self.connTable.shape[1] != 2 or self.connTable.min() < 1:
            raise ValueError("a connection table has rows of an input and an output plane, counted from 1")
        self.nInputPlane, self.nOutputPlane = self.connTable.amax(0).tolist()
        self._create_parameters((len(self.connTable), *self._kernel), (self.nOutputPlane,))

    def _fan_in(self) -> int:
        return math.prod(self._kernel)

    def reset(self, stdv: float | None = None) -> LinkedConvolution:
        super().reset(stdv)
        if stdv is None:
            outputs = self.connTable[:, 1].long() - 1
            spread = outputs.bincount(minlength=self.nOutputPlane).clamp(min=1).to(self.weight).sqrt()
            self.weight.div_(spread[outputs, None, None])
            if self.bias is not None:
                self.bias.div_(spread)
        return self

    def formula(self) -> Formula:
        links, planes = self.connTable.long(), (self.nInputPlane, self.nOutputPlane)
        if self.weight.dim() != 3 or links.shape != (len(self.weight), 2):
            raise ValueError(f"connTable has shape {tuple(links.shape)}, but weight has {tuple(self.weight.shape)}")
        if ((links < 1) | (links > links.new_tensor(planes))).any():
            raise ValueError(f"connTable names planes outside 1..{planes[0]} and 1..{planes[1]}")
        return partial(
            linked_convolution,
            weight=self.weight,
            bias=self.bias,
            links=links,
            planes=planes,
            stride=self._stride,
            transposed=self._transposed,
        )

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        self.connTable = self.connTable.long()

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"connTable": self.connTable.to(self.weight.dtype)}


@register("nn.SpatialConvolutionMap")
class SpatialConvolutionMap(LinkedConvolution):
    """A convolution along the links of a connection table.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W - kW) // dW + 1`.
    """

    _transposed: ClassVar[bool] = False

    def decayParameters(self, decay: float) -> None:
        for weight in self.parameters()[0]:
            weight.mul_(1 - decay)


@register("nn.SpatialFullConvolutionMap")
class SpatialFullConvolutionMap(LinkedConvolution):
    """A transposed convolution along the links of a connection table.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W - 1) * dW + kW`.
    """

    _transposed: ClassVar[bool] = True


@register("nn.SpatialSubSampling")
class SpatialSubSampling(Filter, Spatial):
    """The sum of each `kW` x `kH` window, times its plane's `weight`, plus its `bias`.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nInputPlane, oH, oW)`, with `oW = (W - kW) // dW + 1`.
    """

    def __init__(self, nInputPlane: int, kW: int, kH: int, dW: int | None = 1, dH: int | None = 1) -> None:
        super().__init__()
        self.nInputPlane = int(nInputPlane)
        self._set_axes("k", (kW, kH))
        self._set_axes("d", (dW, dH), 1)
        self._create_parameters((self.nInputPlane,), (self.nInputPlane,))

    def _fan_in(self) -> int:
        return math.prod(self._kernel)

    def formula(self) -> Formula:
        return partial(subsample, weight=self.weight, bias=self.bias, kernel_size=self._kernel, stride=self._stride)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Scripts gave it a weight for each place in the window, of which Torch7 reads only the first values.
        for name in ("weight", "gradWeight"):
            if isinstance(value := vars(self).get(name), Tensor) and value.numel() > self.nInputPlane:
                vars(self)[name] = value.flatten()[: self.nInputPlane]
