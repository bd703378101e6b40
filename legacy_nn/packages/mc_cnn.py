"""The layers of jzbontar/mc-cnn and its criteria."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch

from ..functional.addons import padded_log_softmax
from ..functional.matching import pair_margin, pair_products
from ..functional.planes import mix_planes, unit_pixels
from ..nn.core.criterion import Criterion
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register
from ..nn.criteria.pointwise import BCECriterion

__all__ = [
    "BCECriterion2",
    "Margin2",
    "Normalize2",
    "SpatialConvolution1_fw",
    "SpatialLogSoftMax",
    "StereoJoin",
    "StereoJoin1",
]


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


@register("nn.StereoJoin1")
class StereoJoin1(Module):
    """The dot product over planes of samples 1 and 2, 3 and 4, and so on.

    Shape: `(2 * N, C, H, W) -> (N, 1, H, W)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("tmp",)

    def formula(self) -> Formula:
        return partial(pair_products)


@register("nn.StereoJoin", when=lambda fields: "disp_max" in fields)
class StereoJoin(Module):
    """The last layer of mc-cnn's saved fast networks. It cannot run in Torch7 either, and mc-cnn removes it.

    Shape: none, as it raises.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("output_L",)

    def __init__(self, disp_max: int) -> None:
        super().__init__()
        self.disp_max, self.direction = disp_max, -1

    def formula(self) -> Formula:
        raise ValueError("this layer never ran in Torch7 either: take it off with model.remove(), as mc-cnn does")


@register("nn.SpatialLogSoftMax", when=lambda fields: "constant_present" in fields)
class SpatialLogSoftMax(Module):
    """`x - max - log(sum(exp(x - max)) + constant)` over the planes.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    _is_namesake: ClassVar[bool] = True

    constant: float | None = None

    def __init__(self, constant: float | None = None) -> None:
        super().__init__()
        self.constant, self.constant_present = constant, constant is not None

    def formula(self) -> Formula:
        return partial(padded_log_softmax, constant=self.constant or 0)


@register("nn.BCECriterion2")
class BCECriterion2(BCECriterion):
    """nn.BCECriterion, without weights.

    Shape: `(...), (...) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()


@register("nn.Margin2")
class Margin2(Criterion):
    """The mean of `max(0, margin - match + mismatch)`, or of half its square if `pow` is 2. It takes no target.

    Shape: `(2 * N, 1, 1, 1) -> loss`, with each match before its mismatch.
    """

    def __init__(self, margin: float, pow: int) -> None:
        super().__init__()
        self.margin, self.pow, self.tmp = margin, pow, torch.empty(0)

    def formula(self) -> Formula:
        if self.pow not in (1, 2):
            raise ValueError(f"pow is 1 or 2, not {self.pow}")
        return partial(pair_margin, margin=self.margin, squared=self.pow == 2)
