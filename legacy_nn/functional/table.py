"""Functions of lists of tensors, which were Lua's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .shape import batched_dim, copied, shaped


def listed(xs: Any) -> Sequence[Any]:
    """`xs`, once it is known not to be a tensor, which would pass for the list of its rows."""
    if not isinstance(xs, (list, tuple)):
        raise ValueError("expected a list of tensors")
    return xs


def add_all(xs: Sequence[Tensor], inplace: bool = False) -> Tensor:
    total, *others = listed(xs)
    for x in others:
        total = total.add_(shaped(x, total.shape)) if inplace else total + shaped(x, total.shape)
    return total if others or inplace else copied(total)


def multiply_all(xs: Sequence[Tensor]) -> Tensor:
    product, *others = listed(xs)
    for x in others:
        product = product * shaped(x, product.shape)
    return product if others else copied(product)


def subtract(xs: Sequence[Tensor]) -> Tensor:
    return xs[0] - shaped(xs[1], xs[0].shape)


def divide(xs: Sequence[Tensor]) -> Tensor:
    return xs[0] / shaped(xs[1], xs[0].shape)


def extreme_of(xs: Sequence[Tensor], largest: bool) -> Tensor:
    """The largest or smallest at each place. A tie's gradient goes wholly to the first."""
    best, *others = listed(xs)
    for x in others:
        x = shaped(x, best.shape)
        best = torch.where(x > best if largest else x < best, x, best)
    return best if others else copied(best)


def add_to_each(pair: Sequence[Any]) -> list[Tensor]:
    """[x, [a, b]] gives [x + a, x + b]."""
    return [add_all([pair[0], x]) for x in listed(pair[1])]


def join(xs: Sequence[Tensor], dim: int, sample_dims: int | None = None) -> Tensor:
    """Concatenate along `dim` of a sample. The first tensor gives the other sizes."""
    first, *others = listed(xs)
    dim = batched_dim(first, dim, sample_dims)
    before, after = first.shape[:dim], first.shape[dim + 1 :]
    return torch.cat([first, *[shaped(x, (*before, x.shape[dim], *after)) for x in others]], dim)


def join_centred(xs: Sequence[Tensor], dim: int) -> Tensor:
    """Concatenate along `dim`, padding the other dimensions with zeros. An odd one goes at the end."""
    if any(x.dim() != xs[0].dim() for x in xs):
        raise ValueError("the outputs differ in their number of dimensions")
    padded = []
    for x in xs:
        pads = []
        for other in reversed(range(x.dim())):
            missing = 0 if other == dim % x.dim() else max([y.shape[other] for y in xs]) - x.shape[other]
            pads += [missing // 2, missing - missing // 2]
        padded.append(F.pad(x, pads) if any(pad != 0 for pad in pads) else x)
    return torch.cat(padded, dim)


def split(x: Tensor, dim: int, sample_dims: int | None = None) -> list[Tensor]:
    """Views of the slices along `dim` of a sample."""
    return list(x.unbind(batched_dim(x, dim, sample_dims)))


def split_writably(x: Tensor, dim: int, sample_dims: int | None = None) -> list[Tensor]:
    """`split`, for slices that in-place layers overwrite. Its backward is slower."""
    dim = batched_dim(x, dim, sample_dims)
    return [x.select(dim, place) for place in range(x.shape[dim])]


def select_entry(xs: Any, key: int | str) -> Any:
    # A Lua table with names as well as numbers is a mapping, whose numbers start at 1.
    return xs[key + 1 if isinstance(xs, Mapping) and isinstance(key, int) else key]


def narrow_entries(xs: Sequence[Any], start: int, length: int) -> list[Any]:
    return list(xs[start : start + length])


def flatten_entries(xs: Sequence[Any]) -> list[Any]:
    """The leaves of nested lists, depth first."""
    leaves = []
    for x in listed(xs):
        leaves += flatten_entries(x) if isinstance(x, (list, tuple)) else [x]
    return leaves


def zip_entries(rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """[[a, b], [c, d]] gives [[a, c], [b, d]]. Later rows may be shorter."""
    lengths = [len(listed(row)) for row in listed(rows)]
    if lengths != sorted(lengths, reverse=True):
        raise ValueError("a list is longer than the one before it")
    return [[row[place] for row in rows if place < len(row)] for place in range(max(lengths))]


def pair_with_each(pair: Sequence[Any]) -> list[list[Any]]:
    """[x, [a, b]] gives [[x, a], [x, b]]."""
    one, many = listed(pair)
    return [[one, x] for x in listed(many)]


def mixture(pair: Sequence[Any], dim: int | None) -> Tensor:
    """The sum of experts, weighted by gates ([batch,] experts). They are a list, or the slices along `dim`."""
    gates, experts = pair[0], pair[1]
    dim = gates.dim() - 1 if dim is None else dim
    if not isinstance(experts, Tensor):
        experts = torch.stack(experts, dim)
    if not 1 <= gates.dim() <= min(2, dim + 1) or gates.shape[-1] != experts.shape[dim]:
        raise ValueError("there must be one gate for each expert")
    size = [1] * experts.dim()
    size[0] = gates.shape[0] if gates.dim() == 2 else 1
    size[dim] = gates.shape[-1]
    return torch.atleast_1d((gates.reshape(size).expand_as(experts) * experts).sum(dim))
