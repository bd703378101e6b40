"""cunnx's mixtures."""

from __future__ import annotations

from typing import Any

from torch import nn

from ...packages.cunnx import mixtures
from ..plan.lowering import Site, lowers
from ..plan.recipe import Recipe
from ..runtime.cunnx import BlockMixture, WindowMixture


def _mixture(
    cls: type[nn.Module], module: mixtures.BlockMixture | mixtures.WindowMixture, site: Site, **settings: Any
) -> Recipe:
    parts = [site.lower(part) for part in module.modules]
    return Recipe(cls, *parts, **settings).having(writes=any(part.effects.writes for part in parts))


@lowers(mixtures.WindowMixture)
def _window_mixture(module: mixtures.WindowMixture, site: Site) -> Recipe:
    return _mixture(WindowMixture, module, site, dense_input=module.mode == module.DENSE_SPARSE)


@lowers(mixtures.BlockMixture)
def _block_mixture(module: mixtures.BlockMixture, site: Site) -> Recipe:
    return _mixture(BlockMixture, module, site)
