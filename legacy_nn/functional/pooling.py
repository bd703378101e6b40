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
    return pool(x, kernel_size, stride, padding, dilation, ceil_mode)


def overhanging_max_pool(
    x: Tensor,
    kernel_size: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    dilation: tuple[int, ...],
) -> Tensor:
    """`max_pool` in ceil mode that keeps a last window which starts beyond `x`. That gives the lowest number."""
    span = tuple(gap * (taps - 1) + 1 for gap, taps in zip(dilation, kernel_size, strict=True))
    x = pad_to_whole_windows(x, span, stride, padding, torch.finfo(x.dtype).min)
    return max_pool(x, kernel_size, stride, (0,) * len(stride), dilation, False)


def pad_to_whole_windows(
    x: Tensor, span: tuple[int, ...], stride: tuple[int, ...], padding: tuple[int, ...], value: float
) -> Tensor:
    """Add `padding`, and after it as much as the last window of ceil mode needs."""
    borders: list[int] = []
    for dim in range(-1, -len(stride) - 1, -1):
        left_over = (x.shape[dim] + 2 * padding[dim] - span[dim]) % stride[dim]
        borders += [padding[dim], padding[dim] + (stride[dim] - left_over) % stride[dim]]
    return F.pad(x, borders, value=value)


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
    return y if divide else y * math.prod(kernel_size)


def overhanging_average_pool(
    x: Tensor, kernel_size: tuple[int, ...], stride: tuple[int, ...], padding: tuple[int, ...], divide: bool
) -> Tensor:
    """`average_pool` in ceil mode that keeps a last window which starts beyond `x`.

    That gives 0, or 0 / 0 if it starts just where the padding ends.
    """
    padded = pad_to_whole_windows(x, kernel_size, stride, padding, 0)
    y = average_pool(padded, kernel_size, stride, (0,) * len(stride), False, True, divide)
    for dim in range(-len(stride), 0):
        starts = torch.arange(y.shape[dim], device=y.device) * stride[dim]
        counted = (x.shape[dim] + 2 * padding[dim] - starts).clamp(max=kernel_size[dim])
        y = y * (kernel_size[dim] / counted.to(y.dtype)).view(-1, *[1] * (-1 - dim))
    return y


def subsample(
    x: Tensor, weight: Tensor, bias: Tensor | None, kernel_size: tuple[int, ...], stride: tuple[int, ...]
) -> Tensor:
    """The sum of each window of an image, times its plane's `weight`, plus its `bias`."""
    return F.conv2d(x, weight.view(-1, 1, 1, 1).expand(-1, 1, *kernel_size), bias, stride, groups=weight.shape[0])


def max_unpool(x: Tensor, indices: Tensor, size: tuple[int, ...]) -> Tensor:
    """Planes of zeros of `size`, with each value of `x` at its flat position in `indices`."""
    if x.shape != indices.shape:
        raise ValueError(f"the input must have the shape of the pooled output, {tuple(indices.shape)}")
    planes = x.new_zeros(*x.shape[: -len(size)], math.prod(size))
    return planes.scatter(-1, indices.flatten(-len(size)), x.flatten(-len(size))).unflatten(-1, size)
