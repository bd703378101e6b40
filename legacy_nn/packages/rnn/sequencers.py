"""Containers that run a recurrent module over a whole sequence: a list of steps, or a tensor with time first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ... import nn
from ...nn.core.activity import Activity, add, describe, is_absent, map_tensors, total, zeros_like
from ...nn.core.container import Decorator
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from .blueprints import branches, chain
from .cells import stacked
from .recurrences import as_recurrent
from .stepping import AbstractRecurrent, StepOwner, Steps

__all__ = ["AbstractSequencer", "BiSequencer", "BiSequencerLM", "RecurrentAttention", "Repeater", "Sequencer"]

Self = TypeVar("Self", bound="Remembering")


class Remembering(Module):
    """A layer that can carry its state from one sequence to the next."""

    _remember: str = "neither"

    def remember(self: Self, remember: str | None = None) -> Self:
        mode = "both" if remember is None else remember
        if mode not in ("both", "eval", "train", "neither"):
            raise ValueError(f'remember takes "both", "eval", "train" or "neither", not {mode!r}')
        self._remember = mode
        return self

    def hasMemory(self) -> bool:
        """Whether the next forward goes on from the last, in the present mode."""
        return self._remember in ("both", "eval" if self.train is False else "train")


class ForgettingBetweenModes(Remembering):
    """Training does not go on from evaluation, nor evaluation from training."""

    def training(self: Self) -> Self:
        if self.train is False:
            self.forget()
        return Module.training(self)

    def evaluate(self: Self) -> Self:
        if self.train is not False:
            self.forget()
        return Module.evaluate(self)


def steps_of(sequence: Activity, what: str, length: int | None = None) -> Steps:
    is_sequence = isinstance(sequence, list | tuple) or (isinstance(sequence, Tensor) and sequence.dim() > 0)
    if not is_sequence or not len(sequence) or length not in (None, len(sequence)):
        raise ValueError(f"{what} must be a sequence of {length or 'one or more'} steps, not {describe(sequence)}")
    return sequence


class AbstractSequencer(Remembering, StepOwner):
    """The base of the containers that take or give a whole sequence."""

    _print_style: ClassVar[str] = "decorator"
    # Fields that Torch7's methods expect to be tables.
    _torch7_tables: ClassVar[tuple[str, ...]] = ("output",)

    def maxBPTTstep(self, rho: int) -> None:
        """Does nothing: backward always reaches through the whole sequence."""

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        return fields | {name: [] for name in self._torch7_tables if not isinstance(fields.get(name), list)}


class _Unrolling(AbstractSequencer):
    module: AbstractRecurrent

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.add(module)
        self._modules_changed()

    def _modules_changed(self) -> None:
        self.module = self.modules[0] = as_recurrent(self.modules[0])

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Early releases had no Recursor.
        self._modules_changed()


@register("nn.Sequencer")
class Sequencer(ForgettingBetweenModes, _Unrolling):
    """Applies `module` to each step. It forgets before each forward, unless told to `remember`."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_output", "tableoutput", "tablegradinput")
    _torch7_tables: ClassVar[tuple[str, ...]] = ("_output", "tableoutput")

    def updateOutput(self, input: Steps) -> Steps:
        self.module.maxBPTTstep(len(steps_of(input, "the input")))
        if not self.hasMemory():
            self.module.forget()
        outputs = self._call(self.module, "_forward_steps", input)
        # Where Torch7 copies, an in-place layer further on must not reach the state.
        if isinstance(input, Tensor):
            self.output = outputs.clone() if isinstance(outputs, Tensor) else torch.stack(outputs)
        else:
            self.output = list(map_tensors(Tensor.clone, outputs) if self.train is False else outputs)
        return self.output

    def _backward(self, input: Steps, gradOutput: Steps, step: Pass) -> Steps:
        gradOutputs = steps_of(gradOutput, "gradOutput", len(input))
        gradInputs = self._call(self.module, "_backward_steps", input, gradOutputs, step)
        if not step.wants_input or gradInputs[0] is None:
            return None
        return stacked(gradInputs) if isinstance(input, Tensor) else list(gradInputs)


@register("nn.Repeater")
class Repeater(_Unrolling):
    """Gives `module` the same input for `rho` steps, and lists the outputs."""

    def __init__(self, module: Module, rho: int) -> None:
        super().__init__(module)
        self.maxBPTTstep(rho)

    def maxBPTTstep(self, rho: int) -> None:
        """Set the number of steps."""
        self.rho = rho
        self.module.maxBPTTstep(rho)

    def updateOutput(self, input: Activity) -> list[Activity]:
        self.module.forget()
        self.output = list(map_tensors(Tensor.clone, self._call(self.module, "_forward_steps", [input] * self.rho)))
        return self.output

    def _backward(self, input: Activity, gradOutput: Steps, step: Pass) -> Activity:
        gradOutputs = steps_of(gradOutput, "gradOutput", self.rho)
        gradInputs = self._call(self.module, "_backward_steps", [input] * self.rho, gradOutputs, step)
        return total(gradInputs) if step.wants_input else None

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "rho" not in vars(self):
            self.rho = vars(self)["nStep"]

    def _summary(self) -> str:
        return f"({self.rho} steps)"


class _TwoWay(AbstractSequencer):
    _torch7_tables: ClassVar[tuple[str, ...]] = ("output", "gradInput")

    def __init__(self, forward: Module, backward: Module | None, merge: Module | int | None) -> None:
        AbstractSequencer.__init__(self)
        self.forwardModule = forward
        if backward is None:
            backward = forward.clone()
            backward.reset()
        self.backwardModule = backward
        self.mergeModule = merge if isinstance(merge, Module) else nn.JoinTable(1, 1 if merge is None else merge)
        self.mergeSeq = Sequencer(self.mergeModule)


def _reversed(sequencer: Module) -> Any:
    return chain(nn.ReverseTable(), sequencer, nn.ReverseTable())


@register("nn.BiSequencer")
class BiSequencer(Decorator, _TwoWay):
    """Runs `forward` along a list of steps and `backward` against it, and merges their outputs at each step.

    By default `backward` is a fresh copy of `forward`, and the vectors are joined. As in Lua, `remember` does not
    reach the sequencers inside: call it on `fwdSeq`.
    """

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | int | None = None) -> None:
        _TwoWay.__init__(self, forward, backward, merge)
        self.fwdSeq, self.bwdSeq = Sequencer(forward), Sequencer(self.backwardModule)
        self.module = chain(branches(self.fwdSeq, _reversed(self.bwdSeq)), nn.ZipTable(), self.mergeSeq)
        self.add(self.module)


@register("nn.BiSequencerLM")
class BiSequencerLM(_TwoWay):
    """A BiSequencer in which step `t` sees only the steps before and after it, and zeros where there are none.

    `forward` and `backward` are recurrent modules, or else take whole sequences.
    """

    _print_style: ClassVar[str] = "list"
    _state_fields: ClassVar[tuple[str, ...]] = ("_mergeInput", "_mergeGradInput", "_fwdOutput", "_bwdOutput")

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | int | None = None) -> None:
        super().__init__(forward, backward, merge)
        self.fwdSeq, self.bwdSeq = (
            Sequencer(module) if isinstance(module, AbstractRecurrent) else module
            for module in (forward, self.backwardModule)
        )
        self._fwd, self._bwd, self._merge = self.fwdSeq, _reversed(self.bwdSeq), chain(nn.ZipTable(), self.mergeSeq)
        self.add(self._fwd).add(self._bwd).add(self._merge)

    def updateOutput(self, input: Activity) -> Activity:
        if not isinstance(input, list | tuple) or len(input) < 2:
            raise ValueError("the input must be a list of two or more steps")
        before = self._call(self._fwd, "updateOutput", list(input[:-1]))
        after = self._call(self._bwd, "updateOutput", list(input[1:]))
        self._mergeInput = [[zeros_like(before[0]), *before], [*after, zeros_like(after[0])]]
        self.output = self._call(self._merge, "updateOutput", self._mergeInput)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        of_before, of_after = self._call_backward(self._merge, self._mergeInput, gradOutput, step)
        early = self._call_backward(self._fwd, list(input[:-1]), of_before[1:], step)
        late = self._call_backward(self._bwd, list(input[1:]), of_after[:-1], step)
        return add([*early, None], [None, *late]) if step.wants_input else None


@register("nn.RecurrentAttention")
class RecurrentAttention(AbstractSequencer):
    """For `nStep` steps, `h = rnn([input, action(h)])`, beginning with zeros of `hiddenSize`. Lists each `h`.

    With `forwardActions` it lists `[h, action]`. The action learns by `reinforce`, and not through `rnn`.
    """

    _print_style: ClassVar[str] = "list"
    _state_fields: ClassVar[tuple[str, ...]] = ("actions", "gradHidden", "_initInput", "_gradAction")
    _torch7_tables: ClassVar[tuple[str, ...]] = ("output", "actions", "gradHidden")

    forwardActions: bool = False

    def __init__(self, rnn: Module, action: Module, nStep: int, hiddenSize: Sequence[int]) -> None:
        super().__init__()
        self.rnn, self.action = as_recurrent(rnn), as_recurrent(action)
        self.nStep = nStep
        self.hiddenSize = list(hiddenSize)
        self.add(self.rnn).add(self.action)

    def updateOutput(self, input: Tensor) -> list[Activity]:
        self.forget()
        self._py_hidden = [input.new_zeros(len(input), *self.hiddenSize)]
        self.actions = []
        for _ in range(self.nStep):
            self.actions.append(self._call(self.action, "updateOutput", self._py_hidden[-1]))
            self._py_hidden.append(self._call(self.rnn, "updateOutput", [input, self.actions[-1]]))
        pairs = zip(self._py_hidden[1:], self.actions, strict=True)
        self.output = [[hidden, action] if self.forwardActions else hidden for hidden, action in pairs]
        return self.output

    def _backward(self, input: Tensor, gradOutput: Steps, step: Pass) -> Activity:
        steps_of(gradOutput, "gradOutput", self.nStep)
        gradInput = from_action = None
        for time in reversed(range(self.nStep)):
            action = self.actions[time]
            of_hidden, of_action = gradOutput[time] if self.forwardActions else (gradOutput[time], zeros_like(action))
            gradients = self._call_backward(self.rnn, [input, action], add(from_action, of_hidden), step)
            from_action = self._call_backward(self.action, self._py_hidden[time], of_action, step)
            if step.wants_input and not is_absent(gradients):
                gradInput = add(gradInput, gradients[0])
        return gradInput

    def clearState(self) -> RecurrentAttention:
        self._py_hidden = []
        return super().clearState()
