"""Makes recipes of what recurrent layers say of themselves. The rules of each recurrent package use these."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from ...nn.core.container import Sequential
from ...nn.core.module import Module
from ...nn.layers.linear import Linear
from ...packages._shared.description import Cell, Description, Masking, State
from ...packages._shared.folding import Folding
from ...packages._shared.sequence_layer import SequenceLayer
from ..errors import Unconvertible
from ..plan.lowering import Site
from ..plan.recipe import Flow, Held, Recipe, view_key
from ..runtime.recurrent_cells import PeepholeLSTMCell, ProjectedLSTMCell, ResetFirstGRUCell
from ..runtime.recurrent_modules import Folded, MaskZero, Memory, Recurrent, Unrolled, with_one_bias
from ..runtime.zero_masks import Masked, MaskedSequence, MaskedSteps, TakesMask
from .containers import chain
from .stock import layer

# Weights


def can_rearrange(module: Module, site: Site) -> bool:
    """Whether every layer that shares a weight with `module` is of its class and shares them all."""
    weights, others = module.parameters()[0], site.conversion.modules
    if not any(id(weight) in site.conversion.tied for weight in weights):
        return True
    keys = list(map(view_key, weights))
    twins = sum(type(other) is type(module) and list(map(view_key, other.parameters()[0])) == keys for other in others)
    uses = [view_key(weight) for other in others for _, _, weight in other._own_parameters()]
    return twins > 1 and all(uses.count(key) == twins for key in keys)


def _holding(cls: type[nn.Module], cell: Cell, module: Module, site: Site, **options: Any) -> Recipe:
    """The recurrent layer or cell `cls` with the weights of `cell`. Layers that share their weights stay tied."""
    if not can_rearrange(module, site):
        raise Unconvertible("it shares only some of its weights, or shares them with a layer of another class")
    key = ("rearranged", *map(view_key, module.parameters()[0]))
    weights = site.conversion.memo.setdefault(key, cell.for_torch())
    sizes = [weights["weight_ih"].shape[1], weights["weight_hh"].shape[1]]
    if "weight_hr" in weights:
        options["proj_size"], sizes[1] = weights["weight_hr"].shape
    recipe = Recipe(cls, *sizes, **{name: value for name, value in options.items() if value})
    if not issubclass(cls, nn.RNNBase | nn.RNNCellBase):
        return recipe.holding(**weights)
    suffix = "_l0" if issubclass(cls, nn.RNNBase) else ""
    recipe.holding(**{{"bias": "bias_ih"}.get(name, name) + suffix: weight for name, weight in weights.items()})
    return Recipe(with_one_bias, recipe)  # type: ignore[arg-type]


def one_step(whole: Description, module: Module, site: Site) -> Recipe:
    """`cell(x, state) -> state` for the one cell of `whole`, which describes `module`."""
    (cell,) = whole.cells
    cls: type[nn.Module] = nn.LSTMCell
    if cell.kind == "reset_first_gru":
        cls = ResetFirstGRUCell
    elif "peepholes" in cell.weights:
        cls = PeepholeLSTMCell
    elif "weight_hr" in cell.weights:
        cls = ProjectedLSTMCell
    return masked(_holding(cls, cell, module, site), whole.masking).having(aliases=False)


def all_steps(whole: Description, module: Module, site: Site) -> Recipe | None:
    """A torch.nn.LSTM or RNN for the one cell of `whole`, if it has its equations."""
    (cell,) = whole.cells
    if whole.masking is not None or cell.kind == "reset_first_gru" or "peepholes" in cell.weights:
        return None
    if "weight_hr" in cell.weights and len(cell.weights["weight_hr"]) >= _hidden_size(cell):
        return None
    return _holding(nn.LSTM if cell.kind == "lstm" else nn.RNN, cell, module, site, batch_first=whole.batch_first)


def _hidden_size(cell: Cell) -> int:
    return len(cell.weights["bias"]) // len(cell.gates)


# Masks


def held_mask(mask: Tensor | bool | None) -> list[Any]:
    """The arguments that give a converted module the zero mask of the file."""
    return [] if mask is None else [Held(mask.clone(), False) if isinstance(mask, Tensor) else mask]


def takes_mask(recipe: Recipe) -> bool:
    """Whether `set_zero_mask` has an effect on the module of `recipe`."""
    return any(isinstance(part.cls, type) and issubclass(part.cls, TakesMask) for part in recipe.walk())


def masked(recipe: Recipe, masking: Masking | None) -> Recipe:
    if masking is None:
        return recipe
    if masking.is_given:
        return Recipe(Masked, recipe, *held_mask(masking.mask))
    return layer(MaskZero, recipe, sample_dims=masking.sample_dims)


# State


def memory(owner: Module, site: Site, state: State) -> Recipe:
    """The Memory of `owner`, which is one for all its uses."""
    if state.given is not None:
        raise Unconvertible(f"{state.given} has given it an initial state: clear that first")
    training, during = owner.train is not False, state.remembers
    resumes = bool(state.current) and during in ("always", "both", "train" if training else "eval")
    parts = dict(zip(("h0", "c0"), state.start, strict=False))
    parts |= zip(("h", "c"), state.current if resumes else (), strict=False)
    if not all(isinstance(part, Tensor) for part in parts.values()):
        raise Unconvertible("it holds a table for a state: call forget() and setStartState(None) first")
    options: dict[str, Any] = {"training": False} if resumes and during != "always" and not training else {}
    options |= {name: Held(part.clone(), False) for name, part in parts.items()}
    recipe = Recipe(Memory, *[during] * (during != "always"), **options)
    known: Recipe = site.conversion.memo.setdefault(("memory", id(owner)), recipe)
    if known.args != recipe.args or (parts and _shapes(known) != _shapes(recipe)):
        raise Unconvertible("it is used in several places, which carry its state in different ways")
    return known if during == "always" else known.in_mode(training)


def _shapes(recipe: Recipe) -> list[Any]:
    return [tensor.shape for tensor in recipe.all_tensors()]


def with_state(rnn: Recipe, owner: Module, site: Site, state: State) -> Recipe:
    """The output of `rnn`, which takes and gives what a torch.nn.LSTM does, from the state of `owner`."""
    if state.remembers == "never" and not state.start and state.given is None:
        return Recipe(Recurrent, rnn)
    return layer(Recurrent, rnn, memory(owner, site, state), restarts=state.restarts)


def of_one_level(state: State) -> State:
    """`state` as a torch.nn.LSTM of one layer takes it."""
    return state._replace(current=[part[None] for part in state.current], start=[part[None] for part in state.start])


# Layers


def sequence_layer(module: SequenceLayer, site: Site) -> Recipe:
    """The lowering of torch-rnn's layers, and of both rnn packages' SeqLSTM and SeqGRU."""
    whole = module.description()
    (cell,), masking = whole.cells, whole.masking
    chains = (other.modules for other in site.conversion.modules if isinstance(other, Sequential))
    followers = (second for layers in chains for first, second in pairwise(layers) if first is module)
    if whole.state.remembers != "never" and any(vars(follower).get("inplace") for follower in followers):
        raise Unconvertible("the in-place layer after it changes the state that it remembers")
    is_given = masking is not None and masking.is_given
    rnn = all_steps(whole, module, site)
    if rnn is None:
        step = one_step(whole._replace(masking=Masking(is_given=True)) if is_given else whole, module, site)
        step = Recipe(MaskedSteps, step) if is_given else step
        mode = "LSTM" if cell.kind == "lstm" else "GRU"
        rnn = layer(Unrolled, step, mode, _hidden_size(cell), batch_first=whole.batch_first)
    recipe = with_state(rnn, module, site, of_one_level(whole.state))
    if masking is not None and is_given:
        recipe = Recipe(MaskedSequence, recipe, *held_mask(masking.mask))
    return recipe.having(aliases=False, ranks=(3,))


def folded(module: Folding, layers: Sequence[Module], site: Site) -> list[Recipe]:
    """The recipes of `layers`, in which those between a pair of the views of `module` run on all steps as one batch."""
    unfolds, pending = {id(fold): unfold for fold, unfold in module.folds()}, list(layers)
    recipes: list[Recipe] = []
    while pending:
        child = pending.pop(0)
        if id(child) not in unfolds:
            recipes.append(site.lower(child, Flow(shared=not recipes or recipes[-1].effects.aliases)))
            continue
        end = pending.index(unfolds[id(child)])
        between, pending = pending[:end], pending[end + 1 :]
        inner = [site.lower(each, Flow(ranks=(2,) if each is between[0] else None)) for each in between]
        whole = inner[0] if len(inner) == 1 else chain(inner)
        is_linear = len(between) == 1 and type(between[0]) is Linear
        recipes.append(whole if is_linear else Recipe(Folded, whole))
    return recipes
