"""Lowerings of torch-rnn's layers."""

from __future__ import annotations

from ...packages import torch_rnn
from ..plan.lowering import Site, lowers
from ..plan.recipe import Recipe
from ._recurrent import folded, sequence_layer
from .containers import chain

lowers(torch_rnn.LSTM, torch_rnn.VanillaRNN)(sequence_layer)


@lowers(torch_rnn.TemporalAdapter)
def _temporal_adapter(module: torch_rnn.TemporalAdapter, site: Site) -> Recipe:
    recipes = folded(module, module.net.modules, site.inside(module.net, site.flow))
    return recipes[0] if len(recipes) == 1 else chain(recipes)


@lowers(torch_rnn.LanguageModel)
def _language_model(module: torch_rnn.LanguageModel, site: Site) -> Recipe:
    recipes = folded(module, module.net.modules, site.inside(module.net, site.flow))
    recipes[0].name, recipes[-1].name = recipes[0].name or "embedding", recipes[-1].name or "decoder"
    return chain(recipes)
