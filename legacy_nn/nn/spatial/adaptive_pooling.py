"""Pooling whose windows follow the size of the input: adaptive and fractional."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.adaptive_pooling import adaptive_average_pool, adaptive_max_pool, fractional_max_pool, sample_shape
from ..core.module import Formula
from ..core.registry import register
from .pooling import Reducer

__all__ = [
    "SpatialAdaptiveAveragePooling",
    "SpatialAdaptiveMaxPooling",
    "SpatialFractionalMaxPooling",
    "VolumetricFractionalMaxPooling",
]


class AdaptivePooling(Reducer):
    """Covers each plane of (batch, planes, height, width) with `W` x `H` windows. The batch is optional."""

    def __init__(self, W: int, H: int) -> None:
        super().__init__()
        self.W, self.H = int(W), int(H)


@register("nn.SpatialAdaptiveAveragePooling")
class SpatialAdaptiveAveragePooling(AdaptivePooling):
    """The means of `W` x `H` windows that cover the image.

    Shape: `([N,] C, height, width) -> ([N,] C, H, W)`.
    """

    def formula(self) -> Formula:
        return partial(adaptive_average_pool, output_size=(int(self.H), int(self.W)))


@register("nn.SpatialAdaptiveMaxPooling")
class SpatialAdaptiveMaxPooling(AdaptivePooling):
    """The maxima of `W` x `H` windows that cover the image.

    Shape: `([N,] C, height, width) -> ([N,] C, H, W)`.
    """

    def formula(self) -> Formula:
        return partial(adaptive_max_pool, output_size=(int(self.H), int(self.W)))


class FractionalMaxPooling(Reducer):
    """The maxima of windows that each forward places at random, in training and evaluation alike."""

    _state_fields: ClassVar[tuple[str, ...]] = ("indices", "randomSamples")
    # The fields' suffixes, in the order of Lua's arguments. The tensor's dimensions run the other way.
    _axes: ClassVar[str]

    randomSamples: Tensor | None = None
    # Despite its name, true keeps the windows.
    newRandomPool: bool = False

    def __init__(self, pool_size: Sequence[int], output: Sequence[float]) -> None:
        super().__init__()
        if min(pool_size) < 2:
            raise ValueError("a window must be at least 2 wide")
        if not (min(output) >= 1 or 0 < min(output) <= max(output) < 1):
            raise ValueError(f"the output is given by sizes, or by ratios between 0 and 1, not by {tuple(output)}")
        for axis, length, amount in zip(self._axes, pool_size, output, strict=True):
            vars(self).update({f"poolSize{axis}": length, f"{'out' if amount >= 1 else 'ratio'}{axis}": amount})

    def fixPoolingRegions(self, val: bool | None = True) -> FractionalMaxPooling:
        """Keep the windows for as long as the batch size and the number of planes stay the same."""
        self.newRandomPool = val is not False
        return self

    def _along_axes(self, prefix: str, kind: type = int) -> Any:
        values = [vars(self).get(prefix + axis) for axis in reversed(self._axes)]
        return None if None in values else tuple(map(kind, values))

    def formula(self) -> Formula:
        fixed = self.newRandomPool and self.randomSamples is not None and self.randomSamples.numel()
        return partial(
            fractional_max_pool,
            kernel_size=self._along_axes("poolSize"),
            output_size=self._along_axes("out"),
            output_ratio=self._along_axes("ratio", float),
            samples=self.randomSamples if fixed else None,
        )

    def _has_samples_for(self, input: Tensor) -> bool:
        return self.randomSamples is not None and self.randomSamples.shape == sample_shape(input, len(self._axes))

    def _compute(self, input: Tensor) -> Tensor:
        if not (self.newRandomPool and self._has_samples_for(input)):
            self.randomSamples = torch.rand(
                sample_shape(input, len(self._axes)), dtype=input.dtype, device=input.device
            )
        return self._recompute(input)

    def _recompute(self, input: Tensor) -> Tensor:
        if not self._has_samples_for(input):
            raise ValueError("backward needs the windows that forward draws: call forward first")
        return self.formula()(input, samples=self.randomSamples)

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Torch7 asks the samples for their size, which an empty tensor does not have.
        return fields if self.randomSamples is None or self.randomSamples.numel() else fields | {"randomSamples": None}

    def _summary(self) -> str:
        output, window = self._along_axes("out") or self._along_axes("ratio", float), self._along_axes("poolSize")
        return f"({'x'.join(map(str, output[::-1]))}, {','.join(map(str, window[::-1]))})"


@register("nn.SpatialFractionalMaxPooling")
class SpatialFractionalMaxPooling(FractionalMaxPooling):
    """Fractional max pooling of images. `arg1` and `arg2` are the output's width and height, or ratios below 1.

    Shape: `([N,] C, H, W) -> ([N,] C, arg2, arg1)`.
    """

    _axes: ClassVar[str] = "WH"

    def __init__(self, poolSizeW: int, poolSizeH: int, arg1: float, arg2: float) -> None:
        super().__init__((poolSizeW, poolSizeH), (arg1, arg2))


@register("nn.VolumetricFractionalMaxPooling")
class VolumetricFractionalMaxPooling(FractionalMaxPooling):
    """Fractional max pooling of (batch, planes, height, width, time): unlike elsewhere, time comes last.

    Shape: `([N,] C, H, W, T) -> ([N,] C, outH, outW, outT)`.
    """

    _axes: ClassVar[str] = "TWH"

    def __init__(self, poolSizeT: int, poolSizeW: int, poolSizeH: int, arg1: float, arg2: float, arg3: float) -> None:
        super().__init__((poolSizeT, poolSizeW, poolSizeH), (arg1, arg2, arg3))
