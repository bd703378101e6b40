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
from .._shared.description import Description, State
from .blueprints import branches, chain
from .methods import ModuleMethods
from .recurrences import as_recurrent
from .stepping import AbstractRecurrent, Bounded, StepOwner

__all__ = ["AbstractSequencer", "BiSequencer", "BiSequencerLM", "RecurrentAttention", "Repeater", "Sequencer"]

Self = TypeVar("Self", bound="Remembering")
# A tensor whose first dimension is time, or a list of steps.
Steps = Any


class Remembering(Module, ModuleMethods):
    """A layer that can carry its state from one sequence to the next."""

    _remember: str = "neither"

    def remember(self: Self, remember: str | None = None) -> Self:
        """Say when the state outlasts a forward: `remember` is "both", the default, "eval", "train" or "neither"."""
        mode = "both" if remember is None else remember
        if mode not in ("both", "eval", "train", "neither"):
            raise ValueError(f'remember takes "both", "eval", "train" or "neither", not {mode!r}')
        self._remember = mode
        return self

    def _remembers(self) -> str:
        return self._remember if self._remember in ("both", "eval", "train") else "never"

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
    """The base of the containers that take or give a whole sequence.

    Shape: a sequence is a list of steps, or a tensor `(T, ...)`.
    """

    _typename: ClassVar[str] = "nn.AbstractSequencer"
    _print_style: ClassVar[str] = "decorator"
    # Fields that Torch7's methods expect to be tables.
    _torch7_tables: ClassVar[tuple[str, ...]] = ("output",)

    def maxBPTTstep(self, rho: int) -> None:
        """Ignores `rho`: backward always reaches through the whole sequence."""

    def description(self) -> Description:
        """When the state of the layers inside outlasts a sequence."""
        return Description(state=State(self._remembers()))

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

    def _forward_steps(self, inputs: Steps) -> list[Activity]:
        return [self._call(self.module, "forward", input) for input in inputs]

    def _backward_steps(self, inputs: Steps, gradOutputs: Steps, request: Pass) -> list[Activity]:
        steps = list(zip(inputs, steps_of(gradOutputs, "gradOutput", len(inputs)), strict=True))
        return [self._call(self.module, "_undo", *step, request) for step in reversed(steps)][::-1]

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Early releases had no Recursor, and torch/rnn has no `module`.
        self._modules_changed()


@register("nn.Sequencer")
class Sequencer(ForgettingBetweenModes, _Unrolling):
    """`y[t] = module(x[t])`. It forgets before each forward, unless told to `remember`.

    Args:
        module: A recurrent layer, or any module, which then goes into a Recursor.

    Shape: `(T, ...) -> (T, ...)`, or a list of steps to a list of steps.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_output", "tableoutput", "tablegradinput")
    _torch7_tables: ClassVar[tuple[str, ...]] = ("_output", "tableoutput")

    def updateOutput(self, input: Steps) -> Steps:
        self.module.maxBPTTstep(len(steps_of(input, "the input")))
        if not self.hasMemory():
            self.module.forget()
        outputs = self._forward_steps(input)
        # Where Torch7 copies, an in-place layer further on must not reach the state.
        if isinstance(input, Tensor):
            self.output = torch.stack(outputs)
        else:
            self.output = map_tensors(Tensor.clone, outputs) if self.train is False else outputs
        return self.output

    def _backward(self, input: Steps, gradOutput: Steps, request: Pass) -> Steps:
        gradInputs = self._backward_steps(input, gradOutput, request)
        if not request.wants_input or gradInputs[0] is None:
            return None
        return torch.stack(gradInputs) if isinstance(input, Tensor) else gradInputs


@register("nn.Repeater")
class Repeater(Bounded, _Unrolling):
    """`y[t] = module(x)`, for the same `x` at each step.

    Args:
        module: A recurrent layer, or any module, which then goes into a Recursor.
        rho: The number of steps.

    Shape: what `module` takes, to a list of `rho` of its outputs.
    """

    def __init__(self, module: Module, rho: int) -> None:
        super().__init__(module)
        self.maxBPTTstep(rho)

    def maxBPTTstep(self, rho: int) -> None:
        """Set the number of steps to `rho`."""
        super().maxBPTTstep(rho)
        self.module.maxBPTTstep(rho)

    def description(self) -> Description:
        return Description(state=State("never"), repeats=self._limit())

    def updateOutput(self, input: Activity) -> list[Activity]:
        self.module.forget()
        self.output = map_tensors(Tensor.clone, self._forward_steps([input] * self._limit()))
        return self.output  # type: ignore[no-any-return]

    def _backward(self, input: Activity, gradOutput: Steps, request: Pass) -> Activity:
        gradInputs = self._backward_steps([input] * self._limit(), gradOutput, request)
        return total(gradInputs) if request.wants_input else None

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if vars(self).keys().isdisjoint(("rho", "seqlen")):
            self.rho = vars(self)["nStep"]

    def _summary(self) -> str:
        return f"({self._limit()} steps)"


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

    As in Lua, `remember` does not reach the sequencers inside: call it on `fwdSeq`.

    Args:
        forward: The step of the forward direction.
        backward: That of the other. By default a copy of `forward` with new weights.
        merge: A module for each pair of outputs. By default they are joined, and a number says how many dimensions
            a sample has.

    Shape: `[([N,] ...), ...] -> [([N,] ...), ...]`, with an entry for each step.
    """

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | int | None = None) -> None:
        _TwoWay.__init__(self, forward, backward, merge)
        self.fwdSeq, self.bwdSeq = Sequencer(forward), Sequencer(self.backwardModule)
        self.module = chain(branches(self.fwdSeq, _reversed(self.bwdSeq)), nn.ZipTable(), self.mergeSeq)
        self.add(self.module)


@register("nn.BiSequencerLM")
class BiSequencerLM(_TwoWay):
    """A BiSequencer in which step `t` sees only the steps before and after it, and zeros where there are none.

    Args:
        forward: A recurrent layer, or else a module that takes whole sequences.
        backward: The same for the other direction. By default a copy of `forward` with new weights.
        merge: As BiSequencer's.

    Shape: `[([N,] ...), ...] -> [([N,] ...), ...]`, with an entry for each of two or more steps.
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

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Raises TypeError, whatever `zeroMask` is."""
        raise TypeError("BiSequencerLM takes no zero mask, because each direction leaves out a step")

    def updateOutput(self, input: Activity) -> Activity:
        if not isinstance(input, list | tuple) or len(input) < 2:
            raise ValueError("the input must be a list of two or more steps")
        before = self._call(self._fwd, "updateOutput", list(input[:-1]))
        after = self._call(self._bwd, "updateOutput", list(input[1:]))
        self._mergeInput = [[zeros_like(before[0]), *before], [*after, zeros_like(after[0])]]
        self.output = self._call(self._merge, "updateOutput", self._mergeInput)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        of_before, of_after = self._call_backward(self._merge, self._mergeInput, gradOutput, request)
        early = self._call_backward(self._fwd, list(input[:-1]), of_before[1:], request)
        late = self._call_backward(self._bwd, list(input[1:]), of_after[:-1], request)
        return add([*early, None], [None, *late]) if request.wants_input else None


@register("nn.RecurrentAttention")
class RecurrentAttention(AbstractSequencer):
    """For `nStep` steps, `h = rnn([input, action(h)])`, beginning with zeros of `hiddenSize`. Lists each `h`.

    With `forwardActions` it lists `[h, action]`. The action learns by `reinforce`, and not through `rnn`.

    Args:
        rnn: The recurrent layer.
        action: The module that chooses where to look.
        nStep: The number of steps.
        hiddenSize: The size of one sample of `h`.

    Shape: `(N, ...) -> [(N, *hiddenSize), ...]`.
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

    def _backward(self, input: Tensor, gradOutput: Steps, request: Pass) -> Activity:
        steps_of(gradOutput, "gradOutput", self.nStep)
        gradInput = from_action = None
        for time in reversed(range(self.nStep)):
            action = self.actions[time]
            of_hidden, of_action = gradOutput[time] if self.forwardActions else (gradOutput[time], zeros_like(action))
            gradients = self._call_backward(self.rnn, [input, action], add(from_action, of_hidden), request)
            from_action = self._call_backward(self.action, self._py_hidden[time], of_action, request)
            if request.wants_input and not is_absent(gradients):
                gradInput = add(gradInput, gradients[0])
        return gradInput

    def clearState(self) -> RecurrentAttention:
        self._py_hidden = []
        return super().clearState()
