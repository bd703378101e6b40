"""The layers that keep a whole cell in one matrix: torch-rnn's, and those of rnn that grew out of them."""

from __future__ import annotations

import math
from typing import ClassVar, TypeVar

import torch
from torch import Tensor

from ...functional.masking import given_padding, is_padding
from ...functional.recurrent import fused_layer, unrolled
from ...nn.core.activity import describe
from ...nn.core.module import Module
from ...nn.core.tape import Tape
from .description import Cell, Description, Masking

Self = TypeVar("Self", bound="PackedCell")
_PACKED_GATES = {"lstm": "ifog", "reset_first_gru": "rzn", "rnn_tanh": "h"}
# For fewer steps, as in sampling, reordering an LSTM's weights costs more than the fused kernel saves.
_MIN_FUSED_STEPS = 4


def unpacked(kind: str, inputs: int, weight: Tensor, bias: Tensor, projection: Tensor | None = None) -> Cell:
    """The cell whose weights are views of `weight` (inputs + outputs, gates * hidden) and the others."""
    of_input, of_output = weight.split([inputs, len(weight) - inputs])
    weights = {"weight_ih": of_input.t(), "weight_hh": of_output.t(), "bias": bias}
    return Cell(kind, _PACKED_GATES[kind], weights if projection is None else weights | {"weight_hr": projection.t()})


class PackedCell(Module):
    """`weight` is (inputs + outputs, gates * hidden). An LSTM may project its output by `weightO` (hidden, outputs)."""

    _kind: ClassVar[str]
    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (*Module._parameter_fields, ("weightO", "gradWeightO"))

    _py_tape: Tape | None = None

    weight: Tensor
    bias: Tensor

    def _sizes(self) -> tuple[int, int, int]:
        """The sizes of the input, the cell and the output."""
        raise NotImplementedError

    def _masking(self) -> Masking | None:
        return None

    def _weight_shape(self) -> tuple[int, int]:
        inputs, hidden, outputs = self._sizes()
        return inputs + outputs, len(_PACKED_GATES[self._kind]) * hidden

    def _allocate(self) -> None:
        self.weight = torch.empty(self._weight_shape())
        self.bias = torch.empty(self.weight.shape[1])
        self.gradWeight = torch.zeros_like(self.weight)
        self.gradBias = torch.zeros_like(self.bias)
        self.reset()

    def _add_projection(self, hidden: int, outputs: int) -> None:
        self.weightO = torch.empty(hidden, outputs)
        self.gradWeightO = torch.zeros_like(self.weightO)

    def _projects(self) -> bool:
        return vars(self).get("weightO") is not None

    def reset(self: Self, stdv: float | None = None) -> Self:
        """Draw normal weights of the deviation `stdv`. The bias is 1 for the second gate, and otherwise 0."""
        inputs, hidden, outputs = self._sizes()
        self.weight.normal_(0, 1 / math.sqrt(inputs + hidden) if stdv is None else stdv)
        self.bias.zero_()[outputs : 2 * outputs] = 1
        if self._projects():
            self.weightO.normal_(0, 1 / math.sqrt(hidden + outputs) if stdv is None else stdv)
        return self

    def _weights(self) -> list[Tensor]:
        if self.weight.shape != self._weight_shape() or self.bias.shape != self.weight.shape[1:]:
            raise ValueError(f"the weight {describe(self.weight)} and bias {describe(self.bias)} do not fit the sizes")
        return [weight for _, _, weight in self._own_parameters()]

    def _cell(self, *weights: Tensor) -> Cell:
        return unpacked(self._kind, self._sizes()[0], *weights)

    def description(self) -> Description:
        """The layer's kind, its weights by name, and its state."""
        return Description([self._cell(*self._weights())], masking=self._masking())

    def _padding(self, x: Tensor) -> Tensor | None:
        """Which samples of `x` (..., features) are masked."""
        masking = self._masking()
        if masking is None:
            return None
        # Autograd keeps it for backward.
        with torch.inference_mode(False):
            if masking.is_given:
                return given_padding(masking.mask, x, x.dim() - 1)
            return is_padding(x.flatten(0, -2), 1).view(x.shape[:-1])

    def _run(self, padding: Tensor | None, x: Tensor, *state_and_weights: Tensor) -> tuple[Tensor, ...]:
        """The output for `x` (time, batch, features), and the final state."""
        parts = 2 if self._kind == "lstm" else 1
        state, cell = state_and_weights[:parts], self._cell(*state_and_weights[parts:])
        is_plain_lstm = cell.kind == "lstm" and "weight_hr" not in cell.weights and padding is None
        if cell.kind == "rnn_tanh" or (is_plain_lstm and len(x) >= _MIN_FUSED_STEPS):
            return fused_layer(cell.kind, x, state, **cell.for_torch())
        return unrolled(x, state, padding, cell.gates, **cell.weights)

    def clearState(self: Self) -> Self:
        self._py_tape = None
        return super().clearState()

    def _summary(self) -> str:
        inputs, _, outputs = self._sizes()
        return f"({inputs} -> {outputs})"
