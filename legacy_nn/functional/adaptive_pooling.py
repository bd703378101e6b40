"""Pooling whose windows follow the size of the input. The batch dimension is optional."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def adaptive_average_pool(x: Tensor, output_size: tuple[int, int]) -> Tensor:
    """The means of `output_size` windows that cover each plane of `x` (batch, planes, height, width)."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    return F.adaptive_avg_pool2d(x, output_size)


def adaptive_max_pool(x: Tensor, output_size: tuple[int, int]) -> Tensor:
    """The maxima of `output_size` windows that cover each plane of `x` (batch, planes, height, width)."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    by_row = window_maxima(x, output_size[1])
    return window_maxima(by_row.transpose(-1, -2), output_size[0]).transpose(-1, -2).contiguous()


def window_maxima(x: Tensor, count: int) -> Tensor:
    """Along the last dimension. Torch7 finds the edges in float32, so some windows are one longer than PyTorch's."""
    steps = torch.arange(count + 1, dtype=torch.float32, device=x.device)
    edges = (steps / steps[-1] * x.shape[-1])[:, None]
    positions = edges[:-1].floor() + torch.arange(x.shape[-1] // count + 3, device=x.device)
    return x[..., positions.minimum(edges[1:].ceil() - 1).long()].max(-1).values


def fractional_max_pool(
    x: Tensor,
    kernel_size: tuple[int, ...],
    output_size: tuple[int, ...] | None,
    output_ratio: tuple[float, ...] | None,
    samples: Tensor | None,
) -> Tensor:
    """The maxima of unevenly spaced windows over the last two or three dimensions of `x` (batch, planes, *size).

    `samples` (batch, planes, dimensions), from 0 to 1 and last dimension first, place them. None draws new ones.
    """
    dims = len(kernel_size)
    if samples is None or samples.shape != sample_shape(x, dims):
        samples = torch.rand(sample_shape(x, dims), dtype=x.dtype, device=x.device)
    if output_ratio is not None:
        output_size = tuple(math.floor(x.shape[dim] * output_ratio[dim]) for dim in range(-dims, 0))
    if output_size is None or min(output_size) < 1:
        raise ValueError("the input is too small for the ratio")
    if dims == 2:
        return F.fractional_max_pool2d(x, kernel_size, output_size, _random_samples=samples.contiguous())
    return F.fractional_max_pool3d(x, kernel_size, output_size, _random_samples=samples.flip(-1))


def sample_shape(x: Tensor, dims: int) -> tuple[int, int, int]:
    """Fractional pooling takes one random number for each axis of each plane."""
    if x.dim() not in (dims + 1, dims + 2):
        raise ValueError(f"the input must have {dims + 1} or {dims + 2} dimensions")
    return x.shape[0] if x.dim() == dims + 2 else 1, x.shape[-dims - 1], dims
