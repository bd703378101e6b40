"""nnx's layers that change the size of an image."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from ...functional import resampling
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.autodiff import substituted
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register
from ...nn.spatial.borders import ImagePadding
from ...t7.values import Storage
from ._options import or_one_table

_MODES = ("simple", "average", "bilinear")


@register("nn.SpatialPadding")
class SpatialPadding(ImagePadding):
    """Pads dimensions `y_dim` and `x_dim` with `val`. Negative amounts crop, and missing ones copy the left.

    Shape: `(C, H, W) -> (C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    y_dim: int = 2
    x_dim: int = 3
    val: float = 0

    def __init__(
        self,
        pad_l: int,
        pad_r: int | None = None,
        pad_t: int | None = None,
        pad_b: int | None = None,
        y_dim: int | None = 2,
        x_dim: int | None = 3,
        val: float | None = 0,
    ) -> None:
        super().__init__(pad_l, pad_r, pad_t, pad_b)
        self.y_dim, self.x_dim, self.val = default(y_dim, 2), default(x_dim, 3), default(val, 0)

    def formula(self) -> Formula:
        dims: dict[str, Any] = {"y_dim": self.y_dim - 1, "x_dim": self.x_dim - 1}
        return partial(resampling.pad_two_dims, padding=self._amounts(), value=self.val, **dims)


class _Sized(Module):
    """A layer whose output has the size `oheight` x `owidth`, or else the input's times `rheight` and `rwidth`."""

    rwidth: float | None = None
    rheight: float | None = None
    owidth: int | None = None
    oheight: int | None = None

    def _sizes(self) -> dict[str, Any]:
        return {"size": (self.oheight, self.owidth), "ratio": (self.rheight, self.rwidth)}


@register("nn.SpatialReSampling")
class SpatialReSampling(_Sized):
    """Bilinear resizing, corners aligned, to a size or by a ratio. The batch is optional.

    As in Torch7, the first forward turns a ratio into a size, which then holds for every input.

    Shape: `([N,] C, H, W) -> ([N,] C, oheight, owidth)`.
    """

    @or_one_table
    def __init__(
        self,
        rwidth: float | None = None,
        rheight: float | None = None,
        owidth: int | None = None,
        oheight: int | None = None,
    ) -> None:
        super().__init__()
        self.rwidth, self.rheight, self.owidth, self.oheight = rwidth, rheight, owidth, oheight

    def formula(self) -> Formula:
        return partial(resampling.resample_bilinear, **self._sizes())

    def _compute(self, input: Tensor) -> Tensor:
        output = self.formula()(input)
        self.oheight, self.owidth = output.shape[-2:]
        return output  # type: ignore[no-any-return]

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        # As in Torch7, it is gradOutput that gives the size, so one layer can undo resizings to several.
        sizes = gradOutput.shape[-2:] if gradOutput.dim() == input.dim() else (self.oheight, self.owidth)
        with substituted(self, {"oheight": sizes[0], "owidth": sizes[1]}):
            return super()._backward(input, gradOutput, step)


class _AlongTwoDims(Module):
    """A layer for images in dimensions `yDim` and `xDim`, which are neighbours."""

    yDim: int = 2
    xDim: int = 3

    def _set_dims(self, yDim: int | None, xDim: int | None) -> None:
        self.yDim, self.xDim = default(yDim, 2), default(xDim, 3)
        if self.yDim < 1 or self.xDim != self.yDim + 1:
            raise ValueError(f"yDim counts from 1 and xDim must follow it, but they are {yDim} and {xDim}")

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"inputSize": Storage([1] * 4), "outputSize": Storage([1] * 4)}


@register("nn.SpatialReSamplingEx")
class SpatialReSamplingEx(_Sized, _AlongTwoDims):
    """Resizes to a size or by a ratio. `mode` is "simple", "average" or "bilinear".

    Shape: `([N,] C, H, W) -> ([N,] C, oheight, owidth)`.
    """

    @or_one_table
    def __init__(
        self,
        rwidth: float | None = None,
        rheight: float | None = None,
        owidth: int | None = None,
        oheight: int | None = None,
        mode: str | None = "simple",
        yDim: int | None = 2,
        xDim: int | None = 3,
    ) -> None:
        super().__init__()
        self.rwidth, self.rheight, self.owidth, self.oheight = rwidth, rheight, owidth, oheight
        self.mode = default(mode, "simple")
        if self.mode not in _MODES:
            raise ValueError(f"mode is one of {_MODES}, not {mode!r}")
        self.mode_c = _MODES.index(self.mode)
        self._set_dims(yDim, xDim)

    def formula(self) -> Formula:
        return partial(resampling.resample, **self._sizes(), mode=_MODES[self.mode_c], dim=self.yDim - 1)


@register("nn.SpatialUpSampling")
class SpatialUpSampling(_AlongTwoDims):
    """Repeats each pixel `dW` times across and `dH` times down.

    Shape: `(C, H, W) -> (C, H * dH, W * dW)`.
    """

    @or_one_table
    def __init__(self, dW: int, dH: int, yDim: int | None = 2, xDim: int | None = 3) -> None:
        super().__init__()
        self.dW, self.dH = dW, dH
        self._set_dims(yDim, xDim)

    def formula(self) -> Formula:
        return partial(resampling.repeat_pixels, factors=(self.dH, self.dW), dim=self.yDim - 1)


@register("nn.SpatialDownSampling")
class SpatialDownSampling(Module):
    """The mean of each block of `rH` x `rW` pixels.

    Shape: `(C, H, W) -> (C, H // rH, W // rW)`.
    """

    @or_one_table
    def __init__(self, rW: int, rH: int) -> None:
        super().__init__()
        self.rW, self.rH = rW, rH

    def formula(self) -> Formula:
        return partial(resampling.average_blocks, factors=(self.rH, self.rW))


@register("nn.SpatialMaxSampling")
class SpatialMaxSampling(Module):
    """Resizes to `oheight` x `owidth` by the maximum of each window.

    Shape: `(C, H, W) -> (C, oheight, owidth)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("indices",)

    @or_one_table
    def __init__(self, owidth: int, oheight: int) -> None:
        super().__init__()
        self.owidth, self.oheight = owidth, oheight

    def formula(self) -> Formula:
        return partial(resampling.max_sample, size=(self.oheight, self.owidth))


@register("nn.PixelSort")
class PixelSort(Module):
    """The inverse of PixelShuffle: blocks of pixels become planes. The batch is optional.

    Shape: `([N,] C, H * r, W * r) -> ([N,] C * r * r, H, W)`.
    """

    def __init__(self, downscaleFactor: int) -> None:
        super().__init__()
        self.downscaleFactor, self.downscaleFactorSquared = downscaleFactor, downscaleFactor**2

    def formula(self) -> Formula:
        return partial(resampling.pixel_unshuffle, factor=self.downscaleFactor)
