"""The layers of jcjohnson/fast-neural-style."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ..functional.style import gram_matrix, shave
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register
from ._shared.bases import VariationPenalty
from ._shared.instance_norm import InstanceNorm

__all__ = ["GramMatrix", "InstanceNormalization", "ShaveImage", "TotalVariation"]


@register("nn.InstanceNormalization", when=lambda fields: "prev_N" in fields and "affine" not in fields)
class InstanceNormalization(InstanceNorm):
    """Normalises each plane of each image by its own statistics, then applies `weight` and `bias`.

    Shape: `([N,] nOutput, H, W)`, unchanged.
    """

    def __init__(self, nOutput: int, eps: float | None = 1e-5) -> None:
        super().__init__(nOutput, eps, affine=True)
        self.prev_N = -1


@register("nn.ShaveImage", when=lambda fields: "size" in fields)
class ShaveImage(Module):
    """Cuts `size` pixels from every side of (batch, planes, height, width).

    Shape: `(N, C, H, W) -> (N, C, H - 2 * size, W - 2 * size)`.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def formula(self) -> Formula:
        return partial(shave, size=self.size)


@register("nn.TotalVariation", when=lambda fields: "strength" in fields)
class TotalVariation(VariationPenalty):
    """The identity. Backward adds `strength` times the gradient of the squared total variation.

    Shape: `(N, C, H, W)`, unchanged.
    """


@register("nn.GramMatrix", when=lambda fields: "normalize" in fields)
class GramMatrix(Module):
    """The dot products between an image's planes, divided by its element count if `normalize`.

    Shape: `([N,] C, H, W) -> ([N,] C, C)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("buffer",)

    def __init__(self, normalize: bool | None = True) -> None:
        super().__init__()
        self.normalize = normalize is not False

    def formula(self) -> Formula:
        return partial(gram_matrix, normalize=self.normalize)
