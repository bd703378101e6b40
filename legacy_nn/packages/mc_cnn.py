"""The layers of jzbontar/mc-cnn that compute its features and its matching cost."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch

from ..functional.planes import mix_planes, unit_pixels
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register

__all__ = ["Normalize2", "SpatialConvolution1_fw"]


@register("nn.Normalize2")
class Normalize2(Module):
    """Divides each pixel of (batch, planes, height, width) by `sqrt(sum(x^2) + 1e-5)` over its planes.

    Shape: `(N, C, H, W)`, unchanged.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("norm",)

    def formula(self) -> Formula:
        return partial(unit_pixels)


@register("nn.SpatialConvolution1_fw")
class SpatialConvolution1_fw(Module):
    """A 1x1 convolution with `weight` (outputSize, inputSize). It starts as zeros, to be copied from a Linear.

    Shape: `([N,] inputSize, H, W) -> ([N,] outputSize, H, W)`.
    """

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self.weight, self.bias = torch.zeros(outputSize, inputSize), torch.zeros(1, outputSize, 1, 1)

    def formula(self) -> Formula:
        return partial(mix_planes, weight=self.weight, bias=self.bias)
