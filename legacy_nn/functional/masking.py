"""The rnn package marks padding with samples that are all zeros, and since 2017 with a zero mask."""

from typing import Any

from torch import Tensor


def first_tensor(x: Any) -> Tensor:
    """`x`, or the first tensor in a nested list."""
    return x if isinstance(x, Tensor) else first_tensor(x[0])


def is_padding(x: Any, sample_dims: int | None) -> Tensor:
    """Whether each sample of `x`, or of its first tensor, is all zeros. Without `sample_dims`, `x` is a batch."""
    x = first_tensor(x)
    if x.dim() == sample_dims:
        return (x == 0).all()
    if sample_dims is not None and x.dim() != sample_dims + 1:
        raise ValueError(f"expected {sample_dims} dimensions, or one more for a batch, not {x.dim()}")
    return (x == 0).reshape(x.shape[0], -1).all(1)


def given_padding(mask: Any, x: Any, dims: int | None = None) -> Tensor | None:
    """`mask` as booleans, or None if it is False. It must have the first dimensions of `x`, and `dims` of them."""
    if mask is None:
        raise ValueError(
            "it needs a zero mask, or False for no padding: call setZeroMask, or set_zero_mask if converted"
        )
    if mask is False:
        return None
    x = first_tensor(x)
    expected = x.shape[: mask.dim() if dims is None else dims]
    if mask.shape != expected:
        raise ValueError(f"the zero mask has the size {list(mask.shape)}, but the input calls for {list(expected)}")
    return mask.to(x.device) != 0


def zero_rows(x: Any, rows: Tensor) -> Any:
    """`x`, a tensor or nested list, with zeros for the samples where `rows` is true."""
    if isinstance(x, (list, tuple)):
        return [zero_rows(item, rows) for item in x]
    if x.shape[: rows.dim()] != rows.shape:
        raise ValueError(f"a mask of the size {list(rows.shape)} does not fit a batch of {list(x.shape)}")
    return x.masked_fill(rows.reshape([*rows.shape] + [1] * (x.dim() - rows.dim())), 0)
