"""What the rnn package promised to the cells that Lua derives from it."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...nn.core.activity import Activity
from ...nn.core.module import Pass
from ...t7.values import typename
from .instances import LuaLayer

# Ours build their step from a blueprint, where Lua's called these.
_BUILDERS = ("buildGate", "buildInputGate", "buildForgetGate", "buildHidden", "buildCell", "buildOutputGate")


class LuaRecurrent(LuaLayer):
    """The base of every subclass of nn.AbstractRecurrent that has methods in Lua."""

    def _constructed(self: Any) -> None:
        if "buildModel" in self._lua_methods and "recurrentModule" in vars(self):
            self._wrap(self.buildModel())
        elif replaced := self._lua_methods.intersection(_BUILDERS if "recurrentModule" in vars(self) else ()):
            raise NotImplementedError(f"{typename(self)} replaces {min(replaced)}, which needs a buildModel in Lua too")

    def _or_zeros(self, state: Tensor | None, input: Activity, size: int) -> Tensor:
        if state is None and "updateOutput" in self._lua_methods and vars(self)["zeroTensor"].numel():
            return vars(self)["zeroTensor"]  # type: ignore[no-any-return]
        return super()._or_zeros(state, input, size)  # type: ignore[misc,no-any-return]

    def _backward(self: Any, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        if "_updateGradInput" not in self._lua_methods:
            return super()._backward(input, gradOutput, request)  # type: ignore[misc]
        step = self._step_to_undo(request)
        if request.wants_input:
            self.updateGradInputStep = step + 1
            self.gradInputs[step] = self._updateGradInput(input, gradOutput)
            self.updateGradInputStep = step
        if request.scale is not None:
            self.accGradParametersStep = step + 1
            self._accGradParameters(input, gradOutput, request.scale)
            self.accGradParametersStep = step
        return self.gradInputs[step]
