"""torch-rnn's LSTM inside a recorded graph: cuDNN's two passes as operators, and the tape that calls them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..kernels.operators import operator
from ..nn.core.module import Module
from ..nn.core.tape import Compute, Tape
from ..packages._shared import cudnn_lstm
from ..packages.torch_rnn import LSTM


def is_recordable(layer: Module) -> bool:
    """Whether `layer` is an LSTM that runs on cuDNN. Elsewhere its steps would be recorded one by one."""
    return type(layer) is LSTM and not layer._projects() and cudnn_lstm.is_usable(layer.weight)


def _forward(
    x: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Tensor, reserved: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The output, the final state, and the `reserved` bytes that backward reads."""
    return cudnn_lstm.forward(x, h, c, cudnn_lstm.packed(weight, bias), reserved > 0)


def _forward_shapes(x: Tensor, h: Tensor, c: Tensor, *others: Any) -> tuple[Tensor, ...]:
    reserve = x.new_empty(others[-1], dtype=torch.uint8)
    return x.new_empty(len(x), *h.shape), h.new_empty(h.shape), c.new_empty(c.shape), reserve


def _backward(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    weight: Tensor,
    bias: Tensor,
    output: Tensor,
    reserve: Tensor,
    grad_output: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of `x`, `h` and `c`, and that of `weight` with the bias's as its last row."""
    # cuDNN uses up the reserve, which a second backward needs.
    kept = x, h, c, cudnn_lstm.packed(weight, bias), output, reserve.clone()
    return cudnn_lstm.backward(*kept, [grad_output, None, None])


def _backward_shapes(x: Tensor, h: Tensor, c: Tensor, weight: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
    return *(given.new_empty(given.shape) for given in (x, h, c)), weight.new_empty(len(weight) + 1, weight.shape[1])


forward = operator("lstm_forward", _forward, _forward_shapes)
backward = operator("lstm_backward", _backward, _backward_shapes)


def _reserved_bytes(sources: Sequence[Tensor]) -> int:
    """Only a real run tells."""
    kinds = [(source.shape, source.dtype, source.device) for source in sources]
    with _disable_current_modes():
        x, h, c, *weights = (torch.zeros(shape, dtype=dtype, device=device) for shape, dtype, device in kinds)
        return cudnn_lstm.forward(x, h, c, cudnn_lstm.packed(*weights), True)[-1].numel()


class RecordedTape(Tape):
    """As in Torch7, each backward reads the gates that forward left, and the input and weights as they are then."""

    def __init__(self, with_backward: bool) -> None:
        super().__init__()
        self._with_backward = with_backward

    def forward(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> tuple[Tensor, ...]:
        output, h, c, reserve = forward(*sources, _reserved_bytes(sources) if self._with_backward else 0)
        self._results = output, reserve
        return output.clone(), h, c  # The next layer may overwrite its input.

    def backward(self, *arguments: Any) -> list[Tensor]:
        self._gradients = None
        return super().backward(*arguments)

    def _differentiate(
        self, compute: Compute, sources: list[Tensor], seeds: Sequence[Tensor | None]
    ) -> Sequence[Tensor]:
        *of_inputs, rows = backward(*sources, *self._results, seeds[0])
        return *of_inputs, rows[:-1], rows[-1]
