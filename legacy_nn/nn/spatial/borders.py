"""Padding of images and volumes. Negative amounts crop."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional.borders import pad_borders
from ..core.arguments import default
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .window import checked_gradient

__all__ = [
    "SpatialReflectionPadding",
    "SpatialReplicationPadding",
    "SpatialZeroPadding",
    "VolumetricReplicationPadding",
]

_BACKWARD = {
    ("reflect", 4): torch.ops.aten.reflection_pad2d_backward.default,
    ("replicate", 4): torch.ops.aten.replication_pad2d_backward.default,
    ("replicate", 6): torch.ops.aten.replication_pad3d_backward.default,
}


class BorderPadding(Module):
    """Grows each plane on every side. A side that is not given copies the left one."""

    _mode: ClassVar[str]
    _sides: ClassVar[tuple[str, ...]] = ("pad_l", "pad_r", "pad_t", "pad_b")

    def _set_sides(self, left: int, *others: int | None) -> None:
        vars(self).update(zip(self._sides, (default(amount, left) for amount in (left, *others)), strict=True))

    def _amounts(self) -> tuple[int, ...]:
        return tuple(int(getattr(self, side)) for side in self._sides)

    def formula(self) -> Formula:
        return partial(pad_borders, padding=self._amounts(), mode=self._mode)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        amounts, shape = self._amounts(), list(input.shape)
        for side, amount in enumerate(amounts):
            shape[-1 - side // 2] += amount
        gradOutput = checked_gradient(gradOutput, shape)
        if self._mode == "constant":
            return F.pad(gradOutput, [-amount for amount in amounts])
        return _BACKWARD[self._mode, len(amounts)](gradOutput, input, amounts)


class ImagePadding(BorderPadding):
    """Pads (batch, planes, height, width) on the left, right, top and bottom. The batch is optional."""

    def __init__(
        self, pad_l: int, pad_r: int | None = None, pad_t: int | None = None, pad_b: int | None = None
    ) -> None:
        super().__init__()
        self._set_sides(pad_l, pad_r, pad_t, pad_b)

    def _summary(self) -> str:
        return "(l={}, r={}, t={}, b={})".format(*self._amounts())


@register("nn.SpatialZeroPadding")
class SpatialZeroPadding(ImagePadding):
    """Pads images with zeros.

    Shape: `([N,] C, H, W) -> ([N,] C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    _mode: ClassVar[str] = "constant"


@register("nn.SpatialReflectionPadding")
class SpatialReflectionPadding(ImagePadding):
    """Pads images with their mirror image, without repeating the edge.

    Shape: `([N,] C, H, W) -> ([N,] C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    _mode: ClassVar[str] = "reflect"


@register("nn.SpatialReplicationPadding")
class SpatialReplicationPadding(ImagePadding):
    """Pads images by repeating their edges.

    Shape: `([N,] C, H, W) -> ([N,] C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    _mode: ClassVar[str] = "replicate"


@register("nn.VolumetricReplicationPadding")
class VolumetricReplicationPadding(BorderPadding):
    """Pads (batch, planes, time, height, width) by repeating its faces. The batch is optional.

    Shape: `([N,] C, T, H, W) -> ([N,] C, pfront + T + pback, ptop + H + pbottom, pleft + W + pright)`.
    """

    _mode: ClassVar[str] = "replicate"
    _sides: ClassVar[tuple[str, ...]] = ("pleft", "pright", "ptop", "pbottom", "pfront", "pback")

    def __init__(
        self,
        pleft: int,
        pright: int | None = None,
        ptop: int | None = None,
        pbottom: int | None = None,
        pfront: int | None = None,
        pback: int | None = None,
    ) -> None:
        super().__init__()
        self._set_sides(pleft, pright, ptop, pbottom, pfront, pback)

    def _summary(self) -> str:
        return "(left={}, right={}, top={}, bottom={}, front={}, back={})".format(*self._amounts())
