"""Pairs of layers in which the later one reads what the earlier one kept."""

from __future__ import annotations

from torch import nn

from ...functional.pooling import max_unpool
from ...nn.core.arguments import from_one
from ...nn.spatial.unpooling import MaxUnpooling
from ...packages.nnx import side_channel
from ..errors import Unconvertible
from ..plan.lowering import Site, applied, lowers
from ..plan.recipe import Recipe
from ..runtime.linked import MaxUnpool, PullTable, PushTable, RememberingMaxPool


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


@lowers(side_channel.PushTable)
def _push(module: side_channel.PushTable, site: Site) -> Recipe:
    return Recipe(PushTable, from_one(module._index, "index")).having(ranks=())


@lowers(side_channel.PullTable)
def _pull(module: side_channel.PullTable, site: Site) -> Recipe:
    push = site.conversion.recipes.get(id(module._push))
    if push is None:
        raise Unconvertible("its PushTable must run before it")
    return Recipe(PullTable, push, from_one(module._index, "index")).having(repeats=True, ranks=())
