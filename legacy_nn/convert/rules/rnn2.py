"""Lowerings of torch/rnn's layers."""

from __future__ import annotations

from ...packages import rnn2
from ..errors import Unconvertible
from ..plan.lowering import Site, lowers
from ..plan.recipe import Flow, Recipe
from ..runtime.recurrent_cells import StateInInput
from ..runtime.zero_masks import MaskedInput, ReversedMask, VariableLength
from . import _recurrent as recurrent
from .rnn import step_layer
from .stock import layer

lowers(rnn2.SeqLSTM, rnn2.SeqGRU)(recurrent.sequence_layer)
lowers(rnn2.RecLSTM, rnn2.RecGRU)(step_layer)


@lowers(rnn2.StepLSTM, rnn2.StepGRU)
def _step(module: rnn2.StepLSTM | rnn2.StepGRU, site: Site) -> Recipe:
    return Recipe(StateInInput, recurrent.one_step(module.description(), module, site)).having(aliases=False)


@lowers(rnn2.MaskZero)
def _mask_zero(module: rnn2.MaskZero, site: Site) -> Recipe:
    masking = module.description().masking
    assert masking is not None
    inside = site.lower(module._inner(), Flow(site.flow.shared))
    if not module.maskinput:
        return recurrent.masked(inside, masking) if module.maskoutput else inside
    if site.flow.shared:
        raise Unconvertible("its maskinput zeroes an input that other layers may read")
    options = {"and_output": module.maskoutput, "by_zeros": not masking.is_given}
    return layer(MaskedInput, inside, *recurrent.held_mask(masking.mask if masking.is_given else None), **options)


@lowers(rnn2.ReverseUnreverse)
def _reverse_unreverse(module: rnn2.ReverseUnreverse, site: Site) -> Recipe:
    inside = site.lower(module._inner(), site.flow)
    return Recipe(ReversedMask, inside).having(**inside.effects._asdict()) if recurrent.takes_mask(inside) else inside


@lowers(rnn2.VariableLength)
def _variable_length(module: rnn2.VariableLength, site: Site) -> Recipe:
    inside = site.lower(module._inner(), Flow(shared=False))
    return layer(VariableLength, inside, last_only=bool(module.lastOnly)).having(aliases=False)
