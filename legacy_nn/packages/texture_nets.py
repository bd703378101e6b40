"""The layers of DmitryUlyanov/texture_nets. CycleGAN uses its InstanceNormalization."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from ..functional.style import fill_first_planes, fill_last_planes, normal_planes, wrap_borders
from ..nn.core.arguments import default
from ..nn.core.module import Formula
from ..nn.core.parameterless import Parameterless, ShapePreserving
from ..nn.core.registry import register
from ..nn.spatial.borders import ImagePadding
from ._shared.bases import VariationPenalty
from ._shared.instance_norm import InstanceNorm

__all__ = ["GenNoise", "InstanceNormalization", "NoiseFill", "SpatialCircularPadding", "TVLoss"]


@register("nn.InstanceNormalization", when=lambda fields: "prev_batch_size" in fields)
class InstanceNormalization(InstanceNorm):
    """Normalises each plane of each image by its own statistics. The running ones are never used.

    Shape: `([N,] nOutput, H, W)`, unchanged.
    """

    def __init__(
        self, nOutput: int, eps: float | None = 1e-5, momentum: float | None = 0, affine: bool | None = True
    ) -> None:
        self.affine = affine is not False
        super().__init__(nOutput, eps, self.affine)
        self.momentum = default(momentum, 0)
        self.running_mean, self.running_var = torch.zeros(nOutput), torch.ones(nOutput)
        self.prev_batch_size = -1


@register("nn.TVLoss", when=lambda fields: "strength" in fields)
class TVLoss(VariationPenalty):
    """The identity. Backward adds `strength` times the gradient of the squared total variation.

    Shape: `(N, C, H, W)`, unchanged.
    """


@register("nn.SpatialCircularPadding", when=lambda fields: "pad_l" in fields)
class SpatialCircularPadding(ImagePadding):
    """Pads (batch, planes, height, width) with its opposite edges. Backward leaves the corners out.

    Shape: `(N, C, H, W) -> (N, C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    def formula(self) -> Formula:
        return partial(wrap_borders, padding=self._amounts())


@register("nn.NoiseFill", when=lambda fields: "num_noise_channels" in fields)
class NoiseFill(ShapePreserving):
    """Replaces the last planes with uniform noise in 0..mult, in both modes. The gradient passes unchanged.

    Shape: `(N, C, H, W)`, unchanged.
    """

    mult: float = 1

    def __init__(self, num_noise_channels: int) -> None:
        super().__init__()
        self.num_noise_channels = num_noise_channels

    def formula(self) -> Formula:
        return partial(fill_last_planes, planes=self.num_noise_channels, scale=self.mult)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput


@register("nn.GenNoise", when=lambda fields: "action" not in fields)
class GenNoise(Parameterless):
    """`num_planes` planes of normal noise with deviation `mult`, of the input's size, in both modes.

    The first release had no `num_planes`: it overwrites the input's first three planes with uniform noise.

    Shape: `(N, C, H, W) -> (N, num_planes, H, W)`.
    """

    num_planes: int | None = None
    mult: float = 1

    def __init__(self, num_planes: int) -> None:
        super().__init__()
        self.num_planes = num_planes

    def formula(self) -> Formula:
        if self.num_planes is None:
            return partial(fill_first_planes, planes=3, inplace=True)
        return partial(normal_planes, planes=self.num_planes, scale=self.mult)

    def _overwrites(self) -> bool:
        return self.num_planes is None

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput if self.num_planes is None else torch.zeros_like(input)
