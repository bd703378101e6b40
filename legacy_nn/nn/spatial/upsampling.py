"""Layers that enlarge images and volumes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from ...functional import old_releases
from ...functional.upsampling import pixel_shuffle, upsample, upsample_image
from ...t7.values import Storage
from ..core.changed import Changed
from ..core.module import Formula, Module
from ..core.registry import register

__all__ = ["PixelShuffle", "SpatialUpSamplingBilinear", "SpatialUpSamplingNearest", "UpSampling"]


class Resizing(Module):
    """Enlarges by `scale_factor`, or else resizes to `odepth`, `oheight` and `owidth`."""

    _largest_rank: ClassVar[int] = 4

    scale_factor: int | None = None
    odepth: int | None = None
    oheight: int | None = None
    owidth: int | None = None

    def __init__(self, params: int | Mapping[str, int]) -> None:
        super().__init__()
        if isinstance(params, Mapping):
            if "oheight" not in params or "owidth" not in params:
                raise ValueError("a size needs oheight and owidth")
            self.odepth, self.oheight, self.owidth = params.get("odepth"), params["oheight"], params["owidth"]
        elif params < 1 or params != int(params):
            raise ValueError(f"the scale must be a whole number of at least 1, not {params}")
        else:
            self.scale_factor = int(params)

    def _size(self) -> tuple[int, ...] | None:
        lengths = (self.odepth, self.oheight, self.owidth)
        return tuple(int(length) for length in lengths if length is not None) if self.scale_factor is None else None

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {
            name: Storage([0] * self._largest_rank) for name in ("inputSize", "outputSize")
        }


@register("nn.SpatialUpSamplingNearest")
class SpatialUpSamplingNearest(Resizing):
    """Repeats each pixel of (batch, planes, height, width) `scale` times in both directions.

    Shape: `([N,] C, H, W) -> ([N,] C, H * scale, W * scale)`.
    """

    def __init__(self, scale: int) -> None:
        super().__init__(scale)

    def formula(self) -> Formula:
        return partial(upsample_image, scale_factor=self.scale_factor, size=None, mode="nearest")


@register("nn.SpatialUpSamplingBilinear")
class SpatialUpSamplingBilinear(Changed, Resizing):
    """Interpolates images with their corners aligned. `params` is a factor, or `{"oheight": h, "owidth": w}`.

    Shape: `([N,] C, H, W) -> ([N,] C, oheight, owidth)`.
    """

    def formula(self) -> Formula:
        if self.oldMaths and self.scale_factor is not None:
            return partial(old_releases.upsample_between_pixels, scale_factor=self.scale_factor)
        return partial(upsample_image, scale_factor=self.scale_factor, size=self._size(), mode="linear")

    def _summary(self) -> str:
        return f"({self.oheight}, {self.owidth})" if self.scale_factor is None else f"({self.scale_factor})"


@register("nn.UpSampling")
class UpSampling(Resizing):
    """Enlarges a batch of images or volumes. Any `mode` but "linear", "bilinear" and "trilinear" means "nearest".

    Shape: `(N, C, [T,] H, W) -> (N, C, [odepth,] oheight, owidth)`.
    """

    _largest_rank: ClassVar[int] = 5

    mode: str = "nearest"

    def __init__(self, params: int | Mapping[str, int], mode: str | None = "nearest") -> None:
        super().__init__(params)
        self.mode = "linear" if mode in ("linear", "bilinear", "trilinear") else "nearest"
        if self.mode == "nearest" and self.scale_factor is None:
            raise ValueError("nearest-neighbour upsampling takes a factor, not a size")

    def formula(self) -> Formula:
        return partial(upsample, scale_factor=self.scale_factor, size=self._size(), mode=self.mode)

    def _summary(self) -> str:
        size = self._size()
        return f"({f'{self.scale_factor}x' if size is None else 'x'.join(map(str, size))}, {self.mode})"


@register("nn.PixelShuffle")
class PixelShuffle(Module):
    """Turns (batch, planes * r^2, height, width) into (batch, planes, height * r, width * r).

    Shape: `([N,] C * r * r, H, W) -> ([N,] C, H * r, W * r)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_intermediateShape", "_outShape", "_shuffleIn", "_shuffleOut")

    def __init__(self, upscaleFactor: int) -> None:
        super().__init__()
        self.upscaleFactor = int(upscaleFactor)
        self.upscaleFactorSquared = self.upscaleFactor**2

    def formula(self) -> Formula:
        return partial(pixel_shuffle, factor=self.upscaleFactor)
