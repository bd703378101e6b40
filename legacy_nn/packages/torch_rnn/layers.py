"""torch-rnn's recurrent layers."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from ...nn.core.registry import register
from .._shared.sequence_layer import SequenceLayer

__all__ = ["LSTM", "VanillaRNN"]


class _Layer(SequenceLayer):
    _history_time: ClassVar[int] = 1

    remember_states: bool = False

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.input_dim = input_dim
        self.hidden_dim = hidden_dim
        self._allocate()

    def _sizes(self) -> tuple[int, int, int]:
        return self.input_dim, self.hidden_dim, self.hidden_dim

    def _batch_first(self) -> bool:
        return True

    def _remembers(self) -> str:
        return "always" if self.remember_states else "never"

    def _keep_output(self, output: Tensor) -> Tensor:
        self.output = output.transpose(0, 1)
        return self.output


@register("nn.LSTM", when=lambda fields: {"weight", "input_dim", "hidden_dim"} <= fields.keys())
class LSTM(_Layer):
    """An LSTM over whole sequences.

    `i, f, o, g = [x[t], h[t - 1]] @ weight + bias`, `c[t] = sigmoid(f) * c[t - 1] + sigmoid(i) * tanh(g)` and
    `h[t] = sigmoid(o) * tanh(c[t])`. With the field `remember_states`, each forward goes on from the last.

    Args:
        input_dim: The features of a step of the input.
        hidden_dim: The features of `h` and `c`.

    Shape: `(N, T, input_dim) -> (N, T, hidden_dim)`. The input may be `[h0, x]` or `[c0, h0, x]`, with states of
    `(N, hidden_dim)`.
    """

    _kind: ClassVar[str] = "lstm"
    _histories: ClassVar[dict[str, str]] = {"h0": "output", "c0": "cell"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = (
        *("cell", "gates", "buffer1", "buffer2", "buffer3"),
        *("grad_a_buffer", "grad_c0", "grad_h0", "grad_x"),
    )


@register("nn.VanillaRNN", when=lambda fields: {"weight", "input_dim", "hidden_dim"} <= fields.keys())
class VanillaRNN(_Layer):
    """`h[t] = tanh([x[t], h[t - 1]] @ weight + bias)`. With the field `remember_states`, it goes on across calls.

    Args:
        input_dim: The features of a step of the input.
        hidden_dim: The features of `h`.

    Shape: `(N, T, input_dim) -> (N, T, hidden_dim)`. The input may be `[h0, x]`, with `h0` of `(N, hidden_dim)`.
    """

    _kind: ClassVar[str] = "rnn_tanh"
    _histories: ClassVar[dict[str, str]] = {"h0": "output"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("buffer1", "buffer2", "grad_h0", "grad_x")
