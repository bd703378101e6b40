"""Convolutions over one, two or three dimensions. The batch dimension is optional."""

from collections.abc import Sequence

import torch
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


def depthwise_convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, ...], padding: tuple[int, ...]
) -> Tensor:
    """Each plane of `x` (batch, in, h, w) correlated with its own kernels in `weight` (out, in, *kernel).

    The result has `in * out` planes. Torch7 reads the memory of an `h x w` plane as `w x h`.
    """
    x = x.reshape(*x.shape[:-2], x.shape[-1], x.shape[-2])
    filters = weight.transpose(0, 1).reshape(-1, 1, *weight.shape[2:])
    return F.conv2d(x, filters, None if bias is None else bias.t().flatten(), stride, padding, groups=weight.shape[1])


def local_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    input_size: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
) -> Tensor:
    """A convolution with its own kernels at each place: `weight` (h, w, out, in, *kernel) and `bias` (out, h, w)."""
    if x.dim() not in (3, 4) or x.shape[-3:] != (weight.shape[3], *input_size):
        raise ValueError(f"the input must be {weight.shape[3]}x{input_size[0]}x{input_size[1]}, or a batch of those")
    patches = F.unfold(x, (weight.shape[4], weight.shape[5]), 1, (padding[0], padding[1]), (stride[0], stride[1]))
    y = torch.einsum("...khw,hwok->...ohw", patches.unflatten(-1, weight.shape[:2]), weight.flatten(3))
    return (y if bias is None else y + bias).contiguous()


def linked_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    links: Tensor,
    planes: tuple[int, int],
    stride: tuple[int, ...],
    transposed: bool,
) -> Tensor:
    """A convolution between `planes` (in, out) with one kernel of `weight` (links, *kernel) for each row of `links`.

    A row names an input and an output plane, counted from 1.
    """
    if x.dim() not in (3, 4) or x.shape[-3] < planes[0]:
        raise ValueError(f"the input must be an image of at least {planes[0]} planes, or a batch of those")
    if x.shape[-3] > planes[0]:
        # Torch7 steps through a batch as if its images had no spare planes.
        x = x.flatten(0, -3)[: x.shape[:-3].numel() * planes[0]].unflatten(0, (*x.shape[:-3], planes[0]))
    pairs = (links[:, 0] - 1) * planes[1] + links[:, 1] - 1
    filters = weight.new_zeros(planes[0] * planes[1], *weight.shape[1:])
    filters = filters.scatter_add(0, pairs.view(-1, 1, 1).expand_as(weight), weight).unflatten(0, planes)
    if transposed:
        return F.conv_transpose2d(x, filters, bias, stride)
    return F.conv2d(x, filters.transpose(0, 1), bias, stride)
