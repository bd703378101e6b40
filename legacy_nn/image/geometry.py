"""Moving whole pixels."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .conventions import chosen, sides, split_destination, takes_destination, through_float
from .scaling import scale

# How much of the spare width and height lies before the crop.
_ANCHORS = {"c": (0.5, 0.5), "tl": (0, 0), "tr": (1, 0), "bl": (0, 1), "br": (1, 1)}


def crop(*args: Any) -> Tensor:
    """Copy a rectangle: `crop(src, x1, y1, x2, y2)`, `crop(src, format, width, height)` or `crop(dst, src, x1, y1)`.

    Args:
        *args: Coordinates count from 0, and `x2` and `y2` are left out of the rectangle. `format` is "c" for the
            centre, rounding towards the top left, or a corner: "tl", "tr", "bl" or "br". A `dst` before the first two
            forms keeps its size, and the rectangle is scaled to it.

    Returns:
        (planes, y2 - y1, x2 - x1), or the same without planes.
    """
    dst, src, box = split_destination(args)
    if len(box) == 3 and isinstance(box[0], str):
        across, down = chosen("the format", box[0], _ANCHORS)
        (full_height, full_width), (width, height) = sides(src), box[1:]
        x, y = (full_width - width) * across // 1, (full_height - height) * down // 1
    elif len(box) == 4:
        x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    elif len(box) == 2 and dst is not None:
        (x, y), (height, width) = box, sides(dst)
    else:
        raise TypeError("crop takes (src, x1, y1, x2, y2), (src, format, width, height) or (dst, src, x1, y1)")
    rectangle = _rectangle(src, int(x), int(y), int(width), int(height))
    return rectangle if dst is None else scale(dst, rectangle)


def _rectangle(src: Tensor, x: int, y: int, width: int, height: int) -> Tensor:
    full_height, full_width = sides(src)
    if not (0 <= x < x + width <= full_width and 0 <= y < y + height <= full_height):
        raise ValueError(f"a crop of {width}x{height} at {x},{y} goes outside the picture, {full_width}x{full_height}")
    return through_float(
        src[..., y : y + height, x : x + width].clone(memory_format=torch.contiguous_format), src.dtype
    )


@takes_destination()
def translate(src: Tensor, x: float, y: float) -> Tensor:
    """The picture `src`, moved `x` whole pixels to the right and `y` down. What is uncovered is 0."""

    def overlap(shift: int, length: int) -> slice:
        return slice(max(shift, 0), max(length + shift, 0))

    (height, width), x, y = sides(src), int(x), int(y)
    moved = src.new_zeros(src.shape)
    moved[..., overlap(y, height), overlap(x, width)] = src[..., overlap(-y, height), overlap(-x, width)]
    return moved


@takes_destination()
def flip(src: Tensor, flip_dim: int) -> Tensor:
    """The tensor `src`, reversed along dimension `flip_dim`, which counts from 1."""
    if not 1 <= flip_dim <= src.dim():
        raise ValueError(f"the dimension to flip must be from 1 to {src.dim()}, not {flip_dim}")
    return src.flip(int(flip_dim) - 1).contiguous()


@takes_destination()
def hflip(src: Tensor) -> Tensor:
    """The picture `src`, with left and right swapped."""
    sides(src)
    return flip(src, src.dim())


@takes_destination()
def vflip(src: Tensor) -> Tensor:
    """The picture `src`, upside down."""
    sides(src)
    return flip(src, src.dim() - 1)
