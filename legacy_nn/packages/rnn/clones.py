"""Copies of a module that share its parameters. Each step of a sequence keeps its activations in one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor

from ...nn.core.container import Container
from ...nn.core.module import Module

__all__: list[str] = []


_METHODS = ("updateOutput", "updateGradInput", "accGradParameters", "backward")


def is_altered(module: Module) -> bool:
    """Whether one of the methods of this very object has been replaced, as when freezing or watching it."""
    return not vars(module).keys().isdisjoint(_METHODS)


def _shared_fields(module: Module) -> list[str]:
    """Parameters, their gradients and, as in dpnn's sharedClone, the statistics of batch normalisation."""
    names = [name for pair in module._parameter_fields for name in pair] + ["running_mean", "running_var"]
    return [name for name in names if isinstance(vars(module).get(name), Tensor)]


def shared_clone(module: Module, kept: Iterable[Module] = (), weights: bool = True, gradients: bool = True) -> Module:
    """A copy of `module` with the same `weights` and `gradients`. The modules in `kept` are not copied."""
    parameters, of_parameters = module.parameters()
    fields = [vars(inner)[name] for inner in module.listModules() for name in _shared_fields(inner)]
    memo: dict[int, Any] = {id(shared): shared for shared in (*parameters, *fields) if weights}
    for gradient in of_parameters:
        if gradients:
            memo[id(gradient)] = gradient
        else:
            memo.pop(id(gradient), None)
    return copy.deepcopy(module, memo | {id(inner): inner for inner in kept})


def tie(twin: Module, module: Module, where: Callable[[Tensor, Tensor], bool] = lambda mine, theirs: True) -> None:
    """Note which tensors of `twin` are `module`'s, for `follow`. A parameter's gradient goes with it."""
    ties = []
    for mine, theirs in zip(twin.listModules(), module.listModules(), strict=True):
        gradients = {gradient for _, gradient in theirs._parameter_fields}
        own = [name for name in _shared_fields(theirs) if name not in gradients and name in vars(mine)]
        if mine is not theirs:
            ties.append((mine, theirs, [name for name in own if where(vars(mine)[name], vars(theirs)[name])]))
    vars(twin)["_py_ties"] = ties


def follow(twin: Module, module: Module) -> Module:
    """`twin`, with the tensors, mode and replaced methods that `module` has now."""
    if twin is not module:
        if "_py_ties" not in vars(twin):
            tie(twin, module)
        for mine, theirs, names in vars(twin)["_py_ties"]:
            mine.train = theirs.train
            if is_altered(mine) or is_altered(theirs):
                for method in _METHODS:
                    vars(mine).pop(method, None)
                vars(mine).update({method: vars(theirs)[method] for method in _METHODS if method in vars(theirs)})
            if names:
                vars(mine).update({name: vars(theirs)[name] for name in names})
                for name, gradient, weight in theirs._own_parameters():
                    if name in names:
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
