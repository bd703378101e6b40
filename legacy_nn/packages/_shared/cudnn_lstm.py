"""Runs an LSTM with Torch7's weights straight on cuDNN.

Through `torch.lstm` and autograd, laying the weights out for cuDNN takes several times as long as a small layer does.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...nn.core.tape import Compute, Tape
from ...t7.sharing import whole_storage
from .packed_cell import unpacked

_LSTM_MODE = 2


def is_usable(x: Tensor) -> bool:
    """Whether cuDNN takes `x`, and this PyTorch has the two private functions that reach it."""
    if not (x.is_cuda and torch.version.hip is None and x.numel() > 0 and torch.backends.cudnn.is_acceptable(x)):
        return False
    return hasattr(torch, "_cudnn_rnn") and hasattr(torch.ops.aten, "_cudnn_rnn_backward")


class Layout(NamedTuple):
    """How `weight`, `bias` and a zero, laid end to end, map to cuDNN's one buffer and back."""

    gather: Tensor
    scatter: Tensor
    zero: Tensor
    # cuDNN reads only the buffer, but PyTorch takes the shapes of the gradients from these.
    shapes: list[Tensor]


@lru_cache(maxsize=16)
def layout(inputs: int, hidden: int, dtype: torch.dtype, device: torch.device) -> Layout:
    with torch.inference_mode(False):
        count = (inputs + hidden + 1) * 4 * hidden
        places = torch.arange(count, dtype=torch.int32, device=device).view(-1, 4 * hidden)
        weights = unpacked("lstm", inputs, places[:-1], places[-1]).for_torch()
        used = torch.cat([weights[name].flatten() for name in ("weight_ih", "weight_hh", "bias")])
        gather = torch.cat([used, used.new_full((4 * hidden,), count)])
        zero = torch.zeros(1, dtype=dtype, device=device)
        shapes = [zero.expand(4 * hidden, *rest) for rest in ([inputs], [hidden], [], [])]
        return Layout(gather, used.argsort().int(), zero, shapes)


def packed(weight: Tensor, bias: Tensor) -> Tensor:
    """Torch7's weights as cuDNN's buffer."""
    hidden = len(bias) // 4
    plan = layout(len(weight) - hidden, hidden, weight.dtype, weight.device)
    return torch.cat([weight.reshape(-1), bias, plan.zero]).index_select(0, plan.gather)


def _arguments(x: Tensor, h: Tensor, c: Tensor, buffer: Tensor, record: bool) -> tuple[Layout, Any, Any]:
    plan = layout(x.shape[2], h.shape[1], buffer.dtype, buffer.device)
    given = x.contiguous(), plan.shapes, 4, buffer, h.contiguous()[None], c.contiguous()[None]
    return plan, given, (_LSTM_MODE, h.shape[1], 0, 1, False, 0.0, record, False, [], None)


def forward(x: Tensor, h: Tensor, c: Tensor, buffer: Tensor, record: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The output and the final state, and if it is to `record` the reserve that one backward uses up."""
    _, given, settings = _arguments(x, h, c, buffer, record)
    output, last_h, last_c, reserve, _ = torch._cudnn_rnn(*given, *settings)
    return output, last_h[0], last_c[0], reserve


def backward(
    x: Tensor, h: Tensor, c: Tensor, buffer: Tensor, output: Tensor, reserve: Tensor, seeds: Sequence[Tensor | None]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of `x`, `h` and `c`, and that of Torch7's weight with the bias's as its last row."""
    plan, given, settings = _arguments(x, h, c, buffer, True)
    of_output, *of_last = (None if seed is None else seed.contiguous() for seed in seeds)
    of_last = [None if seed is None else seed[None] for seed in of_last]
    of_x, of_h, of_c, of_buffer = torch.ops.aten._cudnn_rnn_backward.default(
        *given, output.contiguous(), of_output, *of_last, *settings, reserve, [True] * 4
    )
    rows = whole_storage(of_buffer[0]).index_select(0, plan.scatter).view(-1, len(plan.shapes[2]))
    return of_x, of_h[0], of_c[0], rows


class CudnnLstmTape(Tape):
    """For the sources `x, h, c, weight, bias` of a plain LSTM."""

    _kept: tuple[Any, ...] = ()

    def forward(self, compute: Compute, sources: Sequence[Tensor], record: bool) -> tuple[Tensor, ...]:
        x, h, c, weight, bias = sources
        with torch.no_grad():
            given = x.contiguous(), h, c, packed(weight, bias)
            output, last_h, last_c, reserve = forward(*given, record)
        if record:
            self._kept = *given, output, reserve
            self._keep(sources, (output, last_h, last_c))
        return output, last_h, last_c

    def _pull_back(self, seeds: Sequence[Tensor | None]) -> Sequence[Tensor]:
        (x, h, c, buffer, output, reserve), self._kept = self._kept, ()
        *of_inputs, rows = backward(x, h, c, buffer, output, reserve, seeds)
        return *of_inputs, rows[:-1], rows[-1]
