"""Gathers parameters into one vector, for `getParameters`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from ...t7.sharing import span, storage_key, whole_storage


def plan(tensors: Sequence[Tensor]) -> tuple[list[Tensor], list[int]]:
    """The runs of storage that `tensors` use, and where each tensor starts once the runs are joined."""
    if len({(tensor.dtype, tensor.device) for tensor in tensors}) > 1:
        raise TypeError("the parameters differ in type or device: convert the model with to() first")
    by_storage: dict[Hashable, list[int]] = {}
    for index, tensor in enumerate(tensors):
        if tensor.numel():
            by_storage.setdefault(storage_key(tensor), []).append(index)
    runs: list[Tensor] = []
    offsets = [0] * len(tensors)
    joined = 0
    for members in by_storage.values():
        storage = whole_storage(tensors[members[0]])
        start = stop = 0
        for index in sorted(members, key=lambda member: span(tensors[member])):
            first, last = span(tensors[index])
            if first > stop:
                runs.append(storage[start:stop])
                joined += stop - start
                start = first
            stop = max(stop, last)
            offsets[index] = joined + first - start
        runs.append(storage[start:stop])
        joined += stop - start
    return runs, offsets


def gather(tensors: Sequence[Tensor], runs: list[Tensor], offsets: list[int]) -> Tensor:
    """Join `runs`, and point `tensors` into the result."""
    flat = torch.cat(runs) if runs else torch.empty(0)
    for tensor, offset in zip(tensors, offsets, strict=True):
        if tensor.numel():
            tensor.set_(flat.untyped_storage(), offset, tensor.shape, tensor.stride())
    return flat


def flatten_together(weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Two vectors in which each weight and its gradient have the same place."""
    weight_runs, weight_offsets = plan(weights)
    gradient_runs, gradient_offsets = plan(gradients)
    if weight_offsets != gradient_offsets or sum(map(len, weight_runs)) != sum(map(len, gradient_runs)):
        raise ValueError(
            "weights and gradients are not tied alike: share 'gradWeight' and 'gradBias' along with 'weight' and 'bias'"
        )
    with torch.inference_mode(False), torch.no_grad():
        return gather(weights, weight_runs, weight_offsets), gather(gradients, gradient_runs, gradient_offsets)
