"""Lowerings of the rnn package's layers that take one step per call, and of the sequencers that unroll them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from ...functional.sequences import as_indices
from ...nn.core.module import Module
from ...packages import rnn
from ...packages.rnn.cells import kind_of_step
from ...packages.rnn.clones import is_altered
from ...packages.rnn.recurrences import is_row_wise, layers_of
from ...t7.values import typename
from ..errors import Unconvertible
from ..plan.lowering import Site, applied, from_formula, lowering_of, lowers
from ..plan.recipe import Flow, Recipe
from ..runtime import recurrent_modules as modules
from ..runtime.recurrent_cells import CustomCell, PeepholeLSTMCell, ResetFirstGRUCell, SimpleRNNCell
from . import recurrent_weights as weights
from .containers import chain
from .sequence_layers import memory, require_no_given_state
from .stock import layer

_CELLS: dict[str, tuple[Any, Any]] = {
    "fast_lstm": (nn.LSTMCell, weights.of_fast_lstm),
    "lstm": (nn.LSTMCell, weights.of_lstm),
    "peephole_lstm": (PeepholeLSTMCell, weights.of_peephole_lstm),
    "gru": (ResetFirstGRUCell, weights.of_gru),
}


@contextmanager
def _unrolling(site: Site, remember: Any) -> Iterator[None]:
    """Tell the layers that are lowered meanwhile when their state outlasts a sequence."""
    memo, during = site.conversion.memo, remember if remember in ("both", "train", "eval") else "never"
    outer = memo.get("during")
    if outer is not None and during != "never":
        raise Unconvertible("it remembers, and is itself a step of another sequence")
    memo["during"] = during
    try:
        yield
    finally:
        memo["during"] = outer


def _during(site: Site) -> str:
    return site.conversion.memo.get("during") or "always"


def _state(module: rnn.AbstractRecurrent, site: Site) -> list[Tensor]:
    """The output, and for an LSTM the cell, from which the next step goes on."""
    require_no_given_state(module, "userPrevOutput", "userPrevCell")
    if 0 in module.outputs and (module.step == 1 or module.train is False):
        raise Unconvertible("setHiddenState has given it an initial state: call clearState() first")
    if module.step == 1 or _during(site) == "never":
        return []
    state = module.getHiddenState() if isinstance(module, rnn.LSTM) else [module.outputs[module.step - 1]]
    if not all(isinstance(part, Tensor) for part in state):
        raise Unconvertible("it is in the middle of a sequence, with a table for a state: call forget() first")
    return state  # type: ignore[no-any-return]


def _step(module: rnn.AbstractRecurrent, site: Site, cell: Recipe) -> Recipe:
    remembering = memory(module, site, _during(site), _state(module, site))
    step = layer(modules.Step, cell, remembering, has_cell=isinstance(module, rnn.LSTM))
    # The output is the state, so an in-place layer after it has to stay in place.
    return step.having(repeats=True, aliases=cell.effects.aliases)


def _known_cell(module: rnn.AbstractRecurrent, step: Module, site: Site) -> tuple[Any, dict[str, Tensor]] | None:
    kind = kind_of_step(step)
    if kind is None or (kind == "gru") == isinstance(module, rnn.LSTM) or not weights.can_rearrange(module, site):
        return None
    cls, arrange = _CELLS[kind]
    return cls, weights.rearranged(module, site, arrange)


def _custom_cell(module: rnn.AbstractRecurrent, site: Site, sizes: Any, **options: Any) -> Recipe:
    step = site.lower(module.recurrentModule)
    return layer(CustomCell, step, sizes, **options)


@lowers(rnn.LSTM, rnn.GRU)
def _gated(module: rnn.LSTM | rnn.GRU, site: Site) -> Recipe:
    step = module.recurrentModule
    masks = isinstance(step, rnn.MaskZero) and step.nInputDim == 1 and not is_altered(step)
    known = _known_cell(module, step._children()[0][1] if masks else step, site)
    if known is None:
        size, has_cell = (module.outputSize,), isinstance(module, rnn.LSTM)
        return _step(module, site, _custom_cell(module, site, [size, size] if has_cell else size, has_cell=has_cell))
    cell = weights.holding(*known)
    return _step(module, site, (Recipe(modules.MaskZero, cell) if masks else cell).having(aliases=False))


@lowers(rnn.Recurrence)
def _recurrence(module: rnn.Recurrence, site: Site) -> Recipe:
    return _step(module, site, _custom_cell(module, site, module._output_sizes(), sample_dims=module.nInputDim))


@lowers(rnn.Recurrent)
def _recurrent(module: rnn.Recurrent, site: Site) -> Recipe:
    first, later = site.lower(module._first_module()), site.lower(module.recurrentModule)
    cell = Recipe(SimpleRNNCell, first, later)
    return _step(module, site, cell)


@lowers(rnn.NormStabilizer)
def _norm_stabilizer(module: rnn.NormStabilizer, site: Site) -> Recipe:
    return Recipe(modules.NormStabilizer, module.beta, memory(module, site, _during(site), []))


@lowers(rnn.Recursor)
def _recursor(module: rnn.Recursor, site: Site) -> Recipe:
    return site.lower(module.recurrentModule, site.flow)


def _fused(module: Module, site: Site) -> Recipe | None:
    """A torch.nn.LSTM for all steps of `module`, if that is what it computes."""
    if not isinstance(module, rnn.LSTM) or lowering_of(module) is not _gated:
        return None
    known = _known_cell(module, module.recurrentModule, site)
    if known is None or known[0] is not nn.LSTMCell:
        return None
    state = [part[None] for part in _state(module, site)]
    remembering = [] if _during(site) == "never" else [memory(module, site, _during(site), state)]
    return Recipe(modules.Recurrent, weights.holding(nn.LSTM, known[1]), *remembering)


def _layer_by_layer(module: Module, site: Site) -> Recipe | None:
    """The sequence through each layer in turn, where that is the same as each step through all and has an LSTM."""
    sites = [site.inside(module, Flow())]
    if type(module) is rnn.Recursor and not is_altered(module):
        sites.append(sites[-1].inside(module.recurrentModule, Flow()))
    outer = sites[-1]
    layers = layers_of(outer.module)
    fit = all(is_row_wise(each) or isinstance(each, rnn.LSTM | rnn.GRU) for each in layers)
    fused = [_fused(each, site) for each in layers] if fit and len(set(map(id, layers))) == len(layers) else []
    if not any(fused):
        return None
    recipes = []
    for each, recipe in zip(layers, fused, strict=True):
        place = sites.pop() if each is outer.module else outer.inside(each, Flow(shared=False, ranks=(1, 2)))
        recipe = place.recipe() if recipe is None else place.mark(recipe)
        recipes.append(Recipe(modules.Sequencer, recipe) if recipe.cls is modules.Step else recipe)
    whole = Recipe(modules.AllSteps, *recipes).having(aliases=False)
    for place in reversed(sites):
        place.mark(whole)
    return whole


def _unrolled(module: rnn.Sequencer | rnn.Repeater, site: Site, remember: Any, flow: Flow) -> Recipe:
    with _unrolling(site, remember):
        whole = _layer_by_layer(module.module, site)
        if whole is not None:
            return whole
        step = site.lower(module.module, flow)
    return Recipe(modules.Sequencer, step).having(aliases=step.effects.aliases)


@lowers(rnn.Sequencer)
def _sequencer(module: rnn.Sequencer, site: Site) -> Recipe:
    return _unrolled(module, site, module._remember, Flow(site.flow.shared))


@lowers(rnn.Repeater)
def _repeater(module: rnn.Repeater, site: Site) -> Recipe:
    return chain([applied(modules.repeated, steps=module.rho), _unrolled(module, site, None, Flow())])


@lowers(rnn.BiSequencerLM)
def _bi_sequencer_lm(module: rnn.BiSequencerLM, site: Site) -> Recipe:
    parts = [site.lower(part) for part in (module._fwd, module._bwd, module._merge)]
    return Recipe(modules.Surroundings, *parts)


@lowers(rnn.RecurrentAttention)
def _recurrent_attention(module: rnn.RecurrentAttention, site: Site) -> Recipe:
    with _unrolling(site, None):
        parts = site.lower(module.rnn), site.lower(module.action)
    settings = module.nStep, tuple(module.hiddenSize)
    attention = layer(modules.RecurrentAttention, *parts, *settings, with_actions=bool(module.forwardActions))
    return attention


@lowers(rnn.MaskZero, rnn.TrimZero)
def _mask_zero(module: rnn.MaskZero, site: Site) -> Recipe:
    if isinstance(module, rnn.TrimZero):
        for inner in module.listModules():
            if "BatchNormalization" in str(typename(inner)) or isinstance(inner, rnn.AbstractRecurrent):
                raise Unconvertible(f"it changes the batch of a {typename(inner)}, which masking would not")
    # TrimZero gives its module a copy.
    inside = site.lower(module._inner(), Flow(site.flow.shared and not isinstance(module, rnn.TrimZero)))
    return layer(modules.MaskZero, inside, sample_dims=module.nInputDim).having(aliases=False)


@lowers(rnn.LookupTableMaskZero)
def _lookup_from_zero(module: rnn.LookupTableMaskZero, site: Site) -> Recipe:
    options = module.formula().keywords
    weight = options.pop("weight").clone()
    if options.pop("padding_idx") or id(module.weight) in site.conversion.tied:
        return from_formula(module, site)
    weight[0] = 0
    embedding = layer(nn.Embedding, *weight.shape, padding_idx=0, **options).holding(weight=weight)
    return chain([applied(as_indices, count=len(weight)), embedding]).having(aliases=False, writable=True)
