"""Small element-wise and table layers of the add-on packages."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .gradients import add_gradient
from .surrogate import is_differentiated, with_gradient_of


def negate(x: Tensor) -> Tensor:
    return -x


def saturate(x: Tensor, low: float, low_value: float, high: float, high_value: float) -> Tensor:
    """Entries below `low` become `low_value`, and then entries above `high` become `high_value`."""
    y = x.masked_fill(x < low, low_value)
    return y.masked_fill(y > high, high_value)


def leaky_rectifier(x: Tensor, slope: float) -> Tensor:
    """`leaky_relu`, but with a gradient of 1 at 0."""
    return torch.where(x < 0, x * slope, x) if is_differentiated(x) else F.leaky_relu(x, slope)


def row_softmax(x: Tensor) -> Tensor:
    """Softmax over the last of two or three dimensions."""
    if x.dim() not in (2, 3):
        raise ValueError("the input must have 2 or 3 dimensions")
    return x.softmax(-1)


def position_of_max(x: Tensor, dim: int, sample_dims: int, as_long: bool) -> Tensor:
    """Where the maximum along `dim` is, counted from 1. More than `sample_dims` dimensions make a batch."""
    position = x.argmax(dim + (x.dim() > sample_dims), keepdim=x.dim() == 1) + 1
    return position if as_long else position.to(x.dtype)


def reverse_table(table: Sequence[Any]) -> list[Any]:
    if isinstance(table, Tensor):
        raise ValueError("the input must be a list")
    return list(table)[::-1]


def main_output(table: Sequence[Tensor], index: int, training: bool) -> Tensor | list[Tensor]:
    """Copies of all entries in training, and otherwise of the one at `index`."""
    if isinstance(table, Tensor) or not 0 <= index < len(table):
        raise ValueError(f"the input must be a list with an entry {index + 1}")
    return [entry.clone() for entry in table] if training else table[index].clone()


def entropy_bonus(x: Tensor, scale: float, below: float | None, average: bool) -> Tensor:
    """The identity. Backward raises the entropy of the mean row of `x` (batch, classes), if it is `below`."""
    if x.dim() != 2:
        raise ValueError("the input must be a batch of probabilities")
    if not is_differentiated(x):
        return x
    entropy, slope = mean_row_entropy(x.detach())
    slope = -scale * slope / (x.shape[0] if average else 1)
    return add_gradient(x, slope if below is None else slope * (entropy < below))


def mean_row_entropy(x: Tensor) -> tuple[Tensor, Tensor]:
    """The entropy of the mean row of `x` (batch, classes), and its slope by each row while their sum is held."""
    total = x.sum()
    p = x.sum(0) / total
    log_p = torch.log(p + 1e-6)
    return -(p * log_p).sum(), -(log_p + p / (p + 1e-6)) / total


def binarize(x: Tensor) -> Tensor:
    """The sign of `x`, with the gradient of `hardtanh`."""
    return with_gradient_of(x.sign(), F.hardtanh(x))


def first_without_gradient(pair: Sequence[Tensor]) -> Tensor:
    return pair[0].detach()


def denormalize_boxes(x: Tensor, mean: Tensor, std: Tensor, inplace: bool, training: bool) -> Tensor:
    """Outside training, `x * std + mean` for each group of four columns."""
    if x.dim() != 2 or x.shape[1] % 4 != 0:
        raise ValueError("the input must be a matrix with four columns for each box")
    if training:
        return x
    y = torch.addcmul(mean, x.unflatten(1, (-1, 4)), std).flatten(1)
    return x.copy_(y) if inplace else y


def class_shares(rows: Tensor) -> Tensor:
    totals = rows.sum(0)
    return totals / totals.sum()


def balance(x: Tensor, cache: Tensor, batches: int, training: bool) -> Tensor:
    """In training, `x` divided by each column's share of `cache`, as rows that sum to 1.

    `cache` holds the latest `batches` inputs, oldest first, and starts again when their size changes.
    """
    if x.dim() != 2:
        raise ValueError("the input must be a matrix")
    if not training:
        return x.clone()
    if cache.shape != (batches * x.shape[0], x.shape[1]):
        cache.resize_(batches * x.shape[0], x.shape[1]).zero_()
    cache.copy_(torch.cat([cache[x.shape[0] :], x.detach()]))
    y = x / class_shares(cache)
    return y / y.detach().sum(1, keepdim=True)


def padded_log_softmax(x: Tensor, constant: float) -> Tensor:
    """Log-softmax over the planes of an image, with `constant` added to the sum of `exp(x - max)`."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    shifted = x - x.detach().amax(-3, keepdim=True)
    return shifted - (shifted.exp().sum(-3, keepdim=True) + constant).log()
