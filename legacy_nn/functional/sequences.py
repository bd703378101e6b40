"""Small functions of the rnn package."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .indexing import lookup, zero_based


def scalar_add(x: Tensor, addend: float, negate: bool = False) -> Tensor:
    return -(x + addend) if negate else x + addend


def reverse_along(x: Tensor, dim: int) -> Tensor:
    return x.flip(dim)


def lookup_from_zero(indices: Tensor, weight: Tensor, **options: Any) -> Tensor:
    """The rows of `weight` at `indices`. The index 0 is padding, and gives zeros."""
    return lookup(indices + 1, weight, **options).masked_fill((indices == 0).unsqueeze(-1), 0)


def as_indices(indices: Tensor, count: int) -> Tensor:
    """Indices in 0..count - 1 as integers. Negative ones go out of range."""
    return zero_based(indices + 1, count)


def norm_penalty_gradient(h: Tensor, other: Tensor, beta: float) -> Tensor:
    """The gradient for `h` (batch, features) of `beta * mean((|h| - |other|) ** 2)`."""
    norm = h.norm(dim=1, keepdim=True)
    return 2 * beta * (norm - other.norm(dim=1, keepdim=True)) / norm * h / h.shape[0]


def reverse_sequence(x: Any) -> Any:
    """The steps of a list, or of a tensor with time first, from last to first."""
    return x.flip(0) if isinstance(x, Tensor) else list(x[::-1])


def expand_second(x: Sequence[Tensor]) -> list[Tensor]:
    """`[a, b]`, with `b` expanded to the size of `a`."""
    return [x[0], x[1].expand_as(x[0])]


def pack_sequences(sequences: Sequence[Tensor]) -> tuple[Tensor, Tensor, list[tuple[slice, int]]]:
    """One batch (time, columns, ...) of `sequences`, its padding (time, columns), and the steps and column of each.

    The longest come first, and a column takes as many as fit with a step of padding between them.
    """
    if not isinstance(sequences, (list, tuple)) or not sequences:
        raise ValueError("expected a list of sequences")
    if any(not len(each) or each.shape[1:] != sequences[0].shape[1:] for each in sequences):
        raise ValueError("the sequences must not be empty, and their steps must have one size")
    longest = max(len(each) for each in sequences)
    ends: list[int] = []
    places = [(slice(0), 0)] * len(sequences)
    for index in sorted(range(len(sequences)), key=lambda index: len(sequences[index]))[::-1]:
        length = len(sequences[index])
        column = next((column for column, end in enumerate(ends) if end + length <= longest), len(ends))
        if column == len(ends):
            ends.append(0)
        places[index] = slice(ends[column], ends[column] + length), column
        ends[column] += length + 1
    batch = sequences[0].new_zeros(longest, len(ends), *sequences[0].shape[1:])
    padding = torch.ones(longest, len(ends), dtype=torch.bool, device=batch.device)
    for place, sequence in zip(places, sequences, strict=True):
        batch[place], padding[place] = sequence, False
    return batch, padding, places


def unpack_sequences(batch: Tensor, places: Sequence[tuple[slice, int]], last_only: bool = False) -> Any:
    """The sequences at `places` of a packed batch, or with `last_only` a batch of their last steps."""
    sequences = [batch[place] for place in places]
    return torch.stack([sequence[-1] for sequence in sequences]) if last_only else sequences
