"""Copies of a module that share its parameters. Each step of a sequence keeps its activations in one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor

from ...nn.container import Container
from ...nn.module import Module

__all__: list[str] = []


def shared_clone(module: Module, kept: Iterable[Module] = ()) -> Module:
    """A copy of `module` with the same parameters and gradients. The modules in `kept` are not copied."""
    weights, gradients = module.parameters()
    memo: dict[int, Any] = {id(shared): shared for shared in (*weights, *gradients, *kept)}
    twin = copy.deepcopy(module, memo)
    if twin is not module:
        tie(twin, module)
    return twin


def tie(twin: Module, module: Module, where: Callable[[Tensor, Tensor], bool] = lambda mine, theirs: True) -> None:
    """Note which parameters of `twin` are `module`'s, for `follow`."""
    ties = []
    for mine, theirs in zip(twin.listModules(), module.listModules(), strict=True):
        if mine is not theirs:
            shared = [entry for entry in theirs._own_parameters() if where(vars(mine)[entry[0]], entry[2])]
            ties.append((mine, theirs, [(name, gradient) for name, gradient, _ in shared]))
    vars(twin)["_py_ties"] = ties


def follow(twin: Module, module: Module) -> Module:
    """`twin`, with the parameters and mode that `module` has now. getParameters or the user may have moved them."""
    if twin is not module:
        if "_py_ties" not in vars(twin):
            tie(twin, module)
        for mine, theirs, fields in vars(twin)["_py_ties"]:
            mine.train = theirs.train
            for name, gradient in fields:
                weight = vars(mine)[name] = vars(theirs)[name]
                vars(mine)[gradient] = theirs._gradient(gradient, weight)
    return twin


class Aliasing(Container):
    """A container that also keeps some of the modules inside it in fields of their own."""

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        replaced: list[tuple[Module, Module]] = []

        def noted(module: Module) -> Module:
            replaced.append((module, callback(module)))
            return replaced[-1][1]

        result = super().replace(noted)
        changes = {id(old): new for old, new in replaced if new is not old and old is not self}
        vars(self).update({name: changes[id(value)] for name, value in vars(self).items() if id(value) in changes})
        if changes:
            self._modules_changed()
        return result

    def _modules_changed(self) -> None:
        """Called after `replace` has changed something inside."""
