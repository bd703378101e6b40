"""Small functions of the rnn package."""

from typing import Any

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
