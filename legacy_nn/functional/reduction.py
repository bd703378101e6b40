"""Reductions along one dimension of a sample. A vector gives a vector of one."""

import torch
from torch import Tensor

from .shape import batched_dim


def sum_along(x: Tensor, dim: int, sample_dims: int | None, average: bool = False, keepdim: bool = False) -> Tensor:
    reduce = torch.mean if average else torch.sum
    return reduce(x, batched_dim(x, dim, sample_dims), keepdim or x.dim() == 1)


def max_along(x: Tensor, dim: int, sample_dims: int | None) -> Tensor:
    return x.max(batched_dim(x, dim, sample_dims), keepdim=x.dim() == 1).values


def min_along(x: Tensor, dim: int, sample_dims: int | None) -> Tensor:
    return x.min(batched_dim(x, dim, sample_dims), keepdim=x.dim() == 1).values
