"""Windows that slide over images (planes, height, width), with any padding on each side."""

import math
import operator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Axis(NamedTuple):
    """How a window slides along one dimension."""

    size: int
    window: int
    stride: int
    before: int  # padding
    windows: int

    @property
    def padding(self) -> tuple[int, int]:
        """What makes the windows fit exactly. It is negative where the last pixels are never reached."""
        return self.before, (self.windows - 1) * self.stride + self.window - self.before - self.size


def sliding(size: int, window: int, stride: int, before: int, after: int) -> Axis:
    size, window, stride, before, after = map(operator.index, (size, window, stride, before, after))
    if min(size, window, stride) < 1 or min(before, after) < 0:
        raise ValueError("sizes, windows and strides must be positive, and padding cannot be negative")
    padded = size + before + after
    if window > padded:
        raise ValueError(f"a window of {window} does not fit in {size} pixels padded to {padded}")
    return Axis(size, window, min(stride, padded), before, 1 + (padded - window) // stride)


def im2col(images: Tensor, y: Axis, x: Axis) -> Tensor:
    """Every window's pixels, as (planes, y.window * x.window, y.windows * x.windows). Padding is zero."""
    return F.unfold(F.pad(images, x.padding + y.padding)[:, None], (y.window, x.window), stride=(y.stride, x.stride))


def col2im(patches: Tensor, y: Axis, x: Axis) -> Tensor:
    """The adjoint of `im2col`."""
    padded = y.size + sum(y.padding), x.size + sum(x.padding)
    images = F.fold(patches, padded, (y.window, x.window), stride=(y.stride, x.stride))[:, 0]
    return F.pad(images, [-amount for amount in x.padding + y.padding])


def winners(images: Tensor, y: Axis, x: Axis) -> Tensor:
    """The flat position within its plane of each window's maximum, as (planes, y.windows * x.windows)."""
    # Raising -inf to the least finite number keeps the padding from ever winning.
    padded = F.pad(images.detach().clamp(min=torch.finfo(images.dtype).min), x.padding + y.padding, value=-math.inf)
    found = F.max_pool2d(padded[:, None], (y.window, x.window), (y.stride, x.stride), return_indices=True)[1].flatten(1)
    return (found // padded.shape[2] - y.before) * x.size + found % padded.shape[2] - x.before


def max_pool(images: Tensor, y: Axis, x: Axis) -> Tensor:
    return images.flatten(1).gather(1, winners(images, y, x))


def max_pool_backward(images: Tensor, gradient: Tensor, y: Axis, x: Axis) -> Tensor:
    """Send each window's `gradient` (planes, y.windows * x.windows) to its maximum."""
    return torch.zeros_like(images).flatten(1).scatter_add(1, winners(images, y, x), gradient)
