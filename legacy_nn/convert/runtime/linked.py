"""Pairs of modules in which the later one reads what the earlier one kept."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from ...functional.pooling import max_unpool


class RememberingMaxPool(nn.Module):
    """Max pooling that remembers where it found the maxima, for a MaxUnpool."""

    def __init__(self, dims: int, **window: Any) -> None:
        super().__init__()
        self.dims, self.window = dims, window
        self.maxima: list[Any] = []

    def forward(self, x: Tensor) -> Tensor:
        pool = F.max_pool2d if self.dims == 2 else F.max_pool3d
        y, indices = pool(x, **self.window, return_indices=True)
        self.maxima = [indices, x.shape[-self.dims :]]
        return y


class MaxUnpool(nn.Module):
    """Puts each value where `pool` last found a maximum, and zeros elsewhere."""

    def __init__(self, pool: RememberingMaxPool) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        return max_unpool(x, *self.pool.maxima)


class PushTable(nn.Module):
    """Takes an entry out of a list, and keeps it for a PullTable."""

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position
        self.kept: list[Any] = []

    def forward(self, xs: list[Any]) -> list[Any]:
        self.kept = [xs[self.position]]
        return [*xs[: self.position], *xs[self.position + 1 :]]


class PullTable(nn.Module):
    """Inserts into a list the entry that `push` last took. A tensor counts as a list of one."""

    def __init__(self, push: PushTable, position: int) -> None:
        super().__init__()
        self.push, self.position = push, position

    def forward(self, x: Any) -> list[Any]:
        xs = [x] if isinstance(x, Tensor) else x
        return [*xs[: self.position], self.push.kept[0], *xs[self.position :]]
