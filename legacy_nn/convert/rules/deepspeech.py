"""The lowering of deepspeech.torch's layers."""

from __future__ import annotations

from ...packages.deepspeech import BatchBRNN
from ..plan.lowering import Site, lowers
from ..plan.recipe import Recipe
from ._recurrent import folded
from .containers import chain


@lowers(BatchBRNN)
def _batch_brnn(module: BatchBRNN, site: Site) -> Recipe:
    return chain(folded(module, module.modules, site))
