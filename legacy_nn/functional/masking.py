"""The rnn package marks padding with samples that are all zeros."""

from typing import Any

from torch import Tensor


def first_tensor(x: Any) -> Tensor:
    """`x`, or the first tensor in a nested list."""
    return x if isinstance(x, Tensor) else first_tensor(x[0])


def is_padding(x: Any, sample_dims: int) -> Tensor:
    """Whether each sample of `x`, or of its first tensor, is all zeros."""
    x = first_tensor(x)
    if x.dim() == sample_dims:
        return (x == 0).all()
    if x.dim() != sample_dims + 1:
        raise ValueError(f"expected {sample_dims} dimensions, or one more for a batch, not {x.dim()}")
    return (x == 0).reshape(x.shape[0], -1).all(1)


def zero_rows(x: Any, rows: Tensor) -> Any:
    """`x`, a tensor or nested list, with zeros for the samples where `rows` is true."""
    if isinstance(x, (list, tuple)):
        return [zero_rows(item, rows) for item in x]
    if rows.dim() and x.shape[0] != rows.shape[0]:
        raise ValueError(f"expected a batch of {rows.shape[0]}, not of {x.shape[0]}")
    return x.masked_fill(rows.reshape([-1] + [1] * (x.dim() - 1)), 0)
