"""Recognises the steps that the LSTMs' and GRUs' constructors build. Files may hold any module in their place."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ... import nn
from ...nn.core.module import Module
from .._shared.description import GATES, Cell
from ..nngraph import gModule
from . import blueprints
from .clones import is_altered
from .layers import Dropout, LinearNoBias

__all__: list[str] = []

_SETTINGS = ("index", "offset", "length", "dimension", "nInputDims", "addend", "negate", "inplace", "batchMode")


def _outline(module: Module) -> Hashable:
    """Equal for two step modules if they differ only in their sizes and weights, and in idle dropout."""
    own = vars(module)
    if is_altered(module):
        return object()
    if type(module) in (nn.Dropout, Dropout):
        return None if own["p"] == 0 else object()
    if type(module) in (nn.Linear, LinearNoBias):
        return nn.Linear, own.get("bias") is None, module.gradInput is None
    if isinstance(module, gModule):
        return tuple((node.inputs, node.select, node.module and _outline(node.module)) for node in module._plan())
    children = [_outline(child) for _, child in module._children()]
    if type(module) is nn.Sequential:
        children = [child for child in children if child is not None]
        if len(children) == 1:
            return children[0]
    gates = own["size"][0] if isinstance(module, nn.Reshape) else None
    outline: Any = type(module), gates, *(own.get(name) or None for name in _SETTINGS), *children
    return outline  # type: ignore[no-any-return]


def _names(blueprint: Module) -> list[tuple[str, str]]:
    """The name and the gates of each of the parameters of `blueprint`."""
    names: dict[int, tuple[str, str]] = {}
    for layer in map(vars, blueprint.listModules()):
        if "_py_holds" in layer:
            name, gates = layer["_py_holds"]
            names |= {id(layer["weight"]): (name, gates), id(layer.get("bias")): ("bias", gates)}
    return [names[id(weight)] for weight in blueprint.parameters()[0]]


@cache
def _known() -> dict[Hashable, list[tuple[str, str]]]:
    design = blueprints.Design(1, 1)
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        steps = [
            blueprints.fast_lstm(*design.projections(blueprints.FAST_LSTM_GATES), 1),
            blueprints.fast_lstm_graph(*design.projections(blueprints.FAST_LSTM_GATES), 1),
            blueprints.lstm(design, False)["recurrentModule"],
            blueprints.lstm(design, True)["recurrentModule"],
            blueprints.gru(design, *design.projections(blueprints.GRU_GATES)),
        ]
    return {_outline(step): _names(step) for step in steps}


def named_weights(step: Module, parameters: Sequence[Tensor]) -> dict[tuple[str, str], Tensor]:
    """Views of the weights or gradients of `step`, by a `Cell`'s name and a gate. Empty if the step is unknown."""
    return {
        (name, gate): block
        for (name, gates), tensor in zip(_known().get(_outline(step), ()), parameters, strict=False)
        for gate, block in zip(gates, tensor.chunk(len(gates)), strict=True)
    }


def cell_of(step: Module, kind: str) -> Cell | None:
    """The cell that `step` computes, if it is a known one of this `kind`."""
    named, gates = named_weights(step, step.parameters()[0]), GATES[kind]
    if {gate for _, gate in named} != set(gates):
        return None
    weights = {name: torch.cat([named[name, gate] for gate in gates]) for name in ("weight_ih", "weight_hh", "bias")}
    if ("peepholes", "i") in named:
        weights["peepholes"] = torch.stack([named["peepholes", gate] for gate in "ifo"])
    return Cell(kind, gates, weights)
