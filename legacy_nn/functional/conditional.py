"""cunnx's conditional computation: each sample uses a few blocks, or one window, of a layer. Indices count from 1."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .indexing import zero_based
from .noise import white_noise
from .window_gate import place_window


def window_positions(starts: Tensor, size: int, like: Tensor, dim: int) -> Tensor:
    """The positions (batch, size), from 0, of the windows along `like`'s `dim` that begin at `starts` (batch)."""
    return zero_based(starts.to(like.device), like.shape[dim])[:, None] + torch.arange(size, device=like.device)


def window_operands(table: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """`x` (batch, window) and the starts (batch) of its windows and of the output's, which are 1 if left out."""
    if isinstance(table, Tensor) or len(table) not in (2, 3):
        raise ValueError("the input must be [x, inputIndice] or [x, inputIndice, outputIndice]")
    x, input_starts = table[0], table[1]
    output_starts = table[2] if len(table) == 3 else torch.ones_like(input_starts)
    if x.dim() != 2 or not input_starts.shape == output_starts.shape == x.shape[:1]:
        raise ValueError("x must be a matrix, and the indices vectors with an entry for each of its rows")
    return x, input_starts, output_starts


def window_sparse(table: Sequence[Tensor], weight: Tensor, bias: Tensor, window_size: int) -> list[Tensor]:
    """Each row of `x` through its own window of `weight` (out, in) and `bias`. Gives `[y, output starts]`."""
    x, input_starts, output_starts = window_operands(table)
    rows = window_positions(output_starts, window_size, weight, 0)
    columns = window_positions(input_starts, x.shape[1], weight, 1)
    y = weight[rows[:, :, None], columns[:, None]] @ x[:, :, None]
    return [y[:, :, 0] + bias[rows], output_starts]


def block_operands(
    table: Sequence[Any], input_blocks: int, output_blocks: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`x` (batch, blocks, in), its blocks' indices, and the output's indices and scales. A dense side has block 1."""
    if input_blocks == 1:
        x, (outputs, scales) = table
        x, inputs = x[:, None], torch.ones_like(outputs[:, :1])
    elif output_blocks == 1:
        x, (inputs, _) = table
        outputs, scales = torch.ones_like(inputs[:, :1]), x.new_ones(x.shape[0], 1)
    else:
        (x, (inputs, _)), (outputs, scales) = table
    if x.dim() != 3 or inputs.shape != x.shape[:2]:
        raise ValueError(
            "x must be (batch, in) if dense, and otherwise (batch, blocks, in) with an index for each block"
        )
    if outputs.dim() != 2 or outputs.shape != scales.shape or outputs.shape[0] != x.shape[0]:
        raise ValueError("the output's indices and scales must both be (batch, blocks)")
    return x, inputs, outputs, scales


def block_positions(inputs: Tensor, outputs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Indices into `weight`'s first two dimensions, which broadcast to (batch, output blocks, input blocks)."""
    rows = zero_based(outputs.to(weight.device), weight.shape[0])
    return rows[:, :, None], zero_based(inputs.to(weight.device), weight.shape[1])[:, None]


def block_sparse(table: Sequence[Any], weight: Tensor, bias: Tensor) -> Any:
    """`y[k, m] = scales[k, m] * (bias[o] + sum over l of weight[o, i] @ x[k, l])`, for sample k's blocks o and i.

    `weight` is (output blocks, input blocks, out, in). A sparse output is `[y, [indices, scales]]`.
    """
    output_blocks, input_blocks = weight.shape[:2]
    x, inputs, outputs, scales = block_operands(table, input_blocks, output_blocks)
    rows, columns = block_positions(inputs, outputs, weight)
    blocks = weight[rows, columns].transpose(2, 3).flatten(3).flatten(1, 2)
    y = (blocks @ x.flatten(1)[:, :, None]).view(x.shape[0], outputs.shape[1], weight.shape[2])
    y = (y + bias[rows[:, :, 0]]) * scales[:, :, None]
    y = y.squeeze(1) if output_blocks == 1 else y
    return y if output_blocks == 1 and input_blocks > 1 else [y, [outputs, scales.detach()]]


def check_matrix(x: Tensor) -> None:
    if x.dim() != 2:
        raise ValueError("the input must be a matrix")


def sort_with_indices(x: Tensor, dim: int, descending: bool) -> list[Tensor]:
    check_matrix(x)
    values, places = x.sort(dim=dim, descending=descending)
    return [places + 1, values]


def lazy_k_best(x: Tensor, k: int) -> list[Tensor]:
    """`[indices, values]` (batch, k), where slot j has the largest of positions j, j + k, j + 2k, ... of `x`."""
    check_matrix(x)
    if x.shape[1] < k:
        raise ValueError(f"the input must have at least {k} columns")
    # Ties fall as in cunnx, where 32 threads each take the first maximum of their own, and then meet in pairs.
    lowest = float("-inf")
    lanes = F.pad(x.detach().masked_fill(x.isnan(), lowest), (0, -x.shape[1] % 32), value=lowest)
    best, rounds = lanes.unflatten(1, (-1, 32)).max(1)
    places = 32 * rounds + torch.arange(32, device=x.device)
    while best.shape[1] > k:
        first, second = best.chunk(2, 1)
        places = torch.where(second > first, *places.chunk(2, 1)[::-1])
        best = torch.maximum(first, second)
    return [places + 1, x.gather(1, places)]


def above_threshold(z: Tensor, threshold: Tensor) -> tuple[Tensor, Tensor]:
    """`z * [z > threshold] - threshold` for `z` (batch, units) and `threshold` (1, units), and the bracket."""
    if z.dim() != 2 or (threshold.numel() > 1 and z.shape[1] != threshold.shape[1]):
        raise ValueError("the input must be a matrix, with a column for each threshold")
    active = (z > threshold).to(z.dtype)
    return z * active - threshold, active


def noisy_relu(x: Tensor, threshold: Tensor, std: float, training: bool) -> Tensor:
    return above_threshold(white_noise(x, 0, std, training), threshold)[0]


def input_window(
    x: Tensor, noise: Tensor | None, window_size: int, output_size: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """WindowGate2's output start, the columns of `x` that it reads, and WindowGate's two centroids."""
    check_matrix(x)
    size = x.shape[1] * window_size // output_size
    if x.shape[1] * window_size % output_size or size <= 3 or window_size % size:
        raise ValueError(
            "columns * outputWindowSize / outputSize must be a whole number above 3 that divides the window"
        )
    start, _, centroid, normalized = place_window(x.detach(), noise, window_size, output_size, 1)
    # Two slips of cunnx's: it divides where it should rescale, and uses a position from 1 as one from 0.
    first = ((centroid + (start - 1)) / x.shape[1] - size / 2).ceil().long().clamp(1, x.shape[1] - size + 1)
    columns = first[:, None] + torch.arange(window_size, device=x.device) // (window_size // size)
    return start, columns, centroid, normalized


def read_window(x: Tensor, columns: Tensor) -> Tensor:
    """The last window reaches one past the row, and finds a zero there."""
    return F.pad(x, (0, 1)).gather(1, columns)


def window_gate2(x: Tensor, window_size: int, output_size: int, noise_stdv: float, training: bool) -> list[Tensor]:
    """For `x` (batch, in), each output window's start, and a window of `x` stretched to (batch, window_size)."""
    noise = torch.randn_like(x[:, 0]) * noise_stdv if training else None
    start, columns, _, _ = input_window(x, noise, window_size, output_size)
    return [start, read_window(x, columns)]
