"""Reshaping and slicing. The functions that copy do so because a later in-place layer must not reach `x`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def shaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    """`x` in `shape`. Torch7 pairs elements in order wherever the counts agree, and never broadcasts."""
    return x if isinstance(x, Tensor) and x.shape == shape else x.reshape(shape)  # torch.fx knows no shapes.


def copied(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def batched_dim(x: Tensor, dim: int, sample_dims: int | None) -> int:
    """Where a sample's `dim` is in `x`, which is a batch if it has exactly one dimension more than a sample."""
    if dim >= 0 and sample_dims is not None and x.dim() == sample_dims + 1:
        dim += 1
    if not -x.dim() <= dim < x.dim():
        raise ValueError("the input has too few dimensions")
    return dim % x.dim()


def identity(x: Tensor) -> Tensor:
    return x


def contiguous(x: Tensor) -> Tensor:
    return x.contiguous()


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype, copy=True, memory_format=torch.contiguous_format)


def view(x: Tensor, size: tuple[int, ...], sample_dims: int | None = None) -> Tensor:
    """`x` as `size`, behind a batch dimension that takes up what is left over."""
    batch_dims = 0 if sample_dims is None else x.dim() - sample_dims
    count, known = math.prod(x.shape[batch_dims:]), abs(math.prod(size))
    if batch_dims < 0 or count % known != 0:
        raise ValueError(f"the input cannot be viewed as {size}")
    batch = math.prod(x.shape[:batch_dims]) * (1 if -1 in size else count // known)
    return x.reshape(size if batch_dims == 0 and batch == 1 else (batch, *size))


def reshape(x: Tensor, size: tuple[int, ...], batched: bool | None = None) -> Tensor:
    """`x` as `size` or (batch, *size). Unless told, it is a batch if its count differs or it starts with a 1."""
    if batched is None:
        count = math.prod(size)
        batched = math.prod(x.shape[1:]) == count or x.numel() != count
    return x.contiguous().view((x.shape[0], *size) if batched else size)


def collapse(x: Tensor, sample_dims: int) -> Tensor:
    """Each sample as a vector."""
    return x.contiguous().flatten(1 if x.dim() > sample_dims else 0)


def window(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` entries from `start`. A negative length ends that far from the end, -1 being the end."""
    if length < 0:
        length += x.shape[dim] - start + 1
    if start < 0:
        # Torch7 uses a negative start only as a request to cut `length` entries off the end.
        start, length = 0, x.shape[dim] - length
    if length < 1:
        raise ValueError("the slice is empty")
    return x.narrow(dim, start, length)


def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    return copied(window(x, dim, start, length))


def select(x: Tensor, dim: int, index: int) -> Tensor:
    if x.dim() < 2:
        raise ValueError("cannot select from a vector")
    return copied(x.select(dim, index))


def transpose(x: Tensor, swaps: tuple[tuple[int, int], ...], sample_dims: int | None) -> Tensor:
    """Swap each pair of a sample's dimensions in turn."""
    offset = 0 if sample_dims is None else x.dim() - sample_dims
    for first, second in swaps:
        if min(first, second) + offset < 0:
            raise ValueError("the input has too few dimensions")
        x = x.transpose(first + offset, second + offset)
    return copied(x)


def squeeze(x: Tensor, dim: int | None, sample_dims: int | None) -> Tensor:
    """Drop `dim`, or every dimension of a sample, if it has size 1. One dimension always stays."""
    if dim is not None:
        dim = batched_dim(x, dim, sample_dims)
        # ONNX refuses to squeeze a larger size.
        return x.squeeze(dim) if x.shape[dim] == 1 and x.dim() > 1 else x
    first = 1 if sample_dims is not None and x.dim() == sample_dims + 1 else 0
    return x.view([*x.shape[:first], *[size for size in x.shape[first:] if size != 1]] or [1])


def unsqueeze(x: Tensor, dim: int, sample_dims: int | None) -> Tensor:
    """Insert a dimension of size 1 at `dim` of a sample."""
    offset = 0 if sample_dims is None else x.dim() - sample_dims
    if offset < 0 or dim + offset < 0:
        raise ValueError("the input has too few dimensions")
    return x.unsqueeze(dim + offset)


def replicate(x: Tensor, count: int, dim: int, sample_dims: int | None) -> Tensor:
    """An expanded view with `count` copies along a new dimension."""
    if sample_dims is not None and x.dim() > sample_dims:
        dim += 1
    return x.unsqueeze(dim).expand(*x.shape[:dim], count, *x.shape[dim:])


def insert_padding(x: Tensor, dim: int, count: int, margin: int, value: float, sample_dims: int | None) -> Tensor:
    """Insert `count` entries of `value`, `margin` before the end, or if negative `margin` after the start."""
    if sample_dims is not None and x.dim() != sample_dims:
        dim += 1
    if dim < 0:
        raise ValueError("the dimension is out of range")
    place = x.shape[dim] - margin if count > 0 else margin
    before, after = x.split([place, x.shape[dim] - place], dim)
    size = list(x.shape)
    size[dim] = abs(count)
    return torch.cat([before, x.new_full(size, value), after], dim)


def fold_batch(x: Tensor, dims: int) -> Tensor:
    """`x` with as many of its first dimensions merged as leaves `dims`."""
    return x.flatten(0, x.dim() - dims) if x.dim() > dims else x


def unfold_batch(y: Tensor, x: Tensor, dims: int) -> Tensor:
    """`y`, which was computed from `fold_batch(x, dims)`, with the first dimensions of `x` again."""
    return y.unflatten(0, (*x.shape[: x.dim() - dims], -1)) if x.dim() > dims else y


def convert_layout(x: Tensor, source: str, target: str, like: Tensor) -> Tensor:
    """`x` in the type of `like`, from one layout to another, such as "bchw" to "bf". It may lack its "b"."""
    x = x.to(like)
    if source == "b*":
        return x
    if x.dim() == len(source) - 1:
        return convert_layout(x.unsqueeze(source.index("b")), source, target, like).squeeze(target.index("b"))
    if x.dim() < len(source):
        raise ValueError(f"the input has too few dimensions for {source!r}")
    if source == target:
        return x
    if sorted(source) == sorted(target):
        return copied(x.permute(*[source.index(axis) for axis in target], *range(len(source), x.dim())))
    if source == "b" and target in ("bf", "bt"):
        return x.reshape(x.shape[0], 1)
    if target == "bf" and source != "bt":
        return (x if source[0] == "b" else copied(x.transpose(0, source.index("b")))).flatten(1)
    if target == "b" and (source in ("bt", "tb") or (source in ("bf", "fb") and x.shape[source.index("f")] == 1)):
        return select(x, 1 - source.index("b"), 0)
    raise ValueError(f"cannot convert {source!r} to {target!r}")


def constant(x: Tensor, value: Tensor, sample_dims: int | None) -> Tensor:
    """A copy of `value`, or one for each sample if `x` is a batch."""
    batched = sample_dims is not None and x.dim() > sample_dims
    return copied(value.expand(x.shape[0], *value.shape) if batched else value)
