"""Layers whose input holds indices. These count from 1, as the data that the model was trained on did."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def zero_based(indices: Tensor, count: int) -> Tensor:
    """Indices in 1..count as PyTorch's. Those below 1 go out of range, where some runtimes would wrap round."""
    indices = indices.long() - 1
    return indices.masked_fill_(indices < 0, count)


def lookup(
    indices: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The rows of `weight` (count, size) at a vector or matrix of `indices`."""
    if indices.dim() not in (1, 2):
        raise ValueError("the input must be a vector or a matrix")
    rows = zero_based(indices, weight.shape[0])
    if max_norm is not None and norm_type not in (1, 2):
        # On CUDA, F.embedding takes such a norm without the absolute value.
        with torch.no_grad():
            used = weight.index_select(0, rows.flatten())
            weight.index_copy_(0, rows.flatten(), used.renorm(norm_type, 0, max_norm))
        max_norm = None
    return F.embedding(rows, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)


def one_hot(indices: Tensor | int, count: int, like: Tensor) -> Tensor:
    """(...) to (..., count), with the number type and device of `like`."""
    places = zero_based(torch.as_tensor(indices, device=like.device), count)
    return like.new_zeros((*places.shape, count)).scatter_(-1, places.unsqueeze(-1), 1)


def index_select(pair: Sequence[Tensor], dim: int) -> Tensor:
    """The slices of `pair[0]` along `dim`, at the vector of indices `pair[1]`."""
    x, indices = pair[0], pair[1]
    return x.index_select(dim, zero_based(indices, x.shape[dim]))


def masked_select(pair: Sequence[Tensor]) -> Tensor:
    """The vector of those entries of `pair[0]` where `pair[1]` is not zero."""
    x, mask = pair[0], pair[1]
    return x[mask.reshape(x.shape) != 0]
