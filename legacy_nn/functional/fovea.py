"""The cropping and padding inside nnx's multi-scale layers. Images are (planes, height, width)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .resampling import pad_two_dims


def crop_square(x: Tensor, top: int, left: int, size: int) -> Tensor:
    return x.narrow(1, top, size).narrow(2, left, size)


def window_around(x: Tensor, centre: tuple[int, int], size: tuple[int, int], y_dim: int, x_dim: int) -> Tensor:
    """The window of `size` around the pixel `centre`, which counts from 1. Beyond the image it is 0."""
    top, left = (math.ceil(size[0] / 2) - centre[0], math.ceil(size[1] / 2) - centre[1])
    padding = (left, size[1] - left - x.shape[2], top, size[0] - top - x.shape[1])
    return pad_two_dims(x, padding, y_dim, x_dim, 0)


def stage_length(length: int, ratios: tuple[float, ...], stage: int, fov: int, sub: int) -> int:
    """How long a side of one stage's input is, for an image whose side has `length`."""
    if stage == len(ratios) - 1:
        return math.floor(length / ratios[stage] / sub) * sub + fov - sub
    finer = math.floor(length / ratios[stage + 1])
    return math.ceil(finer * ratios[stage + 1] / ratios[stage] / sub) * sub + fov - sub


def stage_input(
    parts: Sequence[Tensor], ratios: tuple[float, ...], stage: int, fov: int, sub: int, planes: int, factor: float
) -> Tensor:
    """Of `[image, scaled image, coarser result]`, the last two padded and joined. Stage 0 has zeros for a result."""
    image = parts[0]
    height = stage_length(image.shape[1], ratios, stage, fov, sub)
    width = stage_length(image.shape[2], ratios, stage, fov, sub)

    def fitted(x: Tensor, of_stage: int) -> Tensor:
        top = (stage_length(image.shape[1], ratios, of_stage, fov, sub) - int(image.shape[1] / ratios[of_stage])) // 2
        left = (stage_length(image.shape[2], ratios, of_stage, fov, sub) - int(image.shape[2] / ratios[of_stage])) // 2
        return F.pad(x, (left, width - left - x.shape[2], top, height - top - x.shape[1]))

    scaled = fitted(parts[1], stage)
    coarser = fitted(parts[2], stage - 1) * factor if stage else scaled.new_zeros(planes, height, width)
    return torch.cat([scaled, coarser])
