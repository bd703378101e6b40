"""Moves the weights of recurrent layers into PyTorch's layers, whose gates are in another order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...functional.recurrent import GATES_IGFO, reorder_gates
from ...nn.core.module import Module
from ..plan.lowering import Site
from ..plan.recipe import Recipe, view_key
from ..runtime.recurrent_modules import with_one_bias


def can_rearrange(module: Module, site: Site) -> bool:
    """Whether every layer that shares a weight with `module` is of its class and shares them all."""
    weights, others = module.parameters()[0], site.conversion.modules
    if not any(id(weight) in site.conversion.tied for weight in weights):
        return True
    keys = list(map(view_key, weights))
    twins = sum(type(other) is type(module) and list(map(view_key, other.parameters()[0])) == keys for other in others)
    uses = [view_key(weight) for other in others for _, _, weight in other._own_parameters()]
    return twins > 1 and all(uses.count(key) == twins for key in keys)


def rearranged(module: Module, site: Site, arrange: Callable[..., dict[str, Tensor]]) -> dict[str, Tensor]:
    """`arrange(*weights)`. Layers that share their weights get the same tensors, and so stay tied."""
    weights = module.parameters()[0]
    key = ("rearranged", *map(view_key, weights))
    if key not in site.conversion.memo:
        site.conversion.memo[key] = arrange(*weights)
    return site.conversion.memo[key]  # type: ignore[no-any-return]


def in_order(order: tuple[int, ...], weight_ih: Tensor, weight_hh: Tensor, bias: Tensor) -> dict[str, Tensor]:
    parts = {"weight_ih": weight_ih, "weight_hh": weight_hh, "bias": bias}
    return {name: reorder_gates(part, order) for name, part in parts.items()}


def of_fast_lstm(weight_ih: Tensor, bias: Tensor, weight_hh: Tensor) -> dict[str, Tensor]:
    return in_order(GATES_IGFO, weight_ih, weight_hh, bias)


def _joined(*gates: tuple[Tensor, ...]) -> dict[str, Tensor]:
    names = ("weight_ih", "bias", "weight_hh")
    return {name: torch.cat([gate[position] for gate in gates]) for position, name in enumerate(names)}


def of_lstm(*weights: Tensor) -> dict[str, Tensor]:
    f, i, g, o = (weights[start : start + 3] for start in range(0, 12, 3))
    return _joined(i, f, g, o)


def of_peephole_lstm(*weights: Tensor) -> dict[str, Tensor]:
    f, i, g, o = weights[:4], weights[4:8], weights[8:11], weights[11:]
    return _joined(i, f, g, o) | {"peepholes": torch.stack([i[3], f[3], o[3]])}


def of_gru(*weights: Tensor) -> dict[str, Tensor]:
    return _joined(weights[:3], weights[3:])


def holding(cls: type[nn.Module], weights: dict[str, Tensor], **options: Any) -> Recipe:
    """The recurrent layer or cell `cls`, of the sizes that `weights` have."""
    sizes = [weights["weight_ih"].shape[1], weights["weight_hh"].shape[1]]
    if "weight_hr" in weights:
        options["proj_size"], sizes[1] = weights["weight_hr"].shape
    recipe = Recipe(cls, *sizes, **{name: value for name, value in options.items() if value})
    if not issubclass(cls, nn.RNNBase | nn.RNNCellBase):
        return recipe.holding(**weights)
    suffix = "_l0" if issubclass(cls, nn.RNNBase) else ""
    recipe.holding(**{{"bias": "bias_ih"}.get(name, name) + suffix: weight for name, weight in weights.items()})
    return Recipe(with_one_bias, recipe)  # type: ignore[arg-type]
