"""Lowerings of the layers that take a whole sequence: torch-rnn's, cuDNN's, and the rnn package's Seq classes."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from ...functional.recurrent import GATES_IFOG
from ...nn.core.container import Sequential
from ...nn.core.module import Module
from ...nn.layers.linear import Linear
from ...packages import rnn, torch_rnn
from ...packages._shared.sequence_layer import SequenceLayer
from ...packages.cudnn.rnn import RNN
from ..errors import Unconvertible
from ..plan.lowering import Site, lowers
from ..plan.recipe import Flow, Held, Recipe
from ..runtime.recurrent_cells import ProjectedLSTMCell, ResetFirstGRUCell
from ..runtime.recurrent_modules import Folded, MaskZero, Memory, Recurrent, Unrolled
from .containers import chain
from .recurrent_weights import can_rearrange, holding, in_order, rearranged
from .stock import layer


def memory(owner: Module, site: Site, during: str, state: list[Tensor] | None) -> Recipe:
    """The Memory of `owner`, which is one for all its uses. `state` is its output and cell, if it has them now."""
    training = owner.train is not False
    options: dict[str, Any] = {}
    if state and during in ("always", "both", "train" if training else "eval"):
        options = {"training": False} if during != "always" and not training else {}
        options |= {name: Held(part.clone(), False) for name, part in zip("hc", state, strict=False)}
    recipe = Recipe(Memory, *[during] * (during != "always"), **options)
    known: Recipe = site.conversion.memo.setdefault(("memory", id(owner)), recipe)
    if known.args != recipe.args or (state and _shapes(known) != _shapes(recipe)):
        raise Unconvertible("it is used in several places, which carry its state in different ways")
    return known if during == "always" else known.in_mode(training)


def _shapes(recipe: Recipe) -> list[Any]:
    return [tensor.shape for tensor in recipe.all_tensors()]


def require_no_given_state(module: Module, *fields: str) -> None:
    for field in fields:
        if vars(module).get(field) is not None:
            raise Unconvertible(f"its {field} gives it an initial state: set that to None first")


def _core(module: SequenceLayer, site: Site) -> Recipe:
    inputs, hidden, outputs = module._sizes()
    order = GATES_IFOG if module._gates == 4 else (0,)

    def arrange(weight: Tensor, bias: Tensor, *projection: Tensor) -> dict[str, Tensor]:
        weights = in_order(order, weight[:inputs].t(), weight[inputs:].t(), bias)
        return weights | ({"weight_hr": projection[0].t().clone()} if projection else {})

    if not can_rearrange(module, site):
        raise Unconvertible("it shares only some of its weights, or shares them with a layer of another class")
    weights, masks = rearranged(module, site, arrange), vars(module).get("maskzero")
    projects = "weight_hr" in weights
    if module._gates != 3 and not masks and not (projects and outputs >= hidden):
        return holding(nn.LSTM if module._gates == 4 else nn.RNN, weights, batch_first=module._batch_first())
    cell = holding(ResetFirstGRUCell if module._gates == 3 else ProjectedLSTMCell if projects else nn.LSTMCell, weights)
    cell = Recipe(MaskZero, cell) if masks else cell
    return layer(Unrolled, cell, "GRU" if module._gates == 3 else "LSTM", hidden, batch_first=module._batch_first())


@lowers(torch_rnn.LSTM, torch_rnn.VanillaRNN, rnn.SeqLSTM, rnn.SeqLSTMP, rnn.SeqGRU)
def _sequence_layer(module: SequenceLayer, site: Site) -> Recipe:
    module._check_weights()
    require_no_given_state(module, "userPrevOutput", "userPrevCell")
    during = module._remember if hasattr(module, "_remember") else "always" if module._remembers() else None
    if during not in ("always", "both", "train", "eval"):
        return Recipe(Recurrent, _core(module, site)).having(aliases=False, ranks=(3,))
    chains = (other.modules for other in site.conversion.modules if isinstance(other, Sequential))
    if any(first is module and vars(second).get("inplace") for layers in chains for first, second in pairwise(layers)):
        raise Unconvertible("the in-place layer after it changes the state that it remembers")
    known = [module._remembered(name) for name in module._histories]
    state = [part[None] for part in known if part is not None]
    if 0 < len(state) < len(known):
        raise Unconvertible("it remembers only a part of its state: call resetStates() first")
    remembering = memory(module, site, during, state)
    return Recipe(Recurrent, _core(module, site), remembering).having(aliases=False, ranks=(3,))


@lowers(RNN)
def _cudnn(module: RNN, site: Site) -> Recipe:
    pieces = module._unflattened(module.weight)
    options = {
        "num_layers": module.numLayers > 1 and module.numLayers,
        "nonlinearity": module.mode == "CUDNN_RNN_RELU" and "relu",
        "batch_first": module.batchFirst,
        "dropout": module.numLayers > 1 and module.dropout,
        "bidirectional": module.numDirections == 2,
    }
    cls = {"CUDNN_LSTM": nn.LSTM, "CUDNN_GRU": nn.GRU}.get(module.mode, nn.RNN)
    core = Recipe(cls, module.inputSize, module.hiddenSize, **{name: value for name, value in options.items() if value})
    core.in_mode(bool(module.train))
    for position, weights in enumerate(pieces):
        level, is_reverse = divmod(position, module.numDirections)
        names = (
            f"{name}_l{level}{'_reverse' * is_reverse}" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        core.holding(**dict(zip(names, weights, strict=True)))
    if not module.rememberStates:
        require_no_given_state(module, "hiddenInput", "cellInput")
        return Recipe(Recurrent, core).having(aliases=False, ranks=(3,))
    last = [module.hiddenOutput, module.cellOutput][: 2 if module.mode == "CUDNN_LSTM" else 1]
    state = [part for part in last if part is not None and part.dim() == 3]
    # Torch7's resetStates leaves zeros of the last batch size, which must not bind the next.
    state = state if len(state) == len(last) and any(part.any() for part in state) else []
    return Recipe(Recurrent, core, memory(module, site, "always", state)).having(aliases=False, ranks=(3,))


@lowers(torch_rnn.LanguageModel, torch_rnn.TemporalAdapter)
def _folding(module: torch_rnn.LanguageModel | torch_rnn.TemporalAdapter, site: Site) -> Recipe:
    """The layers of `net`, in which those between a pair of views run on all steps as one batch."""
    inside, layers = site.inside(module.net, site.flow), list(module.net.modules)
    unfolds = {id(fold): unfold for fold, unfold in module._view_pairs()}
    recipes: list[Recipe] = []
    while layers:
        child = layers.pop(0)
        if id(child) not in unfolds:
            recipes.append(inside.lower(child, Flow(shared=not recipes or recipes[-1].effects.aliases)))
            continue
        end = layers.index(unfolds[id(child)])
        between, layers = layers[:end], layers[end + 1 :]
        folded = [inside.lower(inner, Flow(ranks=(2,) if inner is between[0] else None)) for inner in between]
        whole = folded[0] if len(folded) == 1 else chain(folded)
        is_linear = len(between) == 1 and type(between[0]) is Linear
        recipes.append(whole if is_linear else Recipe(Folded, whole))
    if isinstance(module, torch_rnn.TemporalAdapter):
        return recipes[0] if len(recipes) == 1 else chain(recipes)
    recipes[0].name, recipes[-1].name = recipes[0].name or "embedding", recipes[-1].name or "decoder"
    return chain(recipes)
