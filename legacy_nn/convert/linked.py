"""Pairs of layers in which the later one reads what the earlier one kept."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from ..functional.pooling import max_unpool
from ..nn.arguments import from_one
from ..nn.unpooling import MaxUnpooling
from ..packages.nnx import side_channel
from .errors import Unconvertible
from .lowering import Site, applied, lowers
from .recipe import Recipe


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


@lowers(MaxUnpooling)
def _unpooling(module: MaxUnpooling, site: Site) -> Recipe:
    pool = site.conversion.recipes.get(id(module.pooling))
    if pool is None and not any(other is module.pooling for other in site.conversion.modules):
        indices, size = module._maxima()
        recipe = applied(max_unpool, indices=indices, size=size)
    elif pool is not None and pool.cls in (nn.MaxPool2d, nn.MaxPool3d, RememberingMaxPool):
        pool.cls, pool.args = RememberingMaxPool, (len(module.pooling._kernel),)
        pool.name = pool.name or "pool"
        recipe = Recipe(MaxUnpool, pool)
    else:
        raise Unconvertible("its pooling layer must be plain max pooling that runs before it")
    return recipe.having(aliases=False, writable=True, ranks=site.flow.ranks)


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


@lowers(side_channel.PushTable)
def _push(module: side_channel.PushTable, site: Site) -> Recipe:
    return Recipe(PushTable, from_one(module._index, "index")).having(ranks=())


@lowers(side_channel.PullTable)
def _pull(module: side_channel.PullTable, site: Site) -> Recipe:
    push = site.conversion.recipes.get(id(module._push))
    if push is None:
        raise Unconvertible("its PushTable must run before it")
    return Recipe(PullTable, push, from_one(module._index, "index")).having(repeats=True, ranks=())
