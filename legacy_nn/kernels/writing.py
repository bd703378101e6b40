"""What it takes to write into a caller's tensor as safely as PyTorch's own in-place operations do."""

import torch
from torch import Tensor

from ..t7.sharing import extent
from .extension import Launch, launch_for


def shares_storage(x: Tensor, y: Tensor) -> bool:
    """Whether they may be views of the same memory. A compiler cannot tell, but drops a copy that it does not need."""
    return torch.compiler.is_compiling() or x.untyped_storage() is y.untyped_storage()


def is_recorded(*tensors: Tensor) -> bool:
    """Whether autograd has to follow an operation on these tensors."""
    for tensor in tensors:
        if tensor.requires_grad:
            return torch.is_grad_enabled()
    return False


def launch_into(out: Tensor, *others: Tensor) -> Launch | None:
    """As `launch_for`, but None if autograd has to follow. Tells autograd that `out` is about to change."""
    on = launch_for(out)
    if not on or is_recorded(out, *others):
        return None
    torch.autograd.graph.increment_version(out)
    return on


def apart(x: Tensor, out: Tensor) -> Tensor:
    """`x`, copied if writing `out` could change it."""
    return x.clone() if shares_storage(x, out) else x


def aligned(x: Tensor, out: Tensor) -> Tensor:
    """As `apart`, for an operation that reads each element just before it writes the same one."""
    if torch.compiler.is_compiling():
        return x.clone()
    if not shares_storage(x, out) or (x.data_ptr() == out.data_ptr() and x.stride() == out.stride()):
        return x
    return x.clone() if x.data_ptr() < _end(out) and out.data_ptr() < _end(x) else x


def _end(x: Tensor) -> int:
    """The address after the last element."""
    return x.data_ptr() + extent(x.shape, x.stride()) * x.element_size()
