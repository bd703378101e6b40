"""The methods that rnn gives every module and criterion, so that they reach the recurrent layers inside."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ...nn.core.activity import Activity
from ...nn.core.criterion import Criterion
from ...nn.core.extension import extends
from ...nn.core.module import Module
from ...t7.values import table_items

__all__: list[str] = []


def _inside(module: Module) -> list[Any]:
    return [child for _, child in module._children()]


def _distributed(module: Module, state: Activity) -> list[tuple[Any, Activity]]:
    """Each module inside `module` with its part of `state`, if it has one."""
    children = dict(enumerate(_inside(module), 1))
    parts = dict(table_items(state)) if isinstance(state, list | tuple | Mapping) else None
    if children and (parts is None or parts.keys() - children.keys() or _is_cut_short(state, children)):
        raise ValueError(f"the state must be a list of {len(children)}, with None for modules that have none")
    return [(child, parts[place]) for place, child in children.items() if parts and parts.get(place) is not None]


def _is_cut_short(state: Activity, children: dict[int, Any]) -> bool:
    """A Lua table ends with its last entry, so it may leave out the modules at the end that have no state."""
    left_out = [] if isinstance(state, Mapping) else list(children.values())[len(state) :]
    inside = (module for child in left_out for module in child.listModules())
    return any(type(module).setHiddenState is not ModuleMethods.setHiddenState for module in inside)


@extends(Module)
class ModuleMethods:
    def forget(self: Any) -> Any:
        """Start a new sequence."""
        for child in _inside(self):
            child.forget()
        return self

    def remember(self: Any, remember: str | None = None) -> Any:
        """Say when sequence layers carry state across forwards: `remember` is "both", "eval", "train" or "neither"."""
        for child in _inside(self):
            child.remember(remember)
        return self

    def maxBPTTstep(self: Any, rho: int) -> None:
        """Let backward go back at most `rho` steps."""
        for child in _inside(self):
            child.maxBPTTstep(rho)

    def maskZero(self: Any, v1: bool | None = None) -> Any:
        """Let the recurrent layers mask the padding: that of `setZeroMask`, or with `v1` the samples of all zeros."""
        for child in _inside(self):
            child.maskZero(v1)
        return self

    def setZeroMask(self: Any, zeroMask: Tensor | bool) -> None:
        """Mark the padding of the next input. `zeroMask` is `(T, N)` for a sequence, or False for no padding."""
        for child in _inside(self):
            child.setZeroMask(zeroMask)

    def setStartState(self: Any, startState: Activity = None) -> None:
        """Let each sequence begin with `startState`, nested as the modules are, and with None begin with zeros."""
        parts = {} if startState is None else {id(child): part for child, part in _distributed(self, startState)}
        for child in _inside(self):
            child.setStartState(parts.get(id(child)))

    def getHiddenState(self: Any, step: int | None = None) -> Activity:
        """The state after `step`, nested as the modules are. Step 0 is the initial state."""
        return [child.getHiddenState(step) for child in _inside(self)] or None

    def getGradHiddenState(self: Any, step: int | None = None) -> Activity:
        """The gradient that later steps pass back to the state after `step`, nested as the modules are."""
        return [child.getGradHiddenState(step) for child in _inside(self)] or None

    def setHiddenState(self: Any, step: int | None, hiddenState: Activity) -> None:
        """Make `hiddenState`, nested as the modules are, the state after `step`."""
        for child, part in _distributed(self, hiddenState):
            child.setHiddenState(step, part)

    def setGradHiddenState(self: Any, step: int | None, gradHiddenState: Activity) -> None:
        """Let backward add `gradHiddenState`, nested as the modules are, to the gradient of the state after `step`."""
        for child, part in _distributed(self, gradHiddenState):
            child.setGradHiddenState(step, part)


@extends(Criterion)
class CriterionMethods:
    def setZeroMask(self: Any, zeroMask: Tensor | bool) -> None:
        """Mark the padding for the criteria inside. `zeroMask` is `(T, N)` for a sequence, or False for no padding."""
        own = vars(self)
        for inner in (*own.get("criterions", ()), own.get("criterion")):
            if inner is not None:
                inner.setZeroMask(zeroMask)
