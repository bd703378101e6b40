"""Recurrent layers over whole sequences. `x` is (time, batch, features), and a state is (batch, features)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .masking import is_padding, zero_rows

# Where PyTorch's gates i, f, g, o lie in Torch7's weights.
GATES_IFOG = (0, 1, 3, 2)
GATES_IGFO = (0, 2, 1, 3)


def reorder_gates(weight: Tensor, order: Sequence[int]) -> Tensor:
    """`weight` with the equal blocks of its first dimension in another order."""
    gates = weight.chunk(len(order))
    return torch.cat([gates[position] for position in order])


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
    weights = [weight_ih.contiguous(), weight_hh.contiguous(), bias, torch.zeros_like(bias)]
    output, *final = fused_rnn(mode, x, [part[None] for part in state], weights)
    return output, *(part[0] for part in final)


def lstm_steps(
    x: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Tensor, projection: Tensor | None, mask_zero: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """An LSTM whose `weight` is (inputs + outputs, gates i f o g). With `mask_zero`, a row of zeros resets it."""
    from_input, from_output = weight.split([x.shape[2], h.shape[1]])
    outputs = []
    for row, gates in zip(x, x @ from_input + bias, strict=True):
        i, f, o, g = torch.addmm(gates, h, from_output).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        if projection is not None:
            h = h @ projection
        if mask_zero:
            h, c = zero_rows([h, c], is_padding(row, 1))
        outputs.append(h)
    return torch.stack(outputs), h, c


def gru_step(gates: Tensor, h: Tensor, weight_hh: Tensor) -> Tensor:
    """The next state, given the input's part of the gates r, z, g and `weight_hh` (3 * features, features).

    Unlike torch.nn.GRU, this applies the reset gate before the matrix.
    """
    size = h.shape[-1]
    reset, update = torch.sigmoid(gates[..., : 2 * size] + h @ weight_hh[: 2 * size].t()).chunk(2, -1)
    candidate = torch.tanh(gates[..., 2 * size :] + (reset * h) @ weight_hh[2 * size :].t())
    return (1 - update) * candidate + update * h


def gru_steps(x: Tensor, h: Tensor, weight: Tensor, bias: Tensor, mask_zero: bool) -> tuple[Tensor, Tensor]:
    """A GRU whose `weight` is (inputs + outputs, gates r z g). With `mask_zero`, a row of zeros resets it."""
    from_input, from_output = weight.split([x.shape[2], h.shape[1]])
    outputs = []
    for row, gates in zip(x, x @ from_input + bias, strict=True):
        h = gru_step(gates, h, from_output.t())
        if mask_zero:
            h = zero_rows(h, is_padding(row, 1))
        outputs.append(h)
    return torch.stack(outputs), h
