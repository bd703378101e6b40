"""Keeps a layer that cannot be recorded in Lua, inside a torch.nn.Module."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ...nn.core.module import Module
from ..plan.recipe import Held, Recipe
from ..runtime.recorded import custom_backward
from ..runtime.tracing import fx_leaf
from .parts import Parts, parameter_pairs
from .trials import aligned, copy_of


def wrapped(layer: Module) -> Recipe:
    parts = Parts(layer)
    names = tuple(parts.name_of(weight) for weight, _ in parts.pairs)
    parameters = {name: Held(parts.named[name].value, True) for name in names}
    return Recipe(StillInLua, layer, names, **parameters).in_mode(vars(layer).get("train") is not False)


class StillInLua(nn.Module):
    """Runs Lua's forward and backward on a copy of `layer`. `names` says which of `parameters` each of its own is."""

    def __init__(self, layer: Module, names: tuple[str, ...], /, **parameters: nn.Parameter) -> None:
        super().__init__()
        self._names, self._awaits_backward = names, False
        self._layer, self._pairs = copy.deepcopy((layer, parameter_pairs(layer)))
        for name, parameter in parameters.items():
            self.register_parameter(name, parameter)

    @fx_leaf
    def forward(self, x: Any) -> Any:
        # A second forward must not disturb what the backward of the first needs.
        if self._awaits_backward:
            self._layer, self._pairs = copy.deepcopy((self._layer, self._pairs))
        self._awaits_backward = torch.is_grad_enabled()
        for like, (own, _) in zip(self._names[:1], self._pairs, strict=False):
            if (own.device, own.dtype) != (placement := (getattr(self, like).device, getattr(self, like).dtype)):
                self._pairs = parameter_pairs(self._layer.to(*placement))
        return self._run(x)

    @custom_backward
    def _run(self, x: Any) -> Any:
        layer, x = self._layer, copy_of(x)
        pairs = [(getattr(self, name), *pair) for name, pair in zip(self._names, self._pairs, strict=True)]
        for parameter, weight, _ in pairs:
            weight.copy_(parameter.detach())

        def backward(grad_output: Any, gradients: dict[Tensor, Any]) -> Any:
            for _, _, gradient in pairs:
                gradient.zero_()
            grad_input = layer.backward(x, grad_output, 1)
            for parameter, _, gradient in pairs:
                gradients[parameter] += gradient.reshape(parameter.shape)
            self._awaits_backward &= layer is not self._layer
            return aligned(x, grad_input)

        return layer.forward(x), backward

    def train(self, mode: bool = True) -> StillInLua:
        self._layer.training() if mode else self._layer.evaluate()
        return super().train(mode)

    def extra_repr(self) -> str:
        return repr(self._layer)
