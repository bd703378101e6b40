"""dpnn's layers that disturb their input in training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.regions import uniform_crop
from ...functional.sampling import drop_border, drop_everything, shift_colors, shift_principal_colors
from ...nn.core.arguments import default
from ...nn.core.module import Formula
from ...nn.core.registry import register
from .._shared.bases import Replayed
from ..nnx import SpatialReSampling


class _Dropping(Replayed):
    p: float

    def __init__(self, p: float | None = None) -> None:
        super().__init__()
        self.p = default(p, type(self).p)
        if not 0 <= self.p < 1:
            raise ValueError(f"p must be at least 0 and below 1, not {p}")
        self.train = True

    def setp(self, p: float) -> None:
        self.p = p

    def _summary(self) -> str:
        return f"({self.p:f})"


@register("nn.TotalDropout")
class TotalDropout(_Dropping):
    """In training, zeroes the whole input with probability `p`, by default 0.5. `noise` is then 0, and otherwise 1.

    Shape: `(...) -> (...)`.
    """

    p: float = 0.5

    def formula(self) -> Formula:
        return partial(drop_everything, p=self.p, training=bool(self.train))

    def _compute(self, input: Tensor) -> Tensor:
        self.noise = int(self.formula()(torch.ones((), device="cpu")))
        return input * self.noise

    def _recompute(self, input: Tensor) -> Tensor:
        return input * self.noise if self.train else input.clone()


@register("nn.SpatialRegionDropout")
class SpatialRegionDropout(_Dropping):
    """In training, zeroes the share `p` of the images along one side, by default 0.2, and divides by `1 - p`.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("noise",)

    p: float = 0.2

    def formula(self) -> Formula:
        return partial(drop_border, p=self.p, training=bool(self.train))


@register("nn.SpatialUniformCrop")
class SpatialUniformCrop(Replayed):
    """Crops images to `oheight` x `owidth`: at a random place in training, and otherwise near the centre.

    With `scale`, a (min, max), training crops a patch that many times larger and resizes it.

    Shape: `([N,] C, H, W) -> ([N,] C, oheight, owidth)`.
    """

    scale: Any = None

    def __init__(
        self, oheight: int, owidth: int | None = None, scale: Sequence[float] | Mapping[str, float] | None = None
    ) -> None:
        super().__init__()
        self.oheight, self.owidth = oheight, default(owidth, oheight)
        if scale is not None:
            self.scale = dict(scale) if isinstance(scale, Mapping) else list(scale)
            self.scaler = SpatialReSampling(owidth=self.owidth, oheight=oheight)

    def formula(self) -> Formula:
        scale = self.scale or (1, 1)
        scales = (scale["min"], scale["max"]) if isinstance(scale, Mapping) else tuple(scale)
        return partial(uniform_crop, size=(self.oheight, self.owidth), scales=scales, training=self.train is not False)


@register("nn.SimpleColorTransform")
class SimpleColorTransform(Replayed):
    """In training, shifts each plane of each image by a uniform draw within its entry of `range`.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(self, inputChannels: int, range: Tensor) -> None:
        super().__init__()
        if range.numel() != inputChannels:
            raise ValueError(f"range must have an entry for each of the {inputChannels} channels")
        self.inputChannels, self.range = inputChannels, range
        self.train = True

    def formula(self) -> Formula:
        return partial(shift_colors, limits=self.range, training=bool(self.train))


@register("nn.PCAColorTransform")
class PCAColorTransform(Replayed):
    """AlexNet's colour noise: in training, adds the eigenvectors times the eigenvalues and normal draws.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(self, inputChannels: int, eigenVectors: Tensor, eigenValues: Tensor, std: float | None = 0.1) -> None:
        super().__init__()
        if eigenVectors.shape != (inputChannels, inputChannels) or eigenValues.numel() != inputChannels:
            raise ValueError(f"there must be {inputChannels} eigenvalues, and as many eigenvectors of that length")
        self.inputChannels, self.eigenVectors, self.eigenValues = inputChannels, eigenVectors, eigenValues
        self.std = default(std, 0.1)
        self.train = True

    def formula(self) -> Formula:
        vectors, values = self.eigenVectors, self.eigenValues
        return partial(shift_principal_colors, vectors=vectors, values=values, std=self.std, training=bool(self.train))
