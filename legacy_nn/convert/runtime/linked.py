"""Pairs of modules in which the later one reads what the earlier one kept."""

from __future__ import annotations

import threading
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...functional.pooling import max_unpool
from .tracing import fx_leaf


class Keeping(nn.Module):
    """Keeps values for a later module, apart for each thread that shares the model."""

    def keep(self, *values: Any) -> None:
        if torch.compiler.is_compiling():
            self.latest = list(values)
        else:
            by_thread = vars(self).setdefault("by_thread", {})
            by_thread[threading.current_thread().ident] = list(values)
            for ended in set(by_thread) - {thread.ident for thread in threading.enumerate()}:
                by_thread.pop(ended, None)

    def recall(self) -> list[Any]:
        return self.latest if torch.compiler.is_compiling() else vars(self)["by_thread"][threading.get_ident()]


class RememberingMaxPool(Keeping):
    """Max pooling that remembers where it found the maxima, for a MaxUnpool."""

    def __init__(self, dims: int, **window: Any) -> None:
        super().__init__()
        self.dims, self.window = dims, window

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        pool = F.max_pool2d if self.dims == 2 else F.max_pool3d
        y, indices = pool(x, **self.window, return_indices=True)
        self.keep(indices, x.shape[-self.dims :])
        return y


class MaxUnpool(nn.Module):
    """Puts each value where `pool` last found a maximum, and zeros elsewhere."""

    def __init__(self, pool: RememberingMaxPool) -> None:
        super().__init__()
        self.pool = pool

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        return max_unpool(x, *self.pool.recall())


class PushTable(Keeping):
    """Takes an entry out of a list, and keeps it for a PullTable."""

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    @fx_leaf
    def forward(self, xs: list[Any]) -> list[Any]:
        self.keep(xs[self.position])
        return [*xs[: self.position], *xs[self.position + 1 :]]


class PullTable(nn.Module):
    """Inserts into a list the entry that `push` last took. A tensor counts as a list of one."""

    def __init__(self, push: PushTable, position: int) -> None:
        super().__init__()
        self.push, self.position = push, position

    @fx_leaf
    def forward(self, x: Any) -> list[Any]:
        xs = [x] if isinstance(x, Tensor) else x
        return [*xs[: self.position], *self.push.recall(), *xs[self.position :]]
