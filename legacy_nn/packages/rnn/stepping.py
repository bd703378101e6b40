"""Backpropagation through time, for layers that take one step per forward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ...nn.core.activity import Activity, add, map_tensors, zeros_like
from ...nn.core.errors import LayerError
from ...nn.core.module import Module, Pass
from ...t7.values import table_items
from .clones import Aliasing, follow, shared_clone
from .masking import MaskZero, TrimZero

__all__ = ["AbstractRecurrent"]

Self = TypeVar("Self", bound="AbstractRecurrent")
# A tensor whose first dimension is time, or a list of steps.
Steps = Any


class StepOwner(Aliasing):
    """A module that counts the steps of the recurrent modules inside it, and so hides them from outer ones."""


def recurrent_in(module: Module) -> list[AbstractRecurrent]:
    """The outermost modules in `module` that advance by one step with each of its forwards."""
    if isinstance(module, StepOwner):
        return [module] if isinstance(module, AbstractRecurrent) else []
    return [found for _, child in module._children() for found in recurrent_in(child)]


class AbstractRecurrent(StepOwner):
    """Each forward is one time step of `recurrentModule`, and each backward undoes one, from the last to the first.

    `step` is the number of the next step, counting from 1. `outputs` and the other histories are dicts by step.
    Backward needs training mode, and reaches back `rho` steps.
    """

    _print_style: ClassVar[str] = "decorator"
    _histories: ClassVar[tuple[str, ...]] = ("outputs", "gradInputs", "gradOutputs", "_gradOutputs")

    # The last step that left no record for backward, because it ran in evaluate mode or in a fused kernel.
    _py_unrecorded = 0
    # The step whose activations `recurrentModule` holds from evaluate mode.
    _py_evaluated = 0

    recurrentModule: Module
    sharedClones: dict[int, Module]
    outputs: dict[int, Activity]
    gradInputs: dict[int, Activity]
    # What later steps pass back to each output, and the sum of that and the caller's gradOutput.
    gradOutputs: dict[int, Activity]
    _gradOutputs: dict[int, Activity]
    step: int = 1
    rho: int = 99999
    updateGradInputStep: int | None = None
    accGradParametersStep: int | None = None
    userPrevOutput: Activity = None
    userNextGradOutput: Activity = None
    gradPrevOutput: Activity = None

    def __init__(self, rho: int | None = None) -> None:
        super().__init__()
        self.rho = rho or 99999
        vars(self).update({name: {} for name in (*self._histories, "sharedClones")})

    def _wrap(self: Self, module: Module) -> Self:
        """Make `module` the step."""
        self.modules = []
        self.add(module)
        self.recurrentModule = module
        self._modules_changed()
        return self

    def _modules_changed(self) -> None:
        self._drop_clones()
        self._py_unrecorded = self.step - 1

    def maskZero(self: Self, nInputDim: int) -> Self:
        """Let a row of zeros in the input give zeros, and reset that row's state."""
        return self._wrap(MaskZero(self.recurrentModule, nInputDim))

    def trimZero(self: Self, nInputDim: int) -> Self:
        """As `maskZero`, but such rows are left out of the computation."""
        return self._wrap(TrimZero(self.recurrentModule, nInputDim))

    # What a subclass defines

    def _step_input(self, input: Activity, step: int) -> Activity:
        """What the step module takes. By default: the input and the previous output."""
        return [input, self._previous_output(input, step)]

    def _zero_output(self, input: Activity) -> Activity:
        raise NotImplementedError

    def _keep(self, result: Activity, step: int) -> None:
        """Store what the step module gave."""
        self.outputs[step] = result

    def _step_gradient(self, step: int) -> Activity:
        """The gradient of what the step module gave."""
        return self._gradOutputs[step]

    def _pass_back(self, gradient: Activity, step: int) -> Activity:
        """Store the part of the step module's gradInput that is for the step before, and give the input's part."""
        self.gradOutputs[step - 1] = gradient[1]
        if step == 1:
            self.userGradPrevOutput = gradient[1]
        return gradient[0]

    # Forward

    def _previous_output(self, input: Activity, step: int) -> Activity:
        if step > 1:
            return self._recorded(self.outputs, step - 1)
        given = self.outputs.get(0) if self.userPrevOutput is None else self.userPrevOutput
        return self._zero_output(input) if given is None else given

    def _recorded(self, history: dict[int, Activity], step: int) -> Activity:
        if step not in history:
            raise ValueError(f"step {step} is not on record: the layer is at step {self.step}")
        return history[step]

    def getStepModule(self, step: int) -> Module:
        """The copy of `recurrentModule` that holds the activations of `step`."""
        if step not in self.sharedClones:
            self.sharedClones[step] = shared_clone(self.recurrentModule, recurrent_in(self.recurrentModule))
        return follow(self.sharedClones[step], self.recurrentModule)

    def _next_module(self) -> Module:
        """The module that runs the next step. What backward can no longer reach is used again or dropped."""
        step = self.step
        if self.train is False:
            self._py_unrecorded = self._py_evaluated = step
            reach = 1
        else:
            reach = max(self.rho + 1, len(self.sharedClones))
            if step not in self.sharedClones and step - reach in self.sharedClones:
                self.sharedClones[step] = self.sharedClones.pop(step - reach)
        if step - reach > 1:
            for name in self._histories:
                vars(self)[name].pop(step - reach - 1, None)
        return self.recurrentModule if self.train is False else self.getStepModule(step)

    def updateOutput(self, input: Activity) -> Activity:
        given = self._step_input(input, self.step)
        self._keep(self._call(self._next_module(), "updateOutput", given), self.step)
        return self._advance(1)

    def _advance(self, steps: int) -> Activity:
        self.step += steps
        self.updateGradInputStep = self.accGradParametersStep = self.gradPrevOutput = None
        self.output = self.outputs[self.step - 1]
        return self.output

    def _call(self, child: Any, method: str, input: Activity, *arguments: Any) -> Activity:
        try:
            return super()._call(child, method, input, *arguments)
        except LayerError as error:
            if error.path[0] == "?":
                error.path[0] = "1"
            raise

    # Backward

    def _step_to_undo(self, step: Pass) -> int:
        return ((self.updateGradInputStep if step.wants_input else self.accGradParametersStep) or self.step) - 1

    def _undone(self, time: int, step: Pass) -> None:
        if step.wants_input:
            self.updateGradInputStep = time
        if step.scale is not None:
            self.accGradParametersStep = time

    def _module_of(self, time: int) -> Module:
        if time == self._py_evaluated == self.step - 1:
            return self.recurrentModule
        if time <= self._py_unrecorded:
            raise ValueError(f"step {time} left no record: run it in training mode, and undo it as it was run")
        if time not in self.sharedClones:
            raise ValueError(f"backward reaches back only rho = {self.rho} steps")
        return self.getStepModule(time)

    def _from_later(self, time: int) -> Activity:
        """The gradient that reaches the output of step `time` from the steps after it, or from the user."""
        given = (self.userNextGradOutput, self.gradPrevOutput) if time == self.step - 1 else ()
        return next((gradient for gradient in given if gradient is not None), self.gradOutputs.get(time))

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        time = self._step_to_undo(step)
        if time < 1:
            raise ValueError("there have been more backward steps than forward steps")
        module = self._module_of(time)
        if step.wants_input:
            self._gradOutputs[time] = add(self._from_later(time), gradOutput)
        elif (self.updateGradInputStep or self.step) > time:
            raise ValueError(f"{step.method} needs an updateGradInput of the same step first")
        # The clones share these, so their fields have to be wound back for the layers around them.
        for inner in self._nested():
            inner._rewind(inner._step_to_undo(step))
        gradient = self._call_backward(module, self._step_input(input, time), self._step_gradient(time), step)
        if step.wants_input:
            self.gradInputs[time] = self._pass_back(gradient, time)
        self._undone(time, step)
        return self.gradInputs[time]

    def _nested(self) -> list[AbstractRecurrent]:
        return recurrent_in(self.recurrentModule)

    def _rewind(self, time: int) -> None:
        self.output = self.outputs.get(time, self.output)
        self.gradInput = self.gradInputs.get(time, self.gradInput)

    # Whole sequences, for the sequencers. A subclass may have a faster way.

    def _forward_steps(self, inputs: Steps) -> Steps:
        return [self.forward(input) for input in inputs]

    def _backward_steps(self, inputs: Steps, gradOutputs: Steps, step: Pass) -> Steps:
        method, scale = getattr(self, step.method), () if step.scale is None else (step.scale,)
        gradInputs = []
        for input, gradOutput in reversed(list(zip(inputs, gradOutputs, strict=True))):
            time = self._step_to_undo(step)
            gradInput = method(input, gradOutput, *scale)
            gradInputs.append(gradInput if step.wants_input else self.gradInputs.get(time))
        return gradInputs[::-1]

    def _ran_at_once(self, outputs: Tensor) -> None:
        """Note that a fused kernel has run a whole sequence."""
        for name in self._histories:
            history = vars(self)[name]
            vars(self)[name] = {time: history[time] for time in (0, self.step - 1) if time in history}
        self.outputs.update(enumerate(outputs.unbind(), self.step))
        self._advance(len(outputs))
        self._py_unrecorded = self.step - 1

    def _undone_at_once(self, gradInputs: Tensor, step: Pass) -> Tensor:
        self.gradInput = gradInputs[0]
        self._undone(self.step - len(gradInputs), step)
        return gradInputs

    # State

    def forget(self: Self) -> Self:
        super().forget()
        for name in self._histories:
            # As in Lua, a state that was set for step 0 lasts through evaluation.
            history = vars(self)[name]
            vars(self)[name] = {0: history[0]} if self.train is False and 0 in history else {}
        if self.train is not False:
            self.sharedClones = dict(enumerate(map(self.sharedClones.__getitem__, sorted(self.sharedClones)), 1))
        self.step, self._py_unrecorded, self._py_evaluated = 1, 0, 0
        self.updateGradInputStep = self.accGradParametersStep = None
        return self

    def maxBPTTstep(self, rho: int) -> None:
        self.rho = rho

    def _time(self, step: int | None, of_gradient: bool = False) -> int:
        """`step`, or the last one. For a gradient that is the last one which backward has not reached."""
        if step is not None and step < 0:
            raise ValueError(f"steps count from 1, and 0 is the initial state, so there is no step {step}")
        return ((self.updateGradInputStep if of_gradient else None) or self.step) - 1 if step is None else step

    def getHiddenState(self, step: int | None = None) -> Activity:
        time = self._time(step)
        if time == 0:
            return self.outputs.get(0) if self.userPrevOutput is None else self.userPrevOutput
        return self._recorded(self.outputs, time)

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        self.outputs[self._time(step)] = hiddenState

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        time = self._time(step, of_gradient=True)
        if time != self.step - 1:
            return self._recorded(self.gradOutputs, time)
        return add(self._from_later(time), zeros_like(self.output))

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        self.gradOutputs[self._time(step, of_gradient=True)] = gradHiddenState

    def reinforce(self, reward: Tensor | Sequence[Tensor]) -> None:
        """Give one reward to all steps, or with a list or matrix one to each of the last steps."""
        if isinstance(reward, Tensor) and reward.dim() < 2:
            rewarded = [(module, reward) for module in self._step_modules()]
        else:
            rewarded = [(self._module_of(time), own) for time, own in enumerate(reward, self.step - len(reward))]
        for module, own in rewarded:
            module.reinforce(own)

    def _step_modules(self) -> list[Module]:
        return list(self.sharedClones.values())

    def clearState(self: Self) -> Self:
        self.forget()
        vars(self).update({name: {} for name in self._histories})
        self._drop_clones()
        self.recurrentModule.clearState()
        return super().clearState()

    def _drop_clones(self) -> None:
        self.sharedClones = {1: self.recurrentModule}

    # Files

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        for name in (*self._histories, "sharedClones"):
            vars(self)[name] = dict(table_items(vars(self).get(name) or []))
        # Early releases kept their buffer of zeros here, sized for the last batch.
        buffers = [vars(self).get(name) for name in ("zeroTensor", "startOutput", "startCell")]
        for history in (vars(self)[name] for name in self._histories):
            if 0 in history and any(history[0] is buffer for buffer in buffers):
                del history[0]
        if not any(clone is self.recurrentModule for clone in self.sharedClones.values()):
            self.sharedClones = {1: self.recurrentModule}
            self._py_unrecorded = self.step - 1
        if self.train is False:
            self._py_unrecorded = self.step - 1
        # Older releases left the gradient of an earlier step here.
        self.gradPrevOutput = None

    def _saved_fields(self) -> dict[str, Any]:
        for step in self.sharedClones:
            self.getStepModule(step)
        # Torch7 takes this for the gradient from beyond the last step, but sizes it only at the first.
        zeros = zeros_like(self.outputs[self.step - 1]) if self.step - 1 in self.outputs else self._empty()
        own = {"_gradOutputs": map_tensors(Tensor.clone, self._gradOutputs), "nSharedClone": len(self.sharedClones)}
        return super()._saved_fields() | own | {"zeroTensor": zeros}
