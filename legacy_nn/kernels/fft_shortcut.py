"""Finds the calls of `fft_conv` that `F.conv2d` serves as they are.

Such a convolution can be over in less time than our checks and our autograd take on the host.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from .fft_choice import Shape
from .fft_passes import Direct, check_shapes, passes_for
from .precision import cudnn_rounds, is_precise


def is_plain(imgs: Any, filters: Any, bias: Any, padding: tuple[int, int], workspace: int) -> bool:
    """Whether the arguments are right, each direction would be `Direct`, and cuDNN's precision is the wanted one."""
    if not (isinstance(imgs, Tensor) and imgs.is_cuda and isinstance(filters, Tensor)):
        return False
    device, dtype = imgs.get_device(), imgs.dtype
    if not (dtype is filters.dtype is torch.float32 and filters.get_device() == device and is_precise(dtype)):
        return False
    is_trained = imgs.requires_grad or filters.requires_grad
    if not _is_direct(device, imgs.shape, filters.shape, padding, workspace, is_trained):
        return False
    if bias is not None:
        check_shapes(imgs, filters, bias, padding)
    return not cudnn_rounds() and not torch.is_autocast_enabled("cuda")


@lru_cache(maxsize=1024)
def _is_direct(
    device: int, imgs: Shape, filters: Shape, padding: tuple[int, int], workspace: int, is_trained: bool
) -> bool:
    one = torch.empty((), dtype=torch.float32, device=f"cuda:{device}")
    given = one.expand(imgs), one.expand(filters)
    check_shapes(*given, None, padding)
    routes = (passes_for(*given, padding, workspace, backward) for backward in {False, is_trained})
    return all(isinstance(route, Direct) for route in routes)
