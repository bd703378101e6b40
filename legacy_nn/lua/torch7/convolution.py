"""`conv2`, `xcorr2`, `conv3` and `xcorr3`."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .results import spell, storing
from .signatures import define


def _convolve(x: Tensor, kernel: Tensor, extent: str, *, rank: int, flip: bool) -> Tensor:
    """One plane with one kernel, each plane with its own, or all planes with an (out, in) bank of kernels."""
    leading = (x.dim() - rank, kernel.dim() - rank)
    if leading not in ((0, 0), (1, 1), (1, 2)):
        raise ValueError(f"invalid arguments: a {rank}D convolution of {spell(x)} with {spell(kernel)}")
    if leading == (1, 1):
        planes = zip(x, kernel, strict=True)
        return torch.stack([_convolve(plane, own, extent, rank=rank, flip=flip) for plane, own in planes])
    if flip:
        kernel = kernel.flip(list(range(-rank, 0)))
    padding = [size - 1 for size in kernel.shape[-rank:]] if extent == "F" else 0
    wide = x.dtype if x.is_floating_point() else torch.int64
    convolve = partial(F.conv2d if rank == 2 else F.conv3d, padding=padding)
    y = (
        convolve(x.to(wide), kernel.to(wide))
        if leading[0]
        else convolve(x[None].to(wide), kernel[None, None].to(wide))[0]
    )
    return y.to(x.dtype)


for _rank in (2, 3):
    for _name, _flip in {"conv": True, "xcorr": False}.items():
        define(f"{_name}{_rank}", "out? tensor tensor V|F=V")(storing(partial(_convolve, rank=_rank, flip=_flip)))
