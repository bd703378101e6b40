"""What torch-rnn's layers have in common with the rnn package's SeqLSTM and SeqGRU, which grew out of them."""

from __future__ import annotations

import math
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...functional.recurrent import GATES_IFOG, fused_layer, lstm_steps, reorder_gates
from ...nn.core.activity import Activity, describe
from ...nn.core.module import Module, Pass
from ...nn.core.tape import Tape
from . import cudnn_lstm as _cudnn_lstm

Self = TypeVar("Self", bound="SequenceLayer")
# For fewer steps, as in sampling, reordering the weights costs more than the fused kernel saves.
MIN_FUSED_STEPS = 4


def lstm(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    weight: Tensor,
    bias: Tensor,
    projection: Tensor | None = None,
    mask_zero: bool = False,
) -> tuple[Tensor, ...]:
    """`lstm_steps`, by the fused kernel where that applies."""
    if mask_zero or projection is not None or len(x) < MIN_FUSED_STEPS:
        return lstm_steps(x, h, c, weight, bias, projection, mask_zero)
    parts = (*weight.t().contiguous().split([x.shape[2], h.shape[1]], 1), bias)
    return fused_layer("lstm", x, (h, c), *(reorder_gates(part, GATES_IFOG) for part in parts))


class SequenceLayer(Module):
    """A recurrent layer that takes a batch of whole sequences: `x`, `[h0, x]` or, with a cell, `[c0, h0, x]`.

    `weight` is (inputs + outputs, gates * hidden). `h0` and `c0` hold the state that the last forward began
    with. They are empty when the next has to begin with zeros.
    """

    _gates: ClassVar[int]
    # The field of each initial state, with the field whose last step holds that state after a forward.
    _histories: ClassVar[dict[str, str]]
    # The dimension of time in those fields.
    _history_time: ClassVar[int]

    _py_tape: Tape | None = None

    weight: Tensor
    bias: Tensor

    def _allocate(self, inputs: int, hidden: int, outputs: int) -> None:
        self.weight = torch.empty(inputs + outputs, self._gates * hidden)
        self.bias = torch.empty(self._gates * hidden)
        self.gradWeight = torch.zeros_like(self.weight)
        self.gradBias = torch.zeros_like(self.bias)
        self.resetStates()
        self.reset()

    def _sizes(self) -> tuple[int, int, int]:
        """The sizes of the input, the cell and the output."""
        raise NotImplementedError

    def _batch_first(self) -> bool:
        raise NotImplementedError

    def _remembers(self) -> bool:
        raise NotImplementedError

    def _run(self, x: Tensor, *states_and_weights: Tensor) -> tuple[Tensor, ...]:
        """The output for `x` (time, batch, features), and the final states."""
        raise NotImplementedError

    def reset(self: Self, stdv: float | None = None) -> Self:
        """Normal weights. The bias is 1 for the second gate, which keeps the state, and otherwise 0."""
        inputs, _, outputs = self._sizes()
        self.weight.normal_(0, 1 / math.sqrt(inputs + outputs) if stdv is None else stdv)
        self.bias.zero_()[outputs : 2 * outputs] = 1
        return self

    def resetStates(self) -> None:
        """Let the next forward begin with zeros."""
        vars(self).update({name: self.weight.new_empty(0) for name in self._histories})

    def forget(self: Self) -> Self:
        self.resetStates()
        return self

    def _remembered(self, name: str) -> Tensor | None:
        """The state that the next forward goes on from, if it is given none."""
        start, history = vars(self).get(name), vars(self).get(self._histories[name])
        if start is None or history is None or not start.numel() or not history.numel():
            return None
        return history.select(self._history_time, -1)  # type: ignore[no-any-return]

    def _initial(self, name: str) -> Tensor | None:
        return self._remembered(name) if self._remembers() else None

    def _time_first(self, sequence: Any) -> Any:
        return sequence.transpose(0, 1) if self._batch_first() and isinstance(sequence, Tensor) else sequence

    def _check_weights(self) -> None:
        inputs, hidden, outputs = self._sizes()
        if self.weight.shape != (inputs + outputs, self._gates * hidden) or self.bias.shape != self.weight.shape[1:]:
            raise ValueError(f"the weight {describe(self.weight)} and bias {describe(self.bias)} do not fit the sizes")

    def _unpacked(self, input: Activity) -> tuple[Tensor, list[Tensor]]:
        """The sequence with time first, and the states that come with it: none, `h0`, or `h0` and `c0`."""
        *given, x = input if isinstance(input, list | tuple) and len(input) > 1 else [input]
        if len(given) > len(self._histories) or not all(isinstance(part, Tensor) for part in (*given, x)):
            raise ValueError("the input must be x or [h0, x]" + " or [c0, h0, x]" * ("c0" in self._histories))
        if x.dim() != 3 or x.shape[2] != self._sizes()[0]:
            order = "batch x time" if self._batch_first() else "time x batch"
            raise ValueError(f"the sequence must be {order} x {self._sizes()[0]}")
        return self._time_first(x), given[::-1]

    def updateOutput(self, input: Activity) -> Tensor:
        self._check_weights()
        x, states = self._unpacked(input)
        _, hidden, outputs = self._sizes()
        chosen = {}
        for position, name in enumerate(self._histories):
            shape = (x.shape[1], hidden if name == "c0" else outputs)
            if position == len(states):
                initial = self._initial(name)
                chosen[name] = x.new_zeros(shape) if initial is None else initial.clone()
                states.append(chosen[name])
            if states[position].shape != shape:
                hint = ": call resetStates() before changing the batch size" * (name in chosen)
                raise ValueError(f"the state {name} is {describe(states[position])}, not {shape[0]}x{shape[1]}{hint}")
        vars(self).update(chosen)
        weights = [weight for _, _, weight in self._own_parameters()]
        is_plain_lstm = "c0" in self._histories and len(weights) == 2 and not vars(self).get("maskzero")
        self._py_tape = _cudnn_lstm.CudnnLstmTape() if is_plain_lstm and _cudnn_lstm.is_usable(x) else Tape()
        output, *final = self._py_tape.forward(self._run, [x, *states, *weights], self.train is not False)
        if "c0" in self._histories:
            self.cell = final[1].unsqueeze(self._history_time)
        return self._keep_output(output)

    def _keep_output(self, output: Tensor) -> Tensor:
        raise NotImplementedError

    def _differentiate(self, input: Activity, seeds: list[Tensor | None], step: Pass) -> tuple[Activity, list[Tensor]]:
        """gradInput and the gradients of the initial states, given gradOutput and those of the final states."""
        x, given = self._unpacked(input)
        own: list[Any] = [vars(self).get(name) for name in self._histories][len(given) :]
        if any(state is None or not state.numel() for state in own):
            raise ValueError("backward needs a forward first, and no resetStates in between")
        self._py_tape = self._py_tape or Tape()
        seeds = [self._time_first(seeds[0]), *seeds[1 : 1 + len(self._histories)]]
        of_x, *of_states = self._py_tape.backward(self._run, [x, *given, *own], self.parameters(), seeds, step)
        of_x = self._time_first(of_x)
        return [*of_states[: len(given)][::-1], of_x] if given else of_x, of_states

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        return self._differentiate(input, [gradOutput, None, None], step)[0]

    def clearState(self: Self) -> Self:
        self._py_tape = None
        return super().clearState()

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Torch7 writes into these.
        for name in (*self._histories, *self._histories.values()):
            tensor = fields.get(name)
            fields[name] = self._empty() if tensor is None else tensor.clone(memory_format=torch.contiguous_format)
        for name in self._histories:
            if self._remembered(name) is None:
                fields[name] = self._empty()
        return fields

    def _summary(self) -> str:
        inputs, _, outputs = self._sizes()
        return f"({inputs} -> {outputs})"
