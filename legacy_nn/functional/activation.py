"""Activations that PyTorch lacks, or has with other conventions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .shape import batched_dim


def class_dim(x: Tensor) -> int:
    """The dimension of the classes in (C), (N, C), (C, H, W) or (N, C, H, W)."""
    if not 1 <= x.dim() <= 4:
        raise ValueError("the input must have 1 to 4 dimensions")
    return 1 - x.dim() % 2


def softmax(x: Tensor) -> Tensor:
    return x.softmax(class_dim(x))


def log_softmax(x: Tensor) -> Tensor:
    return x.log_softmax(class_dim(x))


def softmin(x: Tensor) -> Tensor:
    return softmax(-x)


def absolute(x: Tensor) -> Tensor:
    """|x|, with slope 1 at 0."""
    return torch.where(x >= 0, x, -x)


def square_root(x: Tensor) -> Tensor:
    """The square root, with slope 0 at 0."""
    zero = x == 0
    return x.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def prelu(x: Tensor, weight: Tensor) -> Tensor:
    """`x` where positive, else `weight * x`, with a weight for each entry of a vector or else of dimension 1."""
    return F.prelu(x[None], weight)[0] if x.dim() == 1 else F.prelu(x, weight)


def crelu(x: Tensor, sample_dims: int) -> Tensor:
    """The positive parts of `x` and of `-x`, joined along a sample's first dimension."""
    return torch.cat([x, -x], batched_dim(x, 0, sample_dims)).relu()
