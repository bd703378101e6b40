"""Layers that look at a part of an image: spatial transformers, glimpses, crops and regions of interest."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .upsampling import upsample


def affine_matrix(x: Tensor, rotation: bool, scale: bool, translation: bool) -> Tensor:
    """(batch, 2, 3) from the chosen ones of (angle, scale, two shifts), or from all six entries if none is chosen."""
    count = rotation + scale + 2 * translation or 6
    if x.dim() not in (1, 2) or x.shape[-1] != count:
        raise ValueError(f"the input must be {count} parameters, or a batch of them")
    if count == 6:
        return x.unflatten(-1, (2, 3))
    angle = x[..., 0] if rotation else torch.zeros_like(x[..., 0])
    linear = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], -1).unflatten(-1, (2, 2))
    if scale:
        linear = linear * x[..., int(rotation), None, None]
    shift = linear @ x[..., -2:, None] if translation else torch.zeros_like(linear[..., :1])
    return torch.cat([linear, shift], -1)


def affine_grid(matrices: Tensor, base: Tensor) -> Tensor:
    """The points `base` (height, width, 3), which are (y, x, 1), through each of `matrices` (batch, 2, 3)."""
    if matrices.dim() not in (2, 3) or matrices.shape[-2:] != (2, 3):
        raise ValueError("the input must be a 2x3 matrix, or a batch of them")
    return (base.flatten(0, 1) @ matrices.mT).unflatten(-2, base.shape[:2])


def sample_bilinear(pair: Sequence[Tensor]) -> Tensor:
    """Read images (batch, height, width, planes) at a grid (batch, rows, columns, 2) of (y, x) in -1..1."""
    images, grid = pair
    if images.dim() == 3:
        return sample_bilinear([images[None], grid[None]])[0]
    if images.dim() != 4:
        raise ValueError("the images must be batch x height x width x planes")
    sampled = F.grid_sample(images.permute(0, 3, 1, 2), grid.flip(-1), align_corners=True)
    return sampled.permute(0, 2, 3, 1).contiguous()


def take_lines(x: Tensor, lines: Tensor, dim: int) -> Tensor:
    """Each image's own rows (`dim` 2) or columns (`dim` 3) of `x`, which `lines` (batch, count) lists."""
    index = lines[:, None, :, None] if dim == 2 else lines[:, None, None, :]
    return x.gather(dim, index.expand([lines.shape[1] if d == dim else x.shape[d] for d in range(4)]))


def glimpse(
    pair: Sequence[Tensor], size: tuple[int, ...], depth: int, scale: float, averages: bool | None = None
) -> Tensor:
    """`depth` patches around each (y, x) in -1..1, each `scale` times wider than the last, shrunk to `size`.

    They shrink by `averages`, which is the default if `scale` is 2, or else bilinearly.
    """
    averages = scale == 2 if averages is None else averages
    images, locations = pair[0], pair[1]
    if images.dim() == 3:
        return glimpse([images[None], locations.reshape(1, -1)], size, depth, scale, averages)[0]
    if images.dim() != 4 or locations.shape != (images.shape[0], 2):
        raise ValueError("the input must be a batch of images, and a (y, x) for each")
    fractions = ((locations.detach().double() + 1) / 2).clamp(0, 1)
    patches, extent = [], size
    for level in range(depth):
        top, left = (extent[0] - 1) // 2, (extent[1] - 1) // 2
        patch = F.pad(images, (left, left, top, top))
        for axis, length in enumerate(extent):
            first = (fractions[:, axis, None] * (patch.shape[axis + 2] - length)).long()
            patch = take_lines(patch, first + torch.arange(length, device=images.device), axis + 2)
        if level > 0:
            patch = F.avg_pool2d(patch, extent[0] // size[0]) if averages else upsample(patch, None, size, "linear")
        patches.append(patch)
        extent = (int(extent[0] * scale), int(extent[1] * scale))
    return torch.cat(patches, 1)


def uniform_crop(x: Tensor, size: tuple[int, ...], scales: tuple[float, ...], training: bool) -> Tensor:
    """A patch of `size` from each image: near the centre, or in training anywhere and zoomed within `scales`."""
    if x.dim() == 3:
        return uniform_crop(x[None], size, scales, training)[0]
    widest = max(scales) if training else 1
    if x.dim() != 4 or x.shape[2] < widest * size[0] or x.shape[3] < widest * size[1]:
        raise ValueError("the input must be an image or a batch of images, at least as large as the crop")
    if not training:
        # Rounding towards zero, as Torch7 does where there is no room to spare.
        top, left = (abs(x.shape[axis + 2] - size[axis] - 1) // 2 for axis in (0, 1))
        return x.narrow(2, top, size[0]).narrow(3, left, size[1]).clone()
    zoom = scales[0] + (scales[1] - scales[0]) * torch.rand(x.shape[0], 1, device=x.device)
    for dim, length in enumerate(size, 2):
        extent = (zoom * length).ceil()
        first = (torch.rand_like(extent) * (x.shape[dim] - extent)).floor()
        position = first + torch.arange(length, device=x.device) * (extent - 1) / max(length - 1, 1)
        before, after = take_lines(x, position.long(), dim), take_lines(x, position.ceil().long(), dim)
        fraction = position.frac().to(x.dtype)
        x = torch.lerp(before, after, fraction[:, None, :, None] if dim == 2 else fraction[:, None, None, :])
    return x


def round_half_away(x: Tensor) -> Tensor:
    """C's `round`. PyTorch's rounds halves to even."""
    return x.trunc() + (2 * x.frac()).trunc()


def roi_bins(first: Tensor, last: Tensor, count: int, limit: int, rounded: bool) -> tuple[Tensor, Tensor]:
    """Where each region's `count` bins start and end along one axis, as (regions, count)."""
    first, last = round_half_away(first)[:, None], round_half_away(last)[:, None]
    extent = (last - first + (0 if rounded else 1)).clamp(min=1)
    # A tensor divisor, because PyTorch's GPU kernel would multiply by a number's reciprocal and move some edges.
    edges = torch.arange(count + 1, device=first.device) * (extent / torch.full_like(extent, count))
    starts, ends = (round_half_away(edges),) * 2 if rounded else (edges.floor(), edges.ceil())
    return (first + starts[:, :-1]).clamp(0, limit).long(), (first + ends[:, 1:]).clamp(0, limit).long()


def roi_max_pool(pair: Sequence[Tensor], size: tuple[int, ...], spatial_scale: float, rounded: bool) -> Tensor:
    """Max-pool regions (count, 5) of images to (count, planes, *size). Empty bins give 0.

    A region is (image, left, top, right, bottom), all counted from 1. The work depends on these values,
    so the function cannot be exported.
    """
    images, regions = pair[0], pair[1].detach().float()
    if images.dim() != 4 or regions.dim() != 2 or regions.shape[1] != 5:
        raise ValueError("the input must be a batch of images, and rows of (image, left, top, right, bottom)")
    if not ((regions[:, 0] >= 1) & (regions[:, 0] <= len(images))).all():
        raise ValueError(f"a region's image is outside 1..{len(images)}: images count from 1")
    height, width = images.shape[2:]
    corners = (regions[:, 1:] - 1) * spatial_scale
    top, bottom = roi_bins(corners[:, 1], corners[:, 3], size[0], height, rounded)
    left, right = roi_bins(corners[:, 0], corners[:, 2], size[1], width, rounded)
    image_start = (regions[:, 0].long()[:, None, None] - 1) * height * width
    pixels = images.permute(0, 2, 3, 1).flatten(0, 2)

    def place(down: int, across: int) -> Tensor:
        row = torch.minimum(top + down, bottom - 1).clamp(min=0)
        column = torch.minimum(left + across, right - 1).clamp(min=0)
        return image_start + row[:, :, None] * width + column[:, None, :]

    # Finding the maxima apart from autograd keeps one tensor for backward, not one for each offset.
    best, winners = pixels.detach()[place(0, 0)], place(0, 0)[..., None].expand(-1, -1, -1, pixels.shape[1])
    for down in range(int((bottom - top).max())):
        for across in range(int((right - left).max())):
            places = place(down, across)
            candidates = pixels.detach()[places]
            winners = torch.where(candidates > best, places[..., None], winners)
            best = torch.maximum(best, candidates)
    pooled = pixels.gather(0, winners.flatten(0, 2)).view(winners.shape).permute(0, 3, 1, 2)
    filled = (bottom > top)[:, None, :, None] & (right > left)[:, None, None, :]
    return torch.where(filled, pooled, 0).contiguous()
