"""Enlarging images and volumes."""

import torch
import torch.nn.functional as F
from torch import Tensor


def upsample_image(x: Tensor, scale_factor: int | None, size: tuple[int, ...] | None, mode: str) -> Tensor:
    """`upsample` for (batch, planes, height, width), where the batch is optional."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    return upsample(x, scale_factor, size, mode) if x.dim() == 4 else upsample(x[None], scale_factor, size, mode)[0]


def upsample(x: Tensor, scale_factor: int | None, size: tuple[int, ...] | None, mode: str) -> Tensor:
    """Resize a batch of images or volumes by a whole factor or to `size`. `mode` is "nearest" or "linear"."""
    if x.dim() not in (4, 5):
        raise ValueError("the input must have 4 or 5 dimensions")
    if mode == "nearest":
        # From a factor of 41, rounding in "nearest" picks the wrong pixel at the edges of blocks.
        return F.interpolate(
            x, scale_factor=scale_factor, mode="nearest" if (scale_factor or 1) < 41 else "nearest-exact"
        )
    size = tuple(length * (scale_factor or 1) for length in x.shape[2:]) if size is None else size[2 - x.dim() :]
    if len(size) != x.dim() - 2:
        raise ValueError("a volume needs an output depth")
    if x.dtype != torch.float64:
        return F.interpolate(x, size, mode="bilinear" if x.dim() == 4 else "trilinear", align_corners=True)
    for dim in reversed(range(2, x.dim())):
        x = stretch(x, size[dim - 2], dim)
    return x


def stretch(x: Tensor, length: int, dim: int) -> Tensor:
    """Interpolate along `dim`, corners aligned. Torch7's coordinates are float32 even for doubles."""
    last = x.shape[dim] - 1
    position = torch.arange(length, dtype=torch.float32, device=x.device) * (last / max(length - 1, 1))
    before = position.long()
    fraction = (position - before).to(x.dtype).view(-1, *[1] * (x.dim() - dim - 1))
    return torch.lerp(x.index_select(dim, before), x.index_select(dim, (before + 1).clamp(max=last)), fraction)


def pixel_shuffle(x: Tensor, factor: int) -> Tensor:
    """(batch, planes * factor^2, height, width) to (batch, planes, height * factor, width * factor)."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    return F.pixel_shuffle(x, factor) if x.dim() == 4 else F.pixel_shuffle(x[None], factor)[0]
