"""dpnn's plain layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import nn
from ...functional.addons import entropy_bonus, mean_row_entropy, position_of_max, reverse_table
from ...functional.planes import binary_convolution, standardize_planes
from ...functional.regions import glimpse
from ...functional.surrogate import clip_passing_gradient
from ...nn.core.activity import Activity
from ...nn.core.arguments import default, from_one
from ...nn.core.container import ConcatTable, Sequential
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.parameterless import Parameterless, ShapePreserving
from ...nn.core.registry import register
from ...nn.spatial.convolution import SpatialConvolution
from ...t7.values import typename
from ..nnx import SpatialReSampling


@register("nn.ArgMax")
class ArgMax(Parameterless):
    """Where the maximum along `dim` is, counted from 1. An input of more than `nInputDim` dimensions is a batch.

    Shape: `(*before, n, *after) -> (*before, *after)`.
    """

    def __init__(self, dim: int | None = 1, nInputDim: int | None = 9999, asLong: bool | None = True) -> None:
        super().__init__()
        self.dim = default(dim, 1)
        self.nInputDim = default(nInputDim, 9999)
        self.asLong = asLong is not False
        if self.asLong:
            self.output = torch.empty(0, dtype=torch.int64)

    def formula(self) -> Formula:
        return partial(position_of_max, dim=from_one(self.dim), sample_dims=self.nInputDim, as_long=self.asLong)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return torch.zeros_like(input)


@register("nn.Clip", when=lambda fields: "minval" in fields)
class Clip(ShapePreserving):
    """Clamps to `minval`..`maxval`. The gradient passes unchanged.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, minval: float, maxval: float) -> None:
        super().__init__()
        self.minval, self.maxval = minval, maxval

    def formula(self) -> Formula:
        return partial(clip_passing_gradient, low=self.minval, high=self.maxval, inplace=False)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput


@register("nn.ReverseTable")
class ReverseTable(Parameterless):
    """A list in reverse order.

    Shape: `[x1, ..., xn] -> [xn, ..., x1]`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.output, self.gradInput = [], []

    def formula(self) -> Formula:
        return partial(reverse_table)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return reverse_table(gradOutput)


@register("nn.SpatialFeatNormalization")
class SpatialFeatNormalization(Module):
    """`(x - mean) / std`, with a fixed pair for each plane of an image.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(self, mean: Tensor, std: Tensor | None = None) -> None:
        super().__init__()
        if mean.dim() != 1:
            raise ValueError("mean and std must be vectors")
        self.noOfFeats = len(mean)
        self.mean = torch.empty(len(mean)).copy_(mean)
        self.std = torch.ones(len(mean)) if std is None else torch.empty(len(mean)).copy_(std.reshape(mean.shape))

    def formula(self) -> Formula:
        return partial(standardize_planes, mean=self.mean, std=self.std)


@register("nn.CategoricalEntropy")
class CategoricalEntropy(Module):
    """The identity on probabilities (batch, classes). Backward raises the entropy of their mean, up to `minEntropy`.

    It leaves that figure in `entropy`.

    Shape: `(N, C) -> (N, C)`.
    """

    minEntropy: float | None = None

    def __init__(self, scale: float | None = 1, minEntropy: float | None = None) -> None:
        super().__init__()
        self.scale = default(scale, 1)
        self.minEntropy = minEntropy
        self.sizeAverage = True

    def formula(self) -> Formula:
        return partial(entropy_bonus, scale=self.scale, below=self.minEntropy, average=self.sizeAverage)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        self.entropy = float(mean_row_entropy(input)[0])
        return super()._backward(input, gradOutput, step)

    def _saved_fields(self) -> dict[str, Any]:
        normalise, empty = nn.MulConstant(1), self._empty()
        factors = ConcatTable().add(nn.Identity()).add(Sequential().add(nn.AddConstant(1e-6)).add(nn.Log()))
        entropy = Sequential().add(nn.Sum(1)).add(normalise).add(factors).add(nn.CMulTable()).add(nn.Sum())
        entropy.add(nn.MulConstant(-1)).to(empty.dtype)
        parts = {"module": entropy, "modules": [entropy], "_mul": normalise}
        return super()._saved_fields() | parts | {"minusOne": empty.new_tensor([-self.scale])}


@register("nn.SpatialGlimpse")
class SpatialGlimpse(Module):
    """Of `[images, locations]`, `depth` patches around each (y, x) in -1..1, joined along the planes.

    The first patch has `size`, a number or (height, width). Each next one is `scale` times wider, and shrunk to it:
    by averaging if `scale` is 2, and otherwise bilinearly. A SpatialAveragePooling or SpatialReSampling in the field
    `module` chooses between the two.

    Shape: `[([N,] C, H, W), ([N,] 2)] -> ([N,] depth * C, height, width)`.
    """

    def __init__(self, size: int | Sequence[int], depth: int | None = 3, scale: float | None = 2) -> None:
        super().__init__()
        self.height, self.width = size if isinstance(size, Sequence) else (size, size)
        self.depth = default(depth, 3)
        self.scale = default(scale, 2)
        self.gradInput = [torch.empty(0), torch.empty(0)]

    def formula(self) -> Formula:
        size = (self.height, self.width)
        return partial(glimpse, size=size, depth=self.depth, scale=self.scale, averages=self._averages())

    def _averages(self) -> bool:
        shrink = vars(self).get("module")
        if not isinstance(shrink, nn.SpatialAveragePooling | SpatialReSampling | None):
            raise ValueError(f"its module must be a SpatialAveragePooling or SpatialReSampling, not {typename(shrink)}")
        return self.scale == 2 if shrink is None else isinstance(shrink, nn.SpatialAveragePooling)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "height" not in vars(self):
            self.height = self.width = vars(self)["size"]

    def _saved_fields(self) -> dict[str, Any]:
        halves = self._averages()
        shrink = (
            nn.SpatialAveragePooling(2, 2, 2, 2) if halves else SpatialReSampling(None, None, self.width, self.height)
        )
        return super()._saved_fields() | {"module": shrink.to(self._empty().dtype), "modules": [shrink]}


@register("nn.SpatialBinaryConvolution")
class SpatialBinaryConvolution(SpatialConvolution):
    """XNOR-Net's convolution without bias: each filter acts as its signs times its mean magnitude.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.noBias()
        self.iwh, self.owh = self.weight[0].numel(), self.weight[:, 0].numel()
        self.train = True

    def formula(self) -> Formula:
        return partial(binary_convolution, weight=self._filters(), stride=self._stride, padding=self._padding)
