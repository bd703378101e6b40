"""How Torch7 sizes a result, writes into it, and pairs the elements of operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from ..crossing import current, note_new


def sizes_of(x: Tensor) -> Sequence[int]:
    """Torch7's sizes of `x`. A tensor without elements has no dimension."""
    return (x.shape or (1,)) if x.numel() else ()


def shape_for(sizes: Sequence[int]) -> Sequence[int]:
    """The shape that Torch7 gives for `sizes`, which end at the first that is not positive."""
    return sizes if sizes and min(sizes) > 0 else tuple(takewhile(lambda size: size > 0, sizes)) or (0,)


def spell(x: Tensor) -> str:
    return "[" + " x ".join(map(str, sizes_of(x))) + "]"


def resize(x: Tensor, shape: Sequence[int]) -> Tensor:
    if x.shape == shape:
        return x
    before = x.numel()
    x.resize_(shape)
    return note_new(x) if x.numel() > before else x


def sized(out: Tensor | None, shape: Sequence[int]) -> Tensor:
    """`out` with this shape, or a new tensor of the default type."""
    if out is not None:
        return resize(out, tuple(shape))
    dtype, device = current().torch.placement()
    return note_new(torch.empty(shape, dtype=dtype, device=device))


def store(out: Tensor | None, value: Tensor) -> Tensor:
    """The result of a call that computed `value`, which nothing else refers to."""
    if out is None:
        return note_new(value if value.is_contiguous() else value.contiguous())
    return copy(resize(out, value.shape), value)


def storing(compute: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`compute`, with a result as its first argument."""
    return lambda out, *arguments: store(out, compute(*arguments))


def paired(x: Tensor, other: Tensor) -> Tensor:
    """`other` in the shape of `x`. Torch7 pairs elements in order, and never broadcasts."""
    if other.shape == x.shape:
        return other
    if other.numel() != x.numel():
        raise ValueError(
            f"inconsistent tensor size, expected {spell(x)} and {spell(other)} to have the same number of elements, "
            f"but got {x.numel()} and {other.numel()} elements respectively"
        )
    return other.reshape(x.shape)


def copy(x: Tensor, source: Tensor) -> Tensor:
    source = paired(x, source)
    try:
        return x.copy_(source)
    except RuntimeError as error:
        return write_overlapping(error, lambda value, out: out.copy_(value), x, [source])


def write_overlapping(error: RuntimeError, work: Callable[..., Any], out: Tensor, operands: Sequence[Any]) -> Tensor:
    """Do what PyTorch refused with `error`, if that was because `out` overlaps an operand or itself."""
    if "single memory location" not in str(error):
        raise error

    def write(out: Tensor, operands: Sequence[Any]) -> None:
        repeated = [dim for dim in range(out.dim()) if out.stride(dim) == 0 and out.size(dim) > 1]
        if not repeated:
            work(*(value.clone() if isinstance(value, Tensor) else value for value in operands), out=out)
            return
        # Torch7 visits an expanded result's elements in turn, so that sums accumulate.
        for i in range(out.size(repeated[0])):
            slices = [value.select(repeated[0], i) if isinstance(value, Tensor) else value for value in operands]
            write(out.select(repeated[0], i), slices)

    write(out, operands)
    return out
