"""Padding of images and volumes."""

import torch.nn.functional as F
from torch import Tensor


def pad_borders(x: Tensor, padding: tuple[int, ...], mode: str) -> Tensor:
    """Grow `x` (batch, planes, *size) by (left, right, top, bottom, ...), or crop it where they are negative."""
    dims = len(padding) // 2
    if x.dim() not in (dims + 1, dims + 2):
        raise ValueError(f"the input must have {dims + 1} or {dims + 2} dimensions")
    y = F.pad(x, padding, mode)
    if min(padding) < 0 and y.numel() == 0:
        raise ValueError("the input is too small: cropping leaves nothing")
    return y
