"""Batch normalisation."""

import torch
from torch import Tensor


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    rank: int,
    smallest_batch: int,
    training: bool,
) -> Tensor:
    """`(x - mean) / sqrt(var + eps) * weight + bias` for each plane of `x` (batch, planes, ...).

    In training, a batch of at least `smallest_batch` uses its own statistics and updates the running ones.
    """
    x = as_batch(x, rank, training)
    training = training and x.shape[0] >= smallest_batch
    # One value has no variance to record.
    running = (None, None) if training and x.numel() == x.shape[1] else (running_mean, running_var)
    return torch.batch_norm(x, weight, bias, running[0], running[1], training, momentum, eps, True)


def as_batch(x: Tensor, rank: int, training: bool) -> Tensor:
    """Outside training, a single sample gains a batch dimension, which the output keeps."""
    if x.dim() == rank:
        return x
    if training or x.dim() != rank - 1:
        raise ValueError(f"the input must be a batch of {rank} dimensions, or one sample in evaluate mode")
    return x[None]
