"""Backpropagation through time, for layers that take one step per forward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...nn.core.activity import Activity, add, map_tensors, zeros_like
from ...nn.core.errors import LayerError
from ...nn.core.module import Module, Pass
from ...t7.values import table_items
from .._shared import zero_mask
from .._shared.description import Description, State, first_set
from .clones import Aliasing, follow, shared_clone
from .masking import MaskZero, TrimZero
from .methods import ModuleMethods

__all__ = ["AbstractRecurrent"]

Self = TypeVar("Self", bound="AbstractRecurrent")


class StepOwner(Aliasing):
    """A module that counts the steps of the recurrent modules inside it, and so hides them from outer ones."""


class Bounded(StepOwner):
    """A module with a limit on its steps: `rho`, or `seqlen` if it is of torch/rnn, which renamed that field."""

    rho: int

    def _is_of_2017(self) -> bool:
        return "seqlen" in vars(self)

    def _rename_limit(self) -> None:
        vars(self)["seqlen"] = vars(self).pop("rho")

    def _limit(self) -> int:
        return vars(self)["seqlen"] if self._is_of_2017() else self.rho

    def maxBPTTstep(self, rho: int) -> None:
        """Limit the steps to `rho`."""
        vars(self)["seqlen" if self._is_of_2017() else "rho"] = rho

    def _saved_fields(self) -> dict[str, Any]:
        dropped = ("rho", "recurrentModule") if self._is_of_2017() else ()
        return {name: value for name, value in super()._saved_fields().items() if name not in dropped}


def recurrent_in(module: Module) -> list[AbstractRecurrent]:
    """The outermost modules in `module` that advance by one step with each of its forwards."""
    if isinstance(module, StepOwner):
        return [module] if isinstance(module, AbstractRecurrent) else []
    return [found for _, child in module._children() for found in recurrent_in(child)]


class AbstractRecurrent(Bounded):
    """Each forward is one time step of `recurrentModule`, and each backward undoes one, from the last to the first.

    `step` is the number of the next step, counting from 1. `outputs` and the other histories are dicts by step.
    Backward needs training mode, and reaches back `rho` steps.

    Args:
        rho: How many steps backward can reach.

    Shape: one step of the input to one step of the output, as a subclass defines them.
    """

    _typename: ClassVar[str] = "nn.AbstractRecurrent"
    _print_style: ClassVar[str] = "decorator"
    _histories: ClassVar[tuple[str, ...]] = ("outputs", "gradInputs", "gradOutputs", "_gradOutputs")

    # The last step that left no record for backward, because it ran in evaluate mode.
    _py_unrecorded = 0
    # The step whose activations `recurrentModule` holds from evaluate mode.
    _py_evaluated = 0

    # Any module, with the methods that methods.py adds.
    recurrentModule: Any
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
    startState: Activity = None
    # A row for each step, and how many of them have been used.
    zeroMask: Tensor | bool | None = None
    zeroMaskStep: int | None = None

    def __init__(self, rho: int | None = None) -> None:
        super().__init__()
        self.rho = rho or 99999
        # Steps that are written in Lua size this for their first state.
        self.zeroTensor = torch.empty(0)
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

    def maskZero(self: Self, nInputDim: int | bool | None = None) -> Self:
        """Let padding give zeros, and reset that sample's state.

        Args:
            nInputDim: The dimensions of a sample, which is padding if it is all zeros. True says so of each sample
                of a batch, and with None or False it is `setZeroMask` that marks the padding, as in torch/rnn.
        """
        if not isinstance(nInputDim, bool | None) and not self._is_of_2017():
            return self._wrap(MaskZero(self.recurrentModule, nInputDim))
        if isinstance(self.recurrentModule, AbstractRecurrent):
            raise ValueError("call maskZero on the recurrent layer inside this one")
        if vars(self).get("maskzero"):
            return self
        self.maskzero = True
        return self._wrap(zero_mask.MaskZero(self.recurrentModule, bool(nInputDim)))

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Give each of the next steps its row of `zeroMask` (time, batch), which marks padding.

        One row alone is for the next step, and False marks no padding.
        """
        if isinstance(self.recurrentModule, AbstractRecurrent):
            self.recurrentModule.setZeroMask(zeroMask)
        elif zeroMask is False:
            self.zeroMask = False
            for module in (self.recurrentModule, *self._step_modules()):
                module.setZeroMask(False)
        else:
            self.zeroMask, self.zeroMaskStep = torch.atleast_2d(zero_mask.checked_mask(zeroMask)), 0

    def trimZero(self: Self, nInputDim: int) -> Self:
        """As `maskZero(nInputDim)`, but the padding is left out of the computation."""
        return self._wrap(TrimZero(self.recurrentModule, nInputDim))

    def description(self) -> Description:
        """The layer's step and its state. A subclass adds what the step computes."""
        is_set = 0 in self.outputs and (self.step == 1 or self.train is False)
        given = first_set(self, "userPrevOutput", "userPrevCell") or ("setHiddenState" if is_set else None)
        current = self._state_after(self.step - 1) if self.step > 1 else []
        start = [] if self.startState is None else self._state_after(0)
        unused = self.zeroMask[self.zeroMaskStep :] if isinstance(self.zeroMask, Tensor) else None
        return Description(state=State("always", current, start, given), step_masks=unused)

    # What a subclass defines

    def _state_after(self, step: int) -> list[Activity]:
        return [self._output_of(step)]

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

    def _output_of(self, step: int) -> Activity:
        """The output of `step`. That of step 0 is the initial one, and None unless the user has given one."""
        if step:
            return self._recorded(self.outputs, step)
        given = (self.userPrevOutput, self.startState, self.outputs.get(0))
        return next((output for output in given if output is not None), None)

    def _previous_output(self, input: Activity, step: int) -> Activity:
        previous = self._output_of(step - 1)
        return self._zero_output(input) if previous is None else previous

    def _recorded(self, history: dict[int, Activity], step: int) -> Activity:
        if step not in history:
            raise ValueError(f"step {step} is not on record: the layer is at step {self.step}")
        return history[step]

    def getStepModule(self, step: int) -> Module:
        """The copy of `recurrentModule` that holds the activations of `step`."""
        if step not in self.sharedClones:
            self.sharedClones[step] = shared_clone(self.recurrentModule, recurrent_in(self.recurrentModule))
            self.nSharedClone = len(self.sharedClones)
        return follow(self.sharedClones[step], self.recurrentModule)

    def _next_module(self) -> Any:
        """The module that runs the next step. What backward can no longer reach is used again or dropped."""
        step = self.step
        if self.train is False:
            self._py_unrecorded = self._py_evaluated = step
            reach = 1
        else:
            reach = max(self._limit() + 1, len(self.sharedClones))
            if step not in self.sharedClones and step - reach in self.sharedClones:
                self.sharedClones[step] = self.sharedClones.pop(step - reach)
        if step - reach > 1:
            for name in self._histories:
                vars(self)[name].pop(step - reach - 1, None)
        return self.recurrentModule if self.train is False else self.getStepModule(step)

    def updateOutput(self, input: Activity) -> Activity:
        given, module = self._step_input(input, self.step), self._next_module()
        if isinstance(self.zeroMask, Tensor):
            used = self.zeroMaskStep or 0
            if used >= len(self.zeroMask):
                raise ValueError(f"all {used} steps of its zero mask are used: call setZeroMask before each sequence")
            module.setZeroMask(self.zeroMask[used])
            self.zeroMaskStep = used + 1
        self._keep(self._call(module, "updateOutput", given), self.step)
        self.step += 1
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

    def _step_to_undo(self, request: Pass) -> int:
        return ((self.updateGradInputStep if request.wants_input else self.accGradParametersStep) or self.step) - 1

    def _module_of(self, step: int) -> Module:
        if step == self._py_evaluated == self.step - 1:
            return self.recurrentModule
        if step <= self._py_unrecorded:
            raise ValueError(f"step {step} left no record: run it in training mode")
        if step not in self.sharedClones:
            raise ValueError(f"backward reaches back only rho = {self._limit()} steps")
        return self.getStepModule(step)

    def _from_later(self, step: int) -> Activity:
        """The gradient that reaches the output of step `step` from the steps after it, or from the user."""
        given = (self.userNextGradOutput, self.gradPrevOutput) if step == self.step - 1 else ()
        return next((gradient for gradient in given if gradient is not None), self.gradOutputs.get(step))

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        step = self._step_to_undo(request)
        if step < 1:
            raise ValueError("there have been more backward steps than forward steps")
        module = self._module_of(step)
        if request.wants_input:
            self._gradOutputs[step] = add(self._from_later(step), gradOutput)
        elif (self.updateGradInputStep or self.step) > step:
            raise ValueError(f"{request.method} needs an updateGradInput of the same step first")
        # The clones share these, so their fields have to be wound back for the layers around them.
        for inner in self._nested():
            inner._rewind(inner._step_to_undo(request))
        gradient = self._call_backward(module, self._step_input(input, step), self._step_gradient(step), request)
        if request.wants_input:
            self.gradInputs[step] = self._pass_back(gradient, step)
            self.updateGradInputStep = step
        if request.scale is not None:
            self.accGradParametersStep = step
        return self.gradInputs[step]

    def _nested(self) -> list[AbstractRecurrent]:
        return recurrent_in(self.recurrentModule)

    def _rewind(self, step: int) -> None:
        self.output = self.outputs.get(step, self.output)
        self.gradInput = self.gradInputs.get(step, self.gradInput)

    def _undo(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        """Undo one step for a sequencer, and give that step's gradInput."""
        step = self._step_to_undo(request)
        gradInput = getattr(self, request.method)(input, gradOutput, *() if request.scale is None else (request.scale,))
        return gradInput if request.wants_input else self.gradInputs.get(step)

    # State

    def forget(self: Self) -> Self:
        """Begin a new sequence."""
        ModuleMethods.forget(self)
        for name in self._histories:
            # As in Lua, a state that was set for step 0 lasts through evaluation.
            history = vars(self)[name]
            vars(self)[name] = {0: history[0]} if self.train is False and 0 in history else {}
        if self.train is not False:
            self.sharedClones = dict(enumerate(map(self.sharedClones.__getitem__, sorted(self.sharedClones)), 1))
        self.step, self._py_unrecorded, self._py_evaluated = 1, 0, 0
        self.updateGradInputStep = self.accGradParametersStep = None
        return self

    def _chosen(self, step: int | None, of_gradient: bool = False) -> int:
        """`step`, or the last one. For a gradient that is the last one which backward has not reached."""
        if step is not None and step < 0:
            raise ValueError(f"steps count from 1, and 0 is the initial state, so there is no step {step}")
        return ((self.updateGradInputStep if of_gradient else None) or self.step) - 1 if step is None else step

    def setStartState(self, startState: Activity = None) -> None:
        """Let each sequence begin with `startState`, and with None begin with zeros."""
        self.startState = startState

    def getHiddenState(self, step: int | None = None) -> Activity:
        """The state after `step`, by default the last. Step 0 is the initial state."""
        return self._output_of(self._chosen(step))

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        """Make `hiddenState` the state after `step`. In torch/rnn, that of step 0 is the `startState`."""
        if self._chosen(step) == 0 and self._is_of_2017():
            self.startState = hiddenState
        else:
            self.outputs[self._chosen(step)] = hiddenState

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        """The gradient that later steps pass back to the state after `step`."""
        step = self._chosen(step, of_gradient=True)
        if step != self.step - 1:
            return self._recorded(self.gradOutputs, step)
        return add(self._from_later(step), zeros_like(self.output))

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        """Let backward add `gradHiddenState` to the gradient of the state after `step`."""
        self.gradOutputs[self._chosen(step, of_gradient=True)] = gradHiddenState

    def reinforce(self, reward: Tensor | Sequence[Tensor]) -> None:
        """Give one `reward` to all steps, or with a list or matrix one to each of the last steps."""
        if isinstance(reward, Tensor) and reward.dim() < 2:
            rewarded = [(module, reward) for module in self._step_modules()]
        else:
            rewarded = [(self._module_of(step), own) for step, own in enumerate(reward, self.step - len(reward))]
        for module, own in rewarded:
            module.reinforce(own)

    def _step_modules(self) -> list[Any]:
        return list(self.sharedClones.values())

    def clearState(self: Self) -> Self:
        self.forget()
        vars(self).update({name: {} for name in self._histories})
        self.zeroMask = None
        for module in (self.recurrentModule, *self._step_modules()):
            module.clearState()
        return super().clearState()

    def _drop_clones(self) -> None:
        self.sharedClones = {1: self.recurrentModule}

    # Files

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "recurrentModule" not in vars(self):
            self.recurrentModule = self.modules[0]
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
