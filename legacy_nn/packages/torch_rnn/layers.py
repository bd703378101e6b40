"""torch-rnn's recurrent layers."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from ...functional.recurrent import fused_layer
from ...nn.core.registry import register
from .._shared.sequence_layer import SequenceLayer, lstm

__all__ = ["LSTM", "VanillaRNN"]


class _Layer(SequenceLayer):
    _history_time: ClassVar[int] = 1

    remember_states: bool = False

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.input_dim = input_dim
        self.hidden_dim = hidden_dim
        self._allocate(input_dim, hidden_dim, hidden_dim)

    def _sizes(self) -> tuple[int, int, int]:
        return self.input_dim, self.hidden_dim, self.hidden_dim

    def _batch_first(self) -> bool:
        return True

    def _remembers(self) -> bool:
        return self.remember_states

    def _keep_output(self, output: Tensor) -> Tensor:
        self.output = output.transpose(0, 1)
        return self.output


@register("nn.LSTM", when=lambda fields: {"weight", "input_dim", "hidden_dim"} <= fields.keys())
class LSTM(_Layer):
    """An LSTM from (N, T, input_dim) to (N, T, hidden_dim), with the gates i, f, o, g.

    The input is `x`, `[h0, x]` or `[c0, h0, x]`. With `remember_states`, each forward goes on from the last.
    """

    _gates: ClassVar[int] = 4
    _histories: ClassVar[dict[str, str]] = {"h0": "output", "c0": "cell"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = (
        *("cell", "gates", "buffer1", "buffer2", "buffer3"),
        *("grad_a_buffer", "grad_c0", "grad_h0", "grad_x"),
    )

    def _run(self, x: Tensor, *states_and_weights: Tensor) -> tuple[Tensor, ...]:
        h, c, weight, bias = states_and_weights
        return lstm(x, h, c, weight, bias)


@register("nn.VanillaRNN", when=lambda fields: {"weight", "input_dim", "hidden_dim"} <= fields.keys())
class VanillaRNN(_Layer):
    """`h[t] = tanh([x[t], h[t - 1]] @ weight + bias)`, from (N, T, input_dim) to (N, T, hidden_dim).

    The input is `x` or `[h0, x]`. With `remember_states`, each forward goes on from the last.
    """

    _gates: ClassVar[int] = 1
    _histories: ClassVar[dict[str, str]] = {"h0": "output"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("buffer1", "buffer2", "grad_h0", "grad_x")

    def _run(self, x: Tensor, *states_and_weights: Tensor) -> tuple[Tensor, ...]:
        h, weight, bias = states_and_weights
        return fused_layer("rnn_tanh", x, (h,), weight[: self.input_dim].t(), weight[self.input_dim :].t(), bias)
