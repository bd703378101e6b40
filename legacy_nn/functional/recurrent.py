"""Recurrent cells and layers. A sequence `x` is (time, batch, features), and a state is (batch, features)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .masking import zero_rows


def fused_rnn(
    mode: str,
    x: Tensor,
    state: Sequence[Tensor],
    weights: Sequence[Tensor],
    dropout: float = 0,
    bidirectional: bool = False,
    batch_sizes: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The output and final state of PyTorch's kernel "lstm", "gru", "rnn_tanh" or "rnn_relu".

    `state` is `(h, c)` or `(h,)`, each (layers * directions, batch, features). `weights` has the input matrix,
    recurrent matrix and two biases of each layer and direction. With `batch_sizes`, `x` is packed.
    """
    layers = len(weights) // (8 if bidirectional else 4)
    # cuDNN has a backward only for a forward that was told to train.
    train = dropout > 0 or torch.is_grad_enabled()
    weights = _in_one_buffer(weights) if x.is_cuda else weights
    hidden = [part.contiguous() for part in state]
    settings = (hidden if mode == "lstm" else hidden[0], weights, True, layers, dropout, train, bidirectional)
    kernel = getattr(torch, mode)
    return tuple(kernel(x, *settings, False) if batch_sizes is None else kernel(x, batch_sizes, *settings))


def _in_one_buffer(weights: Sequence[Tensor]) -> list[Tensor]:
    """Copies of `weights` laid out as cuDNN wants them: all matrices, and then all biases."""
    order = sorted(range(len(weights)), key=lambda position: weights[position].dim() == 1)
    flat = torch.cat([weights[position].flatten() for position in order])
    pieces = dict(zip(order, flat.split([weights[position].numel() for position in order]), strict=True))
    return [pieces[position].view(weight.shape) for position, weight in enumerate(weights)]


def fused_layer(
    mode: str, x: Tensor, state: Sequence[Tensor], weight_ih: Tensor, weight_hh: Tensor, bias: Tensor
) -> tuple[Tensor, ...]:
    """`fused_rnn` for one layer with one bias."""
    weights = [weight_ih, weight_hh, bias, torch.zeros_like(bias)]
    output, *final = fused_rnn(mode, x, [part[None] for part in state], weights)
    return output, *(part[0] for part in final)


def lstm_step(
    from_input: Tensor,
    h: Tensor,
    c: Tensor,
    weight_hh: Tensor,
    weight_hr: Tensor | None = None,
    peepholes: Tensor | None = None,
    gates: str = "ifgo",
) -> tuple[Tensor, Tensor]:
    """The next output and cell, given the input's part of the `gates` and `weight_hh` (4 * hidden, outputs).

    `weight_hr` projects the output. Through `peepholes` the gates i and f see the old cell, and o the new one.
    """
    blocks = (from_input + F.linear(h, weight_hh)).chunk(4, -1)
    i, f, g, o = (blocks[gates.index(gate)] for gate in "ifgo")
    if peepholes is not None:
        i, f = i + peepholes[0] * c, f + peepholes[1] * c
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    if peepholes is not None:
        o = o + peepholes[2] * c
    h = o.sigmoid() * c.tanh()
    return h if weight_hr is None else F.linear(h, weight_hr), c


def gru_step(from_input: Tensor, h: Tensor, weight_hh: Tensor) -> Tensor:
    """The next state, given the input's part of the gates r, z, n and `weight_hh` (3 * features, features).

    Unlike torch.nn.GRU, this applies the reset gate before the matrix.
    """
    size = h.shape[-1]
    reset, update = torch.sigmoid(from_input[..., : 2 * size] + h @ weight_hh[: 2 * size].t()).chunk(2, -1)
    candidate = torch.tanh(from_input[..., 2 * size :] + (reset * h) @ weight_hh[2 * size :].t())
    return (1 - update) * candidate + update * h


def unrolled(
    x: Tensor,
    state: Sequence[Tensor],
    padding: Tensor | None,
    gates: str,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor,
    weight_hr: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The output and final state of an LSTM from `(h, c)`, or of a GRU from `(h,)`, step by step.

    Where `padding` (time, batch) is true, the state becomes zero.
    """
    outputs = []
    for time, from_input in enumerate(F.linear(x, weight_ih, bias)):
        if len(state) == 2:
            state = lstm_step(from_input, state[0], state[1], weight_hh, weight_hr, gates=gates)
        else:
            state = [gru_step(from_input, state[0], weight_hh)]
        if padding is not None:
            state = zero_rows(state, padding[time])
        outputs.append(state[0])
    return torch.stack(outputs), *state
