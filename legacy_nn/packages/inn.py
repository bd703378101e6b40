"""The layers of szagoruyko/imagine-nn, whose package is `inn`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from ..functional.planes import affine_planes, subtract_image
from ..functional.regions import roi_max_pool
from ..functional.sampling import stochastic_pool
from ..nn.core.arguments import default
from ..nn.core.container import Sequential
from ..nn.core.module import Formula, Module
from ..nn.core.parameterless import ShapePreserving
from ..nn.core.registry import register
from ..nn.layers.branching import Concat
from ..nn.spatial import local_normalization, max_pooling, pooling
from ._shared.bases import Replayed

__all__ = [
    "ConstAffine",
    "MeanSubtraction",
    "ROIPooling",
    "SpatialAveragePooling",
    "SpatialCrossResponseNormalization",
    "SpatialMaxPooling",
    "SpatialPyramidPooling",
    "SpatialSameResponseNormalization",
    "SpatialStochasticPooling",
]


@register("inn.SpatialConstAffine")
@register("inn.ConstAffine")
class ConstAffine(ShapePreserving):
    """`x * a + b`, with a pair for each plane, which is not trained: a frozen batch normalisation.

    As in Lua, the constructor ignores `inplace`, but the field of that name counts.

    Shape: `(N, nOutputPlane) or (N, nOutputPlane, H, W)`, unchanged.
    """

    inplace: bool = False

    def __init__(self, nOutputPlane: int, inplace: bool | None = False) -> None:
        super().__init__()
        self.a, self.b = torch.ones(nOutputPlane), torch.zeros(nOutputPlane)

    def reset(self, stdv: float | None = None) -> ConstAffine:
        self.a.fill_(1)
        self.b.zero_()
        return self

    def formula(self) -> Formula:
        return partial(affine_planes, scale=self.a, shift=self.b, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput * self.a.reshape(-1, *[1] * (input.dim() - 2))


@register("inn.ROIPooling")
class ROIPooling(Module):
    """Of `[images, regions]`, each region max-pooled to (planes, H, W).

    A region is (image, left, top, right, bottom), counted from 1 and scaled by `spatial_scale`.
    With `v2` the bins do not overlap; without it they are Fast R-CNN's.

    Shape: `[(N, C, height, width), (R, 5)] -> (R, C, H, W)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("indices",)
    _state_fields: ClassVar[tuple[str, ...]] = ("gradInput_rois", "gradInput_boxes")

    v2: bool = False

    def __init__(self, W: int, H: int, spatial_scale: float | None = 1) -> None:
        super().__init__()
        self.W, self.H = W, H
        self.spatial_scale = default(spatial_scale, 1)
        self.gradInput = []
        self.v2 = True

    def setSpatialScale(self, scale: float) -> ROIPooling:
        self.spatial_scale = scale
        return self

    def formula(self) -> Formula:
        return partial(roi_max_pool, size=(self.H, self.W), spatial_scale=self.spatial_scale, rounded=self.v2)


@register("inn.MeanSubtraction")
class MeanSubtraction(Module):
    """Subtracts the image `mean` from each image.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.mean = mean

    def formula(self) -> Formula:
        # A forward in Torch7 leaves the mean expanded over the batch.
        return partial(subtract_image, mean=self.mean[0] if self.mean.dim() == 4 else self.mean)


class _RoundingUp(Module):
    """Pooling that is always in ceil mode, as Caffe's is."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.ceil_mode = True

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        self.ceil_mode = True


@register("inn.SpatialMaxPooling")
class SpatialMaxPooling(_RoundingUp, max_pooling.SpatialMaxPooling):
    """nn.SpatialMaxPooling in ceil mode.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`.
    """


@register("inn.SpatialAveragePooling")
class SpatialAveragePooling(_RoundingUp, pooling.SpatialAveragePooling):
    """nn.SpatialAveragePooling in ceil mode.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`.
    """

    divide: bool = True


@register("inn.SpatialCrossResponseNormalization")
class SpatialCrossResponseNormalization(local_normalization.SpatialCrossMapLRN):
    """The earlier name of nn.SpatialCrossMapLRN.

    Shape: `([N,] C, H, W)`, unchanged.
    """


@register("inn.LocalResponseNormalization", when=lambda fields: "modules" in fields)
@register("inn.SpatialSameResponseNormalization", when=lambda fields: "modules" in fields)
class SpatialSameResponseNormalization(Sequential):
    """`x / (1 + alpha * mean(x^2))^beta`, where the mean is over `size` x `size` pixels of one plane.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(self, size: int | None = 3, alpha: float | None = 5e-5, beta: float | None = 0.75) -> None:
        super().__init__()
        size, self.alpha, self.beta = default(size, 3), default(alpha, 5e-5), default(beta, 0.75)
        divisor = Sequential().add(nn.Square()).add(nn.SpatialAveragePooling(size, size, 1, 1, size // 2, size // 2))
        divisor.add(nn.MulConstant(self.alpha, True)).add(nn.AddConstant(1, True)).add(nn.Power(self.beta))
        self.add(nn.ConcatTable().add(nn.Identity()).add(divisor)).add(nn.CDivTable())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Until the end of 2015, `modules` was one Sequential.
        if isinstance(self.modules, Sequential):
            self.modules = self.modules.modules


@register("inn.SpatialPyramidPooling")
class SpatialPyramidPooling(Concat):
    """Adaptive max pooling to each (width, height) of `levels`, flattened and joined. The batch is optional.

    Shape: `([N,] C, H, W) -> ([N,] C * sum of width * height over the levels)`.
    """

    def __init__(self, *levels: Sequence[Any]) -> None:
        super().__init__(-1)
        self.pyr = [list(level) for level in (levels[0] if isinstance(levels[0][0], Sequence) else levels)]
        for width, height in self.pyr:
            level = Sequential().add(nn.SpatialAdaptiveMaxPooling(width, height))
            self.add(level.add(nn.View(-1).setNumInputDims(3)).add(nn.Contiguous()))

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Torch7 sets this to the last dimension in every forward.
        self.dimension = -1
        # Until the end of 2015, it held a Concat.
        if "module" in vars(self):
            self.modules = vars(self).pop("module").modules


@register("inn.SpatialStochasticPooling")
class SpatialStochasticPooling(Replayed):
    """Draws an entry of each window in proportion to its size. Evaluation gives that draw's mean.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("indices",)

    def __init__(self, kW: int, kH: int, dW: int | None = None, dH: int | None = None) -> None:
        super().__init__()
        self.kW, self.kH, self.dW, self.dH = kW, kH, default(dW, kW), default(dH, kH)
        self.train = True

    def formula(self) -> Formula:
        kernel, stride = (self.kH, self.kW), (self.dH, self.dW)
        return partial(stochastic_pool, kernel_size=kernel, stride=stride, training=bool(self.train))
