"""Random layers. Each has a function that draws, and one that applies a fresh draw."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def dropout_mask(x: Tensor, size: Sequence[int], p: float, rescale: bool) -> Tensor:
    """Zeros with probability `p`, and otherwise 1, or 1 / (1 - p) to keep the mean."""
    mask = x.new_empty(size).bernoulli_(1 - p)
    return mask.div_(1 - p) if rescale else mask


def dropout(
    x: Tensor, p: float, rescale: bool, inplace: bool, training: bool, always: bool = False, per_batch: bool = False
) -> Tensor:
    """Zero entries with probability `p`. Without `rescale`, evaluation multiplies by 1 - p instead."""
    factor: Tensor | float = 1 - p
    if p > 0 and (training or always):
        factor = dropout_mask(x, (1, *x.shape[1:]) if per_batch else x.shape, p, rescale)
    elif rescale:
        return x if inplace else x.clone()
    return x.mul_(factor) if inplace else x * factor


def plane_mask(x: Tensor, p: float, plane_dims: int) -> Tensor:
    """A dropout mask with one value for each plane of `x` ([batch,] planes, ...)."""
    if x.dim() - plane_dims not in (1, 2):
        raise ValueError(f"the input must have {plane_dims + 1} or {plane_dims + 2} dimensions")
    return dropout_mask(x, (*x.shape[:-plane_dims], *[1] * plane_dims), p, rescale=False)


def plane_dropout(x: Tensor, p: float, plane_dims: int, training: bool, always: bool = False) -> Tensor:
    """Zero whole planes with probability `p`. Evaluation multiplies by 1 - p instead."""
    return x * (plane_mask(x, p, plane_dims) if training or always else 1 - p)


def rrelu_slopes(x: Tensor, lower: float, upper: float) -> Tensor:
    """1 where `x` is positive, and elsewhere uniform between the bounds."""
    return torch.empty_like(x).uniform_(lower, upper).masked_fill_(x > 0, 1)


def rrelu(x: Tensor, lower: float, upper: float, inplace: bool, training: bool) -> Tensor:
    """A leaky ReLU with random slopes, or their mean in evaluation. F.rrelu does not export to ONNX."""
    if not training:
        return F.leaky_relu(x, (lower + upper) / 2, inplace)
    slopes = rrelu_slopes(x, lower, upper)
    return x.mul_(slopes) if inplace else x * slopes


def normal_noise(x: Tensor, mean: float, std: float) -> Tensor:
    return torch.randn_like(x) * std + mean


def white_noise(x: Tensor, mean: float, std: float, training: bool) -> Tensor:
    """Add normal noise. Evaluation adds its mean."""
    return x + (normal_noise(x, mean, std) if training else mean)
