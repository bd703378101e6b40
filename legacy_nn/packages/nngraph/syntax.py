"""The operators that nngraph gives every module and criterion."""

from __future__ import annotations

from typing import Any

from ...nn.core.activity import Activity
from ...nn.core.criterion import Criterion
from ...nn.core.extension import extends
from ...nn.core.module import Module
from ...t7.values import LuaObject
from .layers import ModuleFromCriterion
from .node import Node

__all__: list[str] = []

_run_module, _run_criterion = Module.__call__, Criterion.__call__


def _is_wiring(argument: Any) -> bool:
    """Modules count too, so that one given in place of its node gets a message that says so."""
    return isinstance(argument[0] if isinstance(argument, list | tuple) and argument else argument, LuaObject)


@extends(Module, replacing=("__call__",))
class _ModuleSyntax:
    def __call__(self: Any, *arguments: Any) -> Any:
        """`module(x)` is forward, and `module(x, gradOutput)` adds backward.

        With a graph node, a list of nodes or nothing, it makes a graph node.
        """
        if not arguments or _is_wiring(arguments[0]):
            return Node._applying(self, *arguments)
        return _run_module(self, *arguments)

    def __neg__(self: Any) -> Node:
        """`-module` is an input node."""
        return Node._applying(self)

    def __rsub__(self: Any, nodes: Any) -> Node:
        """`node - module` chains nodes."""
        return Node._applying(self, nodes)


@extends(Criterion, replacing=("__call__",))
class _CriterionSyntax:
    def __call__(self: Any, input: Activity, target: Activity = None) -> Any:
        """The loss and its gradient. With the graph nodes `[prediction, target]`, it makes a graph node."""
        if _is_wiring(input):
            return Node._applying(ModuleFromCriterion(self), input)
        return _run_criterion(self, input, target)
