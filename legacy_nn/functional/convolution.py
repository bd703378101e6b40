"""Convolutions over one, two or three dimensions. The batch dimension is optional."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    dilation: tuple[int, ...],
    groups: int,
) -> Tensor:
    """`x` (batch, in, *size) correlated with `weight` (out, in / groups, *kernel), plus `bias` (out)."""
    convolve = F.conv2d if len(stride) == 2 else F.conv3d
    return convolve(x, weight, bias, stride, padding, dilation, groups)


def transposed_convolution(
    x: Tensor | Sequence[Tensor],
    weight: Tensor,
    bias: Tensor | None,
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    output_padding: tuple[int, ...],
    groups: int,
) -> Tensor:
    """The transpose of a convolution, with `weight` (in, out / groups, *kernel).

    For a pair `(x, like)`, the output padding is the one that gives the size of `like`.
    """
    if not isinstance(x, Tensor):
        x, output_padding = x[0], output_padding_like(x[1], weight.shape[2:], stride, padding)
    convolve = F.conv_transpose2d if len(stride) == 2 else F.conv_transpose3d
    return convolve(x, weight, bias, stride, padding, output_padding, groups)


def output_padding_like(
    like: Tensor, kernel_size: Sequence[int], stride: tuple[int, ...], padding: tuple[int, ...]
) -> tuple[int, ...]:
    """How much of `like` a convolution would leave over, along each of its last dimensions."""
    return tuple((like.shape[i] + 2 * padding[i] - kernel_size[i]) % stride[i] for i in range(-len(stride), 0))


def temporal_convolution(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    """`x` (batch, time, in) correlated along time with `weight` (out, in, kernel), plus `bias` (out)."""
    return F.conv1d(x.transpose(-1, -2), weight, bias, stride, padding).transpose(-1, -2).contiguous()
