"""Sums along one dimension of a matrix."""

import torch
from torch import Tensor

from .extension import cuda
from .writing import apart, launch_into


def sum_into(out: Tensor, a: Tensor, b: Tensor | None, dim: int, scale: float = 1.0, accumulate: bool = False) -> None:
    """Set, or add to, the vector `out`: `scale` times the sum of `a` or of `a * b` along `dim`."""
    if on := launch_into(out, a) if b is None else launch_into(out, a, b):
        cuda.sum_along(on, apart(a, out), None if b is None else apart(b, out), dim, out, scale, accumulate)
        return
    wide = torch.promote_types(a.dtype, torch.float32)
    if b is not None:
        a = apart(a, out).to(wide) * apart(b, out)
    sums = (a.sum(dim, dtype=wide) * scale).view(out.shape)
    out.copy_(out + sums if accumulate else sums)
