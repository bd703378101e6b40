"""CuMat's operations on plain matrices, whose types, devices and shapes it has checked."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..functional import cumat as formulas
from ..functional.patches import Axis
from .extension import cuda, in_type, launch_for
from .writing import aligned, apart, is_recorded, launch_into

# A narrower matrix would leave most of each square tile of `copy_across` empty.
_NARROW = 16
# PyTorch has a softmax for each short length, which is quicker than our general one.
_SHORT_COLUMN = 32
# Down such columns of a row-major matrix, PyTorch's softmax takes longer than ours does with two transpositions.
_DEEP, _LARGE = 512, 2**20
# `argmax_columns` gives each column to one block, so a few long columns would leave the card idle.
_FEW_COLUMNS, _LONG_COLUMN = 512, 2**14


def empty(like: Tensor, rows: int, cols: int) -> Tensor:
    """A new column-major matrix."""
    return like.new_empty_strided((rows, cols), (1, max(rows, 1)))


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _crosses(x: Tensor, out: Tensor) -> bool:
    """Whether one is row-major and the other column-major, and both so wide that no order of access suits both."""
    (down, across), (out_down, out_across) = x.stride(), out.stride()
    return (down < across) != (out_down < out_across) and down * across > 0 and min(x.shape) >= _NARROW


def stock(function: Callable[..., Tensor], out: Tensor, *operands: Any, **options: Any) -> None:
    """One of PyTorch's own element-wise functions, whose `out=` does not work under autograd."""
    if is_recorded(out, *(x for x in operands if isinstance(x, Tensor))):
        out.copy_(function(*(apart(x, out) if isinstance(x, Tensor) else x for x in operands), **options))
    else:
        function(*(aligned(x, out) if isinstance(x, Tensor) else x for x in operands), **options, out=out)


def fused(formula: Callable[..., Any], outputs: Sequence[Tensor], inputs: Sequence[Tensor], *scalars: float) -> None:
    """One of the formulas in functional/cumat.py."""
    on = launch_into(*outputs, *inputs)
    for out in outputs:
        inputs = [(aligned if on else apart)(x, out) for x in inputs]
    if not on:
        results = formula(*map(_widened, inputs), *scalars)
        for out, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            out.copy_(result)
        return
    first, *others = outputs
    torch.autograd.graph.increment_version(others)
    inputs = [copy(torch.empty_like(first), x) if _crosses(x, first) else x for x in inputs]
    # A seed on the device follows torch.manual_seed, and changes at each replay of a CUDA graph.
    seed = torch.randint(2**63 - 1, (), device=first.device) if formula is formulas.dropout else None
    cuda.elementwise(on, formula.__name__, [*outputs, *inputs], scalars, seed)


def scale(out: Tensor, x: Tensor, factors: Tensor) -> None:
    """`out = x * factors`."""
    # Short lines with gaps between them leave memory's sectors half written, and there PyTorch's kernel is quicker.
    line, step = (out.shape[0], out.stride(1)) if out.stride(0) == 1 else (out.shape[1], out.stride(0))
    if line < min(step, _NARROW):
        stock(torch.mul, out, x, factors)
    else:
        fused(formulas.product, [out], [x, factors])


def copy(out: Tensor, x: Tensor) -> Tensor:
    if not _crosses(x, out):
        fused(formulas.identity, [out], [x])
    elif on := launch_into(out, x):
        cuda.copy_across(on, out, apart(x, out))
    else:
        out.copy_(apart(x, out))
    return out


def column_major(x: Tensor) -> Tensor:
    """`x`, copied unless its columns already follow one another in memory."""
    return x if x.t().is_contiguous() else copy(empty(x, *x.shape), x)


def row_major(x: Tensor) -> Tensor:
    """`x`, copied if it is column-major and wide enough that a kernel should not read it along its rows."""
    if x.stride(0) != 1 or min(x.shape) < _NARROW:
        return x
    return copy(x.new_empty(x.shape), x.detach())


def product(out: Tensor, a: Tensor, b: Tensor, accumulate: bool) -> None:
    """Set `out` to, or add to it, the matrix product of `a` and `b`."""
    out.addmm_(apart(a, out), apart(b, out), beta=int(accumulate))


def softmax(out: Tensor, x: Tensor) -> None:
    """The softmax of each column."""
    on = launch_into(out, x)
    is_short = x.shape[0] < _SHORT_COLUMN
    if on and is_short and x.t().is_contiguous() and out.t().is_contiguous():
        torch.softmax(apart(x, out).t(), 1, out=out.t())  # type: ignore[call-overload]
    elif on and out.stride(0) == 1:
        cuda.softmax_columns(on, out, aligned(x, out) if x.stride(0) == 1 else copy(out, x))
    elif on and (x.stride(0) == 1 or (x.shape[0] >= _DEEP and x.numel() >= _LARGE)):
        softmax(result := empty(x, *x.shape), x)
        copy(out, result)
    elif on and out.is_contiguous():
        torch.softmax(apart(x, out), 0, out=out)  # type: ignore[call-overload]
    else:
        # Along its last dimension PyTorch sums in several lanes, which keeps a long column accurate.
        out.copy_(x.t().softmax(1).t() if x.stride(0) == 1 else x.softmax(0))


def argmax(x: Tensor) -> Tensor:
    """The row of each column's first maximum."""
    is_spread = x.shape[1] >= _FEW_COLUMNS or x.shape[0] < _LONG_COLUMN
    if not (x.stride(0) == 1 and x.shape[0] and is_spread and (on := launch_for(x))):
        return x.argmax(0)
    rows = x.new_empty(x.shape[1], dtype=torch.int64)
    cuda.argmax_columns(on, rows, x)
    return rows


def total(x: Tensor, squared: bool) -> float:
    """The sum of the elements, or of their squares."""
    wide = torch.float64 if x.dtype is torch.float64 else torch.float32
    if not (on := launch_for(x)):
        return (x.to(wide).square() if squared else x).sum(dtype=wide).item()
    if x.is_contiguous() or x.stride() == (1, x.shape[0]):
        return cuda.total(on, x, squared)
    # With gaps, the sums along its longer side come first.
    along = int(x.shape[1] > x.shape[0])
    sums = x.new_empty(x.shape[1 - along], 1, dtype=wide)
    cuda.wide_sums(on, x, x if squared else None, along, sums)
    return cuda.total(in_type(on, wide), sums, False)


def slide(
    twin: Callable[..., Tensor],
    inputs: Sequence[tuple[Tensor, tuple[int, ...]]],
    shape: Sequence[int],
    y: Axis,
    x: Axis,
) -> Tensor:
    """A new matrix of `shape`, from a function of functional/patches.py.

    Each input comes with the shape, planes first, in which that function sees its column-major memory.
    """
    if math.prod(axis.size + axis.before + axis.window + max(axis.padding[1], 0) for axis in (y, x)) >= 2**31:
        raise ValueError("a padded image must have fewer than 2^31 pixels")
    matrices = [column_major(matrix) for matrix, _ in inputs]
    out = empty(matrices[0], *shape)
    if on := launch_into(out, *matrices):
        getattr(cuda, twin.__name__)(on, out, *matrices, inputs[0][1][0], y, x)
        return out
    planes = [_widened(matrix).t().view(sizes) for matrix, (_, sizes) in zip(matrices, inputs, strict=True)]
    return out.copy_(twin(*planes, y, x).reshape(shape[1], shape[0]).t())
