"""Pooling over the last two or three dimensions of (batch, planes, *size). The batch is optional."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def max_pool(
    x: Tensor,
    kernel_size: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    dilation: tuple[int, ...],
    ceil_mode: bool,
) -> Tensor:
    """The largest value in each window."""
    pool = F.max_pool2d if len(stride) == 2 else F.max_pool3d
    y = pool(x, kernel_size, stride, padding, dilation, ceil_mode)
    return with_empty_maxima(y, x, kernel_size, stride, dilation) if ceil_mode and not any(padding) else y


def with_empty_maxima(
    y: Tensor, x: Tensor, kernel_size: tuple[int, ...], stride: tuple[int, ...], dilation: tuple[int, ...]
) -> Tensor:
    """Without padding, Torch7's ceil mode keeps a last window that starts beyond `x`. It gives the lowest number."""
    for dim in range(-len(stride), 0):
        span = dilation[dim] * (kernel_size[dim] - 1) + 1
        if stride[dim] > span and (y.shape[dim] - 1) * stride[dim] + span < x.shape[dim]:
            y = torch.cat([y, torch.full_like(y.narrow(dim, 0, 1), torch.finfo(y.dtype).min)], dim)
    return y


def average_pool(
    x: Tensor,
    kernel_size: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    ceil_mode: bool,
    count_include_pad: bool,
    divide: bool = True,
) -> Tensor:
    """The mean of each window. Without `divide`, that mean times the kernel's area."""
    pool = F.avg_pool2d if len(stride) == 2 else F.avg_pool3d
    y = pool(x, kernel_size, stride, padding, ceil_mode, count_include_pad)
    if ceil_mode and not any(padding):
        y = with_empty_means(y, x, kernel_size, stride)
    return y if divide else y * math.prod(kernel_size)


def with_empty_means(y: Tensor, x: Tensor, kernel_size: tuple[int, ...], stride: tuple[int, ...]) -> Tensor:
    """Without padding, Torch7's ceil mode keeps a last window that starts beyond `x`: 0, or 0 / 0 at the very edge."""
    for dim in range(-len(stride), 0):
        start = y.shape[dim] * stride[dim]
        if stride[dim] > kernel_size[dim] and start - stride[dim] + kernel_size[dim] < x.shape[dim]:
            y = torch.cat([y, y.narrow(dim, 0, 1).detach() * (math.nan if start == x.shape[dim] else 0)], dim)
    return y


def max_unpool(x: Tensor, indices: Tensor, size: tuple[int, ...]) -> Tensor:
    """Planes of zeros of `size`, with each value of `x` at its flat position in `indices`."""
    if x.shape != indices.shape:
        raise ValueError(f"the input must have the shape of the pooled output, {tuple(indices.shape)}")
    planes = x.new_zeros(*x.shape[: -len(size)], math.prod(size))
    return planes.scatter(-1, indices.flatten(-len(size)), x.flatten(-len(size))).unflatten(-1, size)
