"""cuda-convnet2's operations. Images are (planes, size, size, batch), and output sizes round up."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .surrogate import apply_custom


def check_square(x: Tensor) -> None:
    if x.dim() != 4 or x.shape[1] != x.shape[2]:
        raise ValueError("the input must be square images, as (planes, size, size, batch)")


def overhang(length: int, size: int, stride: int) -> int:
    """How far the last of the windows that cover `length` reaches past it."""
    if length + stride <= size:
        raise ValueError(f"the input is too small for a window of {size}")
    return (length + stride - 1 - size) // stride * stride + size - length


def padded_images(x: Tensor, size: int, stride: int, padding: int) -> Tensor:
    """`x` as (batch, planes, h, w), with the zeros that whole windows need."""
    check_square(x)
    after = padding + overhang(x.shape[1] + 2 * padding, size, stride)
    return F.pad(x.permute(3, 0, 1, 2), (padding, after, padding, after))


def ccn2_convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, size: int, stride: int, padding: int, groups: int
) -> Tensor:
    """`x` correlated with `weight` (in / groups * size * size, out), plus `bias` (out)."""
    kernels = weight.t().unflatten(1, (-1, size, size))
    y = F.conv2d(padded_images(x, size, stride, padding), kernels, bias, stride, groups=groups)
    return y.permute(1, 2, 3, 0).contiguous()


def ccn2_local_convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, size: int, stride: int, padding: int
) -> Tensor:
    """Each output pixel has its own part of `weight` (pixels * in * size * size, out). Only `bias[:out]` is used."""
    images = padded_images(x, size, stride, padding)
    side, outputs = (images.shape[2] - size) // stride + 1, weight.shape[1]
    patches = F.unfold(images, size, stride=stride).permute(2, 1, 0)
    y = weight.reshape(side * side, patches.shape[1], outputs).transpose(1, 2) @ patches
    y = y.transpose(0, 1).contiguous().unflatten(1, (side, side))
    return y if bias is None else y + bias[:outputs, None, None, None]


class MaxForAllTies(torch.autograd.Function):
    """The maximum over `dims`. Every value that equals it gets the whole gradient."""

    @staticmethod
    def forward(ctx: Any, windows: Tensor, dims: tuple[int, ...]) -> Tensor:
        ctx.save_for_backward(windows)
        ctx.dims = dims
        return windows.amax(dims).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (windows,) = ctx.saved_tensors
        largest = windows.amax(ctx.dims, keepdim=True)
        return (windows == largest) * gradient.reshape(largest.shape), None


def pooling_overhang(length: int, size: int, stride: int) -> int:
    extra = overhang(length, size, stride)
    if stride > size and extra >= size:
        raise ValueError("the last window lies outside the input")
    return extra


def ccn2_max_pool(x: Tensor, size: int, stride: int) -> Tensor:
    check_square(x)
    extra = pooling_overhang(x.shape[1], size, stride)
    padded = F.pad(x, (0, 0, 0, extra, 0, extra), value=float("-inf"))
    return apply_custom(MaxForAllTies, padded.unfold(1, size, stride).unfold(2, size, stride), (4, 5))


def ccn2_cross_max_pool(x: Tensor, size: int, stride: int) -> Tensor:
    """The largest value in each window of planes."""
    check_square(x)
    extra = pooling_overhang(x.shape[0], size, stride)
    padded = F.pad(x, (0, 0, 0, 0, 0, 0, 0, extra), value=float("-inf"))
    return apply_custom(MaxForAllTies, padded.unfold(0, size, stride), (4,))


def ccn2_average_pool(x: Tensor, size: int, stride: int) -> Tensor:
    """The mean of the part of each window that is inside the image."""
    check_square(x)
    pooling_overhang(x.shape[1], size, stride)
    return F.avg_pool2d(x.permute(3, 0, 1, 2), size, stride, ceil_mode=True).permute(1, 2, 3, 0).contiguous()


def neighbour_sum(x: Tensor, dim: int, size: int) -> Tensor:
    """At each position along `dim`, the sum of `size` values, starting `size // 2` before it."""
    padded = F.pad(x, (0, 0) * (3 - dim) + (size // 2, (size - 1) // 2))
    total = padded.narrow(dim, 0, x.shape[dim])
    for offset in range(1, size):
        total = total + padded.narrow(dim, offset, x.shape[dim])
    return total


def ccn2_response_norm(x: Tensor, size: int, scale: float, power: float, offset: float) -> Tensor:
    """`x / (offset + scale * sum(x^2))^power`, with the sum over `size` x `size` pixels."""
    check_square(x)
    return x * (offset + neighbour_sum(neighbour_sum(x * scale * x, 1, size), 2, size)).pow(-power)


def ccn2_cross_response_norm(x: Tensor, size: int, scale: float, power: float, offset: float, blocked: bool) -> Tensor:
    """`x / (offset + scale * sum(x^2))^power`, with the sum over `size` neighbouring planes or over fixed blocks."""
    check_square(x)
    squares, planes = x * scale * x, x.shape[0]
    if blocked:
        blocks = F.pad(squares, (0, 0, 0, 0, 0, 0, 0, -planes % size)).unflatten(0, (-1, size))
        sums = blocks.sum(1).repeat_interleave(size, 0)[:planes]
    else:
        sums = neighbour_sum(squares, 0, size)
    return x * (offset + sums).pow(-power)


def ccn2_resize(x: Tensor, scale: float, size: int | None) -> Tensor:
    """`size` x `size` bilinear samples around the centre, `scale` pixels apart. They stop 0.01 short of the edge."""
    check_square(x)
    length = x.shape[1]
    size = length if size is None else size
    steps = torch.arange(size, dtype=torch.promote_types(x.dtype, torch.float32), device=x.device)
    places = ((steps - size / 2) * scale + length / 2).clamp(max=length - 1.01).clamp(min=0)
    before, fraction = places.long(), (places - places.floor()).to(x.dtype)
    after = (before + 1).clamp(max=length - 1)
    rows = torch.lerp(x[:, before], x[:, after], fraction[:, None, None])
    return torch.lerp(rows[:, :, before], rows[:, :, after], fraction[:, None])
