"""Fully connected layers."""

import torch.nn.functional as F
from torch import Tensor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x` (in) or (batch, in) times `weight` (out, in) transposed, plus `bias` (out)."""
    if x.dim() not in (1, 2):
        raise ValueError("the input must be a vector or a matrix")
    return F.linear(x, weight, bias)
