"""Derivatives without a formula, to check those with one."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import torch
from torch import Tensor


def central_differences(compute: Callable[[], Tensor], values: Tensor, distance: float) -> Tensor:
    """How each element of `compute()` changes with each of `values`, as doubles (values, results).

    Each value is moved in place by `distance` both ways, and put back.
    """
    values, rows = values.detach(), []

    def computed_with(index: tuple[int, ...], value: float) -> Tensor:
        values[index] = value
        return compute().to(torch.float64, copy=True).flatten()

    for index in itertools.product(*map(range, values.shape)):
        middle = values[index].item()
        try:
            change = computed_with(index, middle + distance) - computed_with(index, middle - distance)
        finally:
            values[index] = middle
        rows.append(change / (2 * distance))
    return torch.stack(rows)
