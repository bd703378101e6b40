"""Lowerings of the rnn package's layers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from ... import nn as legacy
from ...functional.sequences import as_indices
from ...nn.core.module import Module
from ...nn.spatial.batch_norm import BatchNormalization
from ...packages import rnn
from ...packages._shared.description import Description, State
from ...packages.rnn.cells import Gated
from ...packages.rnn.clones import is_altered
from ...t7.values import typename
from ..errors import Unconvertible
from ..plan.lowering import Site, applied, from_formula, lowering_of, lowers
from ..plan.recipe import Flow, Recipe
from ..runtime import recurrent_modules as modules
from ..runtime.recurrent_cells import CustomCell, SimpleRNNCell
from ..runtime.zero_masks import MaskedSteps
from . import _recurrent as recurrent
from .containers import chain
from .stock import layer

# They treat each row by itself, so the rows of all steps can pass them at once.
_ROW_WISE = (
    *(legacy.Linear, rnn.LinearNoBias, legacy.Dropout, rnn.Dropout, legacy.Identity),
    *(legacy.Tanh, legacy.Sigmoid, legacy.ReLU, legacy.SoftMax, legacy.LogSoftMax),
)

lowers(rnn.SeqLSTM, rnn.SeqLSTMP, rnn.SeqGRU)(recurrent.sequence_layer)


@contextmanager
def _unrolling(site: Site, during: str) -> Iterator[None]:
    """Tell the layers that are lowered meanwhile when their state outlasts a sequence."""
    memo = site.conversion.memo
    outer = memo.get("during")
    if outer is not None and during != "never":
        raise Unconvertible("it remembers, and is itself a step of another sequence")
    memo["during"] = during
    try:
        yield
    finally:
        memo["during"] = outer


def _state(whole: Description, site: Site) -> State:
    """The state of a step layer, which lasts as the sequencer around it says."""
    return whole.state._replace(remembers=site.conversion.memo.get("during") or "always")


def _memory(module: rnn.AbstractRecurrent, site: Site, state: State) -> Recipe:
    return recurrent.memory(module, site, state).in_mode(module.train is not False)


def _handing_out_masks(step: Recipe, whole: Description) -> Recipe:
    """`step`, wrapped so that each call gives the modules inside a row of the zero mask, if any of them takes one."""
    if not recurrent.takes_mask(step):
        return step
    return Recipe(MaskedSteps, step, *recurrent.held_mask(whole.step_masks)).having(**step.effects._asdict())


def _has_known_cell(module: Module, whole: Description, site: Site) -> bool:
    return bool(whole.cells) and recurrent.can_rearrange(module, site)


@lowers(rnn.LSTM, rnn.GRU, rnn.Recurrence, rnn.Recurrent)
def step_layer(module: rnn.AbstractRecurrent, site: Site) -> Recipe:
    whole = module.description()
    wiring = whole.wiring
    assert wiring is not None
    if _has_known_cell(module, whole, site):
        cell = recurrent.one_step(whole, module, site)
    elif wiring.first is not None:
        cell = Recipe(SimpleRNNCell, site.lower(wiring.first), site.lower(wiring.step))
    else:
        options = {"sample_dims": wiring.sample_dims, "has_cell": wiring.has_cell}
        cell = layer(CustomCell, site.lower(wiring.step), wiring.sizes, **options)
    step = layer(modules.Step, cell, _memory(module, site, _state(whole, site)), has_cell=wiring.has_cell)
    # The output is the state, so an in-place layer after it has to stay in place.
    return _handing_out_masks(step.having(repeats=True, aliases=cell.effects.aliases), whole)


@lowers(rnn.NormStabilizer)
def _norm_stabilizer(module: rnn.NormStabilizer, site: Site) -> Recipe:
    state = State(_state(module.description(), site).remembers)
    return Recipe(modules.NormStabilizer, module.beta, _memory(module, site, state))


@lowers(rnn.Recursor)
def _recursor(module: rnn.Recursor, site: Site) -> Recipe:
    step = site.lower(module.recurrentModule, site.flow)
    passes_mask_on = isinstance(module.recurrentModule, rnn.AbstractRecurrent)
    return step if passes_mask_on else _handing_out_masks(step, module.description())


def _fused(module: Module, site: Site) -> Recipe | None:
    """A torch.nn.LSTM for all steps of `module`, if that is what it computes."""
    if not isinstance(module, Gated) or lowering_of(module) is not step_layer:
        return None
    whole = module.description()
    lstm = recurrent.all_steps(whole, module, site) if _has_known_cell(module, whole, site) else None
    return lstm and recurrent.with_state(lstm, module, site, recurrent.of_one_level(_state(whole, site)))


def _is_row_wise(module: Module) -> bool:
    ties_rows = any(vars(module).get(name) for name in ("inplace", "lazy", "mono"))
    return type(module) in _ROW_WISE and not ties_rows and module.gradInput is not None and not is_altered(module)


def _layer_by_layer(module: Module, site: Site) -> Recipe | None:
    """The sequence through each layer in turn, where that is the same as each step through all and has an LSTM."""
    sites = [site.inside(module, Flow())]
    if type(module) is rnn.Recursor and not is_altered(module):
        sites.append(sites[-1].inside(module.recurrentModule, Flow()))
    outer, step = sites[-1], sites[-1].module
    layers = step.modules if type(step) is legacy.Sequential and not is_altered(step) else [step]
    fit = all(_is_row_wise(each) or isinstance(each, Gated) for each in layers)
    fused = [_fused(each, site) for each in layers] if fit and len(set(map(id, layers))) == len(layers) else []
    if not any(fused):
        return None
    recipes = []
    for each, lstm in zip(layers, fused, strict=True):
        place = sites.pop() if each is step else outer.inside(each, Flow(shared=False, ranks=(1, 2)))
        recipe = place.recipe() if lstm is None else place.mark(lstm)
        recipes.append(Recipe(modules.Sequencer, recipe) if lstm is None and isinstance(each, Gated) else recipe)
    whole = Recipe(modules.AllSteps, *recipes).having(aliases=False)
    for place in reversed(sites):
        place.mark(whole)
    return whole


def _unrolled(module: rnn.Sequencer | rnn.Repeater, site: Site, flow: Flow) -> Recipe:
    with _unrolling(site, module.description().state.remembers):
        whole = _layer_by_layer(module.module, site)
        if whole is not None:
            return whole
        step = site.lower(module.module, flow)
    return Recipe(modules.Sequencer, step).having(aliases=step.effects.aliases)


@lowers(rnn.Sequencer)
def _sequencer(module: rnn.Sequencer, site: Site) -> Recipe:
    return _unrolled(module, site, Flow(site.flow.shared))


@lowers(rnn.Repeater)
def _repeater(module: rnn.Repeater, site: Site) -> Recipe:
    return chain([applied(modules.repeated, steps=module.description().repeats), _unrolled(module, site, Flow())])


@lowers(rnn.BiSequencerLM)
def _bi_sequencer_lm(module: rnn.BiSequencerLM, site: Site) -> Recipe:
    return Recipe(modules.Surroundings, *map(site.lower, module.modules))


@lowers(rnn.RecurrentAttention)
def _recurrent_attention(module: rnn.RecurrentAttention, site: Site) -> Recipe:
    with _unrolling(site, "never"):
        parts = site.lower(module.rnn), site.lower(module.action)
    settings = module.nStep, tuple(module.hiddenSize)
    return layer(modules.RecurrentAttention, *parts, *settings, with_actions=bool(module.forwardActions))


@lowers(rnn.MaskZero, rnn.TrimZero)
def _mask_zero(module: rnn.MaskZero, site: Site) -> Recipe:
    if isinstance(module, rnn.TrimZero):
        for inner in module.listModules():
            if isinstance(inner, BatchNormalization | rnn.AbstractRecurrent):
                raise Unconvertible(f"it changes the batch of a {typename(inner)}, which masking would not")
    # TrimZero gives its module a copy.
    inside = site.lower(module._inner(), Flow(site.flow.shared and not isinstance(module, rnn.TrimZero)))
    return recurrent.masked(inside, module.description().masking).having(aliases=False)


@lowers(rnn.LookupTableMaskZero)
def _lookup_from_zero(module: rnn.LookupTableMaskZero, site: Site) -> Recipe:
    options = module.formula().keywords
    weight = options.pop("weight").clone()
    if options.pop("padding_idx") or id(module.weight) in site.conversion.tied:
        return from_formula(module, site)
    weight[0] = 0
    embedding = layer(nn.Embedding, *weight.shape, padding_idx=0, **options).holding(weight=weight)
    return chain([applied(as_indices, count=len(weight)), embedding]).having(aliases=False, writable=True)
