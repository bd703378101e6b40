"""Operations along the time of (batch, time, features), and along features. The batch is optional."""

import math

import torch.nn.functional as F
from torch import Tensor


def row_convolution(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, features_first: bool) -> Tensor:
    """Each feature correlated along time with its own kernel in `weight` (features, 1, kernel), plus `bias`."""
    y = F.conv1d(x if features_first else x.transpose(-1, -2), weight, bias, stride, groups=weight.shape[0])
    return y if features_first else y.transpose(-1, -2).contiguous()


def temporal_subsample(x: Tensor, weight: Tensor, bias: Tensor | None, kernel_size: int, stride: int) -> Tensor:
    """The sum of each run of `kernel_size` frames, times `weight` (features), plus `bias`."""
    return row_convolution(x, weight.view(-1, 1, 1).expand(-1, 1, kernel_size), bias, stride, False)


def temporal_max_pool(x: Tensor, kernel_size: int, stride: int) -> Tensor:
    """Each feature's largest value in each run of `kernel_size` frames."""
    if x.dim() not in (2, 3):
        raise ValueError("the input must have 2 or 3 dimensions")
    return F.max_pool2d(x.unsqueeze(-3), (kernel_size, 1), (stride, 1)).squeeze(-3)


def k_max_pool(x: Tensor, minimum: int, factor: float) -> Tensor:
    """Each feature's `max(minimum, factor * time)` largest values, in their order."""
    if x.dim() not in (2, 3) or x.shape[-2] < minimum:
        raise ValueError(f"the input must be a sequence of at least {minimum} frames, or a batch of those")
    k = max(minimum, math.ceil(factor * x.shape[-2]))
    largest = x.topk(k, dim=-2).indices
    return x.gather(-2, largest.sort(dim=-2).values)


def feature_lp_pool(x: Tensor, width: int, stride: int, power: float, batched: bool) -> Tensor:
    """`sum(x^power)^(1 / power)` over runs of `width` features of `x` ([batch,] features, ...)."""
    dim = 1 if batched else 0
    if not dim < x.dim() <= dim + 3:
        raise ValueError(f"the input must have {dim + 1} to {dim + 3} dimensions")
    total = x.pow(power).unfold(dim, width, stride).sum(-1)
    # A root's slope at 0 is infinite, and Torch7 gives no gradient there.
    zero = total == 0
    return total.masked_fill(zero, 1).pow(1 / power).masked_fill(zero, 0)
