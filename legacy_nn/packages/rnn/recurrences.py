"""Containers that make a recurrent layer of any modules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ... import nn
from ...functional.masking import first_tensor
from ...functional.sequences import norm_penalty_gradient
from ...nn.core.activity import Activity, describe
from ...nn.core.container import Sequential
from ...nn.core.module import Module
from ...nn.core.registry import register
from ...t7.sharing import storage_key
from .._shared.description import Description, Wiring
from .blueprints import chain, parallel
from .clones import follow, shared_clone, tie
from .layers import CopyGrad
from .methods import ModuleMethods
from .stepping import AbstractRecurrent, recurrent_in

__all__ = ["NormStabilizer", "Recurrence", "Recurrent", "Recursor"]


class _PassingOn(AbstractRecurrent):
    """The step module takes the input alone."""

    def _step_input(self, input: Activity, step: int) -> Activity:
        return input

    def _pass_back(self, gradient: Activity, step: int) -> Activity:
        return gradient


@register("nn.Recursor")
class Recursor(_PassingOn):
    """Makes any module fit for backpropagation through time: `y[t] = module(x[t])`.

    Args:
        module: The step. Recurrent layers inside it advance with it.
        rho: How many steps backward can reach.

    Shape: that of `module`.
    """

    def __init__(self, module: Module, rho: int | None = None) -> None:
        super().__init__(rho or 9999999)
        self._wrap(module)
        self.module = module

    def description(self) -> Description:
        return super().description()._replace(wiring=Wiring(self.recurrentModule))

    def maxBPTTstep(self, rho: int) -> None:
        super().maxBPTTstep(rho)
        self.recurrentModule.maxBPTTstep(rho)

    def setStartState(self, startState: Activity = None) -> None:
        self.recurrentModule.setStartState(startState)

    def getHiddenState(self, step: int | None = None) -> Activity:
        return self.recurrentModule.getHiddenState(step)

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        self.recurrentModule.setHiddenState(step, hiddenState)

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        return self.recurrentModule.getGradHiddenState(step)

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        self.recurrentModule.setGradHiddenState(step, gradHiddenState)


def as_recurrent(module: Module) -> AbstractRecurrent:
    return module if isinstance(module, AbstractRecurrent) else Recursor(module)


@register("nn.Recurrence")
class Recurrence(AbstractRecurrent):
    """`y[t] = recurrentModule([x[t], y[t - 1]])`, beginning with zeros.

    The hidden state is `[output, state of the recurrent layers inside]`.

    Args:
        recurrentModule: The step.
        outputSize: The size of one sample's output, or a nested list of sizes.
        nInputDim: The dimensions of one sample of `x`, or of its first tensor.
        rho: How many steps backward can reach.

    Shape: `([N,] ...) -> ([N,] *outputSize)`.
    """

    def __init__(self, recurrentModule: Module, outputSize: Any, nInputDim: int, rho: int | None = None) -> None:
        super().__init__(rho or 9999)
        self.outputSize = [outputSize] if isinstance(outputSize, int) else outputSize
        self.nInputDim = nInputDim
        self._wrap(recurrentModule)
        self.module = recurrentModule
        self.typeTensor = torch.empty(0)

    def _output_sizes(self, size: Any = None) -> Any:
        """A tuple for each tensor of the output, in lists as the output is."""
        size = self.outputSize if size is None else size
        return tuple(size) if isinstance(size[0], int) else [self._output_sizes(part) for part in size]

    def description(self) -> Description:
        return super().description()._replace(wiring=Wiring(self.recurrentModule, self._output_sizes(), self.nInputDim))

    def _zero_output(self, input: Activity) -> Activity:
        x = first_tensor(input)
        if x.dim() - self.nInputDim not in (0, 1):
            raise ValueError(f"the input must have nInputDim = {self.nInputDim} dimensions, or one more for a batch")
        like = x if x.is_floating_point() else self._empty()

        def zeros(size: Any) -> Activity:
            if isinstance(size, list):
                return [zeros(part) for part in size]
            return like.new_zeros(*x.shape[: x.dim() - self.nInputDim], *size)

        return zeros(self._output_sizes())

    def getHiddenState(self, step: int | None = None) -> Activity:
        return [super().getHiddenState(step), ModuleMethods.getHiddenState(self, step)]

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        super().setHiddenState(step, _first(hiddenState))
        if hiddenState[1:] and hiddenState[1] is not None:
            ModuleMethods.setHiddenState(self, step, hiddenState[1])

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        return [super().getGradHiddenState(step), ModuleMethods.getGradHiddenState(self, step)]

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        super().setGradHiddenState(step, _first(gradHiddenState))
        if gradHiddenState[1:] and gradHiddenState[1] is not None:
            ModuleMethods.setGradHiddenState(self, step, gradHiddenState[1])


def _first(state: Activity) -> Activity:
    if not isinstance(state, list | tuple) or not state:
        raise ValueError(f"the state of a Recurrence is a list that begins with the output, not {describe(state)}")
    return state[0]


@register("nn.Recurrent", when=lambda fields: {"initialModule", "recurrentModule"} <= fields.keys())
class Recurrent(AbstractRecurrent):
    """`y[t] = transfer(merge([input(x[t]), feedback(y[t - 1])]))`, and `y[1] = transfer(start(input(x[1])))`.

    Args:
        start: A module, or a size for a learned bias.
        input: The module of the input.
        feedback: The module of the last output.
        transfer: By default Sigmoid.
        rho: How many steps backward can reach.
        merge: By default CAddTable.

    Shape: from what `input` takes to what `transfer` gives.
    """

    initialModule: Sequential

    def __init__(
        self,
        start: Module | int | Sequence[int],
        input: Module,
        feedback: Module,
        transfer: Module | None = None,
        rho: int | None = None,
        merge: Module | None = None,
    ) -> None:
        super().__init__(rho)
        self.startModule = start if isinstance(start, Module) else nn.Add(start)
        self.inputModule = input
        self.feedbackModule = feedback
        self.transferModule = transfer or nn.Sigmoid()
        self.mergeModule = merge or nn.CAddTable()
        for module in (self.startModule, input, feedback, self.transferModule, self.mergeModule):
            self.add(module)
        self._modules_changed()

    def _modules_changed(self) -> None:
        start, input, feedback, transfer, merge = self.modules
        self.initialModule = chain(shared_clone(input), start, shared_clone(transfer))
        self.recurrentModule = chain(parallel(input, feedback), merge, transfer)
        super()._modules_changed()

    def __repr__(self) -> str:
        start, input, feedback, transfer, merge = (repr(module).split("\n") for module in self.modules)
        branch, rail = "    |`-> ", "\n    |    "
        lines = [
            *(self._heading() + " {", "[{input(t), output(t-1)} -> (1) -> (2) -> (3) -> output(t)]", "(1):  {"),
            *("  input(t)", f"{branch}(t==0): {rail.join(start)}", f"{branch}(t~=0): {rail.join(input)}"),
            *("  output(t-1)", branch + "\n      |    ".join(feedback), "}"),
            *(f"(2): {merge[0]}", *merge[1:], f"(3): {transfer[0]}", *transfer[1:]),
        ]
        return "\n  ".join(lines) + "\n}"

    def _drop_clones(self) -> None:
        self.sharedClones = {2: self.recurrentModule}
        self.initialModule.clearState()

    def _copies(self) -> list[tuple[Module, Module]]:
        """The first step's own input and transfer modules, each with the one that the other steps use."""
        first = self.initialModule.modules
        return [(first[0], self.inputModule), (first[2], self.transferModule)]

    def _first_module(self) -> Module:
        for twin, module in self._copies():
            follow(twin, module)
        return self.initialModule

    def description(self) -> Description:
        return super().description()._replace(wiring=Wiring(self.recurrentModule, first=self._first_module()))

    def _next_module(self) -> Module:
        if self.step > 1:
            return super()._next_module()
        self._py_unrecorded = self._py_evaluated = 0
        return self._first_module()

    def _module_of(self, step: int) -> Module:
        return self._first_module() if step == 1 and not self._py_unrecorded else super()._module_of(step)

    def _step_modules(self) -> list[Module]:
        return [self.initialModule, *super()._step_modules()]

    def _step_input(self, input: Activity, step: int) -> Activity:
        return input if step == 1 else super()._step_input(input, step)

    def _pass_back(self, gradient: Activity, step: int) -> Activity:
        return gradient if step == 1 else super()._pass_back(gradient, step)

    def forget(self) -> Recurrent:
        for inner in recurrent_in(self.initialModule):
            inner.forget()
        return super().forget()

    def maskZero(self, nInputDim: int | bool | None = None) -> Recurrent:
        """Raises TypeError, whatever `nInputDim` is."""
        raise TypeError("Recurrent cannot mask, because its first step is another module: use Recurrence")

    trimZero = maskZero

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # A copy whose weights have come apart from the original's keeps its own, as it did in Torch7.
        for twin, module in self._copies():
            if twin is not module:
                tie(twin, module, lambda mine, theirs: storage_key(mine) == storage_key(theirs))

    def _saved_fields(self) -> dict[str, Any]:
        self._first_module()
        return super()._saved_fields()


@register("nn.NormStabilizer")
class NormStabilizer(_PassingOn):
    """Passes a batch on. Backward adds the gradient of `beta * mean((|h[t]| - |h[t - 1]|) ** 2)` for each step.

    Args:
        beta: The weight of the penalty.

    Shape: `(N, features) -> (N, features)`.
    """

    _print_style: ClassVar[str] = "leaf"

    def __init__(self, beta: float | None = 1) -> None:
        super().__init__()
        self.beta = 1 if beta is None else beta
        self._wrap(CopyGrad())

    def _keep(self, result: Activity, step: int) -> None:
        if result.dim() != 2:
            raise ValueError("the input must be a batch of vectors")
        super()._keep(result, step)

    def _pass_back(self, gradient: Tensor, step: int) -> Tensor:
        for neighbour in (step - 1, step + 1):
            if 1 <= neighbour < self.step:
                other = self._recorded(self.outputs, neighbour)
                gradient = gradient + norm_penalty_gradient(self.outputs[step], other, self.beta)
        return gradient

    def updateLoss(self) -> float:
        """The figure that Lua reports, which squares the sum of successive norms and not their difference."""
        norms = torch.stack([self._recorded(self.outputs, step).norm(dim=1) for step in range(1, self.step)])
        self.loss = self.beta * float((norms[1:] + norms[:-1]).square().mean(1).sum()) / len(norms)
        return self.loss

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 looks for each step's norms in its clone.
        for step in self.sharedClones.keys() & self.outputs.keys():
            vars(self.sharedClones[step])["norm"] = self.outputs[step].norm(dim=1, keepdim=True)
        return super()._saved_fields()
