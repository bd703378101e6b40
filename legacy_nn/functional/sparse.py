"""Linear layers of sparse input: keys, which name columns, and their values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .indexing import zero_based


class Entries(NamedTuple):
    """A sparse batch: each entry's sample, column and value, and the shape of the batch, which is () for one sample."""

    samples: Tensor
    columns: Tensor
    values: Tensor
    batch: tuple[int, ...]


def sample_numbers(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([part.new_full(part.shape[:1], number, dtype=torch.long) for number, part in enumerate(parts)])


def weighted_rows(entries: Entries, table: Tensor, bias: Tensor) -> Tensor:
    """For each sample, `bias` plus the sum of its values times their rows of `table` (in, out)."""
    terms = table.index_select(0, entries.columns) * entries.values[:, None]
    sums = bias.repeat(entries.batch[0] if entries.batch else 1, 1).index_add(0, entries.samples, terms)
    return sums if entries.batch else sums[0]


def pair_entries(x: Tensor | Sequence[Tensor], count: int) -> Entries:
    """The entries of rows (key, value), for one sample or a batch. The key of a zero is ignored."""
    single = isinstance(x, Tensor) and x.dim() == 2
    parts: Any = [x] if single else list(x)
    if any(part.dim() != 2 or part.shape[1] != 2 for part in parts):
        raise ValueError("each sample must be a matrix of rows (index, value)")
    keys, values = torch.cat(parts).unbind(1)
    columns = zero_based(keys, count).masked_fill(values == 0, 0)
    return Entries(sample_numbers(parts), columns, values, () if single else (len(parts),))


def sparse_linear(x: Tensor | Sequence[Tensor], weight: Tensor, bias: Tensor) -> Tensor:
    return weighted_rows(pair_entries(x, weight.shape[1]), weight.t(), bias)


def keyed_entries(x: Sequence[Any], count: int, offset: int) -> Entries:
    """The entries of [keys, values], each a vector or a list of them, or of [keys, values, sizes of the samples]."""
    keys, values, *rest = x
    if rest:
        (sizes,) = rest
        sizes = torch.as_tensor(sizes, device=keys.device).long().flatten()
        samples, batch = torch.repeat_interleave(sizes, output_size=keys.shape[0]), tuple(sizes.shape)
    elif isinstance(keys, Tensor):
        samples, batch = sample_numbers([keys]), ()
    else:
        if [part.shape for part in keys] != [part.shape for part in values]:
            raise ValueError("each sample needs as many keys as values")
        samples, batch = sample_numbers(keys), (len(keys),)
        keys, values = torch.cat(keys), torch.cat(values)
    if keys.dim() != 1 or keys.shape != values.shape:
        raise ValueError("keys and values must be vectors of one length")
    return Entries(samples, zero_based(keys + (offset + 1), count), values, batch)


def running_peaks(columns: Tensor, magnitudes: Tensor) -> Tensor:
    """For each entry, the largest magnitude in its column up to and including it."""
    ascending, by_size = magnitudes.sort()
    count, by_column = columns.shape[0], columns.argsort(stable=True)
    # Ranks are offset by column, so that one running maximum starts afresh in each.
    ranks = (columns * count + by_size.argsort())[by_column].cummax(0).values % count
    return ascending[ranks][by_column.argsort()]


def max_normalized(entries: Entries, weight: Tensor, training: bool) -> Entries:
    """Values divided by the largest seen in their column, and shifted.

    A row of `weight` starts with that peak, which training raises, its inverse, a flag and the shift.
    """
    columns, values = entries.columns, entries.values
    header = weight.index_select(0, columns)
    peaks, inverses = header[:, 0].detach(), header[:, 1].detach()
    if training:
        seen = running_peaks(columns, values.detach().abs())
        peaks, inverses = torch.maximum(peaks, seen), torch.where(seen > peaks, 1 / seen, inverses)
        state = weight.detach()
        state[:, 0].scatter_reduce_(0, columns, peaks, "amax")
        highest = state[columns, 0]
        state[columns, 1] = torch.where(highest > header[:, 0].detach(), 1 / highest, header[:, 1].detach())
        state[:, 2].index_fill_(0, columns, 1)
    scaled = torch.where(values.abs() > peaks, values.sign(), values * inverses)
    return entries._replace(values=scaled + header[:, 3])


def index_linear(x: Sequence[Any], weight: Tensor, bias: Tensor, offset: int, training: bool) -> Tensor:
    """A key's row of `weight` (in, out) is `key + offset`. With 4 more columns, the values are max-normalized."""
    entries = keyed_entries(x, weight.shape[0], offset)
    if weight.shape[1] == bias.shape[0]:
        return weighted_rows(entries, weight, bias)
    return weighted_rows(max_normalized(entries, weight, training), weight[:, 4:], bias)
