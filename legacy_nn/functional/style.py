"""Layers of style transfer and texture synthesis."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .gradients import add_gradient
from .surrogate import is_differentiated, with_gradient_of


def instance_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, planes: int, eps: float) -> Tensor:
    """Normalise each plane of each image in `x` (batch, planes, height, width) by its own statistics."""
    if x.dim() not in (3, 4) or x.shape[-3] != planes:
        raise ValueError(f"the input must be an image of {planes} planes, or a batch of them")
    if x.dim() == 3:
        return instance_norm(x[None], weight, bias, planes, eps)[0]
    # F.instance_norm would refuse planes of one pixel.
    return torch.instance_norm(x, weight, bias, None, None, True, 0.0, eps, True)


def adaptive_instance_norm(pair: Sequence[Tensor], planes: int, eps: float) -> Tensor:
    """Give each plane of the content the mean and deviation of the style's. The output is always a batch."""
    content, style = (image[None] if image.dim() == 3 else image for image in pair)
    if style.dim() != 4 or style.shape[:2] != content.shape[:2]:
        raise ValueError("the content and the style must agree in batch size and planes")
    deviation = style.std((2, 3), correction=0, keepdim=True)
    return instance_norm(content, None, None, planes, eps) * deviation + style.mean((2, 3), keepdim=True)


def gram_matrix(x: Tensor, normalize: bool) -> Tensor:
    """The dot products between the planes of `x` (batch, planes, height, width). The batch is optional."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    planes = x.flatten(-2)
    if normalize:
        # Scaling first keeps the sums within half precision.
        planes = planes * (planes.shape[-2] * planes.shape[-1]) ** -0.5
    return planes @ planes.mT


def shave(x: Tensor, size: int) -> Tensor:
    """Cut `size` pixels from every side of `x` (batch, planes, height, width)."""
    if x.dim() != 4 or x.shape[2] <= 2 * size or x.shape[3] <= 2 * size:
        raise ValueError(f"the input must be a batch of images of more than {2 * size} pixels a side")
    return x[:, :, size : x.shape[2] - size, size : x.shape[3] - size].clone()


def total_variation_penalty(x: Tensor, strength: float) -> Tensor:
    """The identity. Backward adds the gradient of `strength / 2` times the squared steps to the right and down."""
    if not is_differentiated(x):
        return x
    image = x.detach()
    right = image[..., :-1, :-1] - image[..., :-1, 1:]
    down = image[..., :-1, :-1] - image[..., 1:, :-1]
    slope = F.pad(right + down, (0, 1, 0, 1)) - F.pad(right, (1, 0, 0, 1)) - F.pad(down, (0, 1, 1, 0))
    return add_gradient(x, strength * slope)


def wrap_borders(x: Tensor, padding: tuple[int, ...]) -> Tensor:
    """Pad `x` (batch, planes, height, width) circularly by (left, right, top, bottom). Corners give no gradient."""
    if x.dim() != 4 or min(padding) < 0:
        raise ValueError("the input must be a batch of images, and the padding must not be negative")
    y = F.pad(x, padding, "circular")
    if not is_differentiated(x):
        return y
    inner_columns = F.pad(x.new_ones(x.shape[3]), padding[:2])
    inner_rows = F.pad(x.new_ones(x.shape[2]), padding[2:])
    return torch.where(inner_rows[:, None] + inner_columns > 0, y, y.detach())


def normal_planes(x: Tensor, planes: int, scale: float) -> Tensor:
    """Normal noise in the shape of `x` (batch, any, ...), but with `planes` planes."""
    return scale * torch.randn(x.shape[0], planes, *x.shape[2:], dtype=x.dtype, device=x.device)


def fill_last_planes(x: Tensor, planes: int, scale: float) -> Tensor:
    """`x` (batch, any, ...) with uniform noise in its last `planes` planes. The gradient passes unchanged."""
    kept, replaced = x.split([x.shape[1] - planes, planes], 1)
    return with_gradient_of(torch.cat([kept, scale * torch.rand_like(replaced)], 1), x)


def fill_first_planes(x: Tensor, planes: int, inplace: bool) -> Tensor:
    """`x` (batch, any, ...) with uniform noise in its first `planes` planes. The gradient passes unchanged."""
    replaced, kept = x.split([planes, x.shape[1] - planes], 1)
    y = with_gradient_of(torch.cat([torch.rand_like(replaced), kept], 1), x)
    return x.copy_(y) if inplace else y
