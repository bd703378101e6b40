"""What torch-rnn's layers have in common with the rnn package's SeqLSTM and SeqGRU, which grew out of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...nn.core.activity import Activity, describe
from ...nn.core.module import Pass
from ...nn.core.tape import Tape
from . import cudnn_lstm
from .description import Description, State
from .packed_cell import PackedCell

Self = TypeVar("Self", bound="SequenceLayer")


class SequenceLayer(PackedCell):
    """A recurrent layer that takes a batch of whole sequences: `x`, `[h0, x]` or, with a cell, `[c0, h0, x]`.

    `h0` and `c0` hold the state that the last forward began with. They are empty when the next begins with zeros.
    """

    # The field of each initial state, with the field whose last step holds that state after a forward.
    _histories: ClassVar[dict[str, str]]
    # The dimension of time in those fields.
    _history_time: ClassVar[int]
    _carried_fields: ClassVar[tuple[str, ...]] = ("output", "cell")
    # Its `output` is a state, which a compiled forward writes too.
    _sign_of_forward: ClassVar[str] = "_py_tape"

    # What the compiler's copy of the layer runs on.
    _py_new_tape: Callable[[], Tape] | None = None

    def _allocate(self) -> None:
        super()._allocate()
        self.resetStates()

    def _batch_first(self) -> bool:
        return False

    def _remembers(self) -> str:
        """When the state outlasts a sequence, as `State.remembers` says it."""
        raise NotImplementedError

    def description(self) -> Description:
        known = [self._remembered(name) for name in self._histories]
        current = [part for part in known if part is not None]
        is_partial = self._remembers() != "never" and 0 < len(current) < len(known)
        state = State(self._remembers(), current, given="a part of h0 and c0" if is_partial else None)
        return super().description()._replace(state=state, batch_first=self._batch_first())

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

    def _initial(self, name: str, batch: int) -> Tensor | None:
        """The state `name` for a forward that is given none, or None for zeros."""
        goes_on = self._remembers() in ("always", "both", "eval" if self.train is False else "train")
        return self._remembered(name) if goes_on else None

    def _time_first(self, sequence: Any) -> Any:
        return sequence.transpose(0, 1) if self._batch_first() and isinstance(sequence, Tensor) else sequence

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
        x, states = self._unpacked(input)
        _, hidden, outputs = self._sizes()
        chosen = {}
        for position, name in enumerate(self._histories):
            shape = (x.shape[1], hidden if name == "c0" else outputs)
            if position == len(states):
                initial = self._initial(name, x.shape[1])
                chosen[name] = x.new_zeros(shape) if initial is None else initial.clone()
                states.append(chosen[name])
            if states[position].shape != shape:
                hint = ": call resetStates() before changing the batch size" * (name in chosen)
                raise ValueError(f"the state {name} is {describe(states[position])}, not {shape[0]}x{shape[1]}{hint}")
        vars(self).update(chosen)
        weights, padding = self._weights(), self._padding(x)
        self._py_tape = self._py_new_tape() if self._py_new_tape else self._tape_for(x, padding)
        run = partial(self._run, padding)
        output, *final = self._py_tape.forward(run, [x, *states, *weights], self.train is not False)
        if "c0" in self._histories:
            self.cell = final[1].unsqueeze(self._history_time)
        return self._keep_output(output)

    def _tape_for(self, x: Tensor, padding: Tensor | None) -> Tape:
        is_plain_lstm = self._kind == "lstm" and not self._projects() and padding is None
        return cudnn_lstm.CudnnLstmTape() if is_plain_lstm and cudnn_lstm.is_usable(x) else Tape()

    def _keep_output(self, output: Tensor) -> Tensor:
        raise NotImplementedError

    def _differentiate(
        self, input: Activity, seeds: list[Tensor | None], request: Pass
    ) -> tuple[Activity, list[Tensor]]:
        """gradInput and the gradients of the initial states, given gradOutput and those of the final states."""
        x, given = self._unpacked(input)
        own: list[Any] = [vars(self).get(name) for name in self._histories][len(given) :]
        if any(state is None or not state.numel() for state in own):
            raise ValueError("backward needs a forward first, and no resetStates in between")
        self._py_tape = self._py_tape or Tape()
        seeds = [self._time_first(seeds[0]), *seeds[1 : 1 + len(self._histories)]]
        run = partial(self._run, self._padding(x))
        of_x, *of_states = self._py_tape.backward(run, [x, *given, *own], self.parameters(), seeds, request)
        of_x = self._time_first(of_x)
        return [*of_states[: len(given)][::-1], of_x] if given else of_x, of_states

    def _backward(self, input: Activity, gradOutput: Tensor, request: Pass) -> Activity:
        return self._differentiate(input, [gradOutput, None, None], request)[0]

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
