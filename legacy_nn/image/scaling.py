"""Torch7's three ways to resize.

Positions are float32 and sums keep Torch7's order, since a last bit decides which way a byte rounds.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .conventions import chosen, real, sides, stored, through_float


def scale(*args: Any, mode: str = "bilinear") -> Tensor:
    """Resize a picture: `scale(src, width, height, mode)`, `scale(src, size, mode)` or `scale(dst, src, mode)`.

    Args:
        *args: `src` is (planes, height, width) or (height, width). `size` is the longer side, "^N" for the shorter
            side, "WxH", or a factor as "*2" or "*2/3". Fractions of a pixel are dropped. `dst` keeps its size.
        mode: "bilinear" interpolates between the corner pixels to enlarge, and averages areas to shrink. "bicubic"
            is Catmull-Rom between the corner pixels, with no smoothing. "simple" copies pixels.

    Returns:
        The picture, in the type of `src`.
    """
    if len(args) > 2 and isinstance(args[-1], str):
        args, mode = args[:-1], args[-1]
    if len(args) == 2 and isinstance(args[1], Tensor):
        dst, src = args
        if dst.shape[:-2] != src.shape[:-2]:
            raise ValueError(f"src, {tuple(src.shape)}, and dst, {tuple(dst.shape)}, differ in their planes")
        return dst.copy_(_scaled(src, *sides(dst), mode))
    if len(args) not in (2, 3):
        raise TypeError("scale takes (src, width, height), (src, size) or (dst, src), and then perhaps a mode")
    src, *size = args
    width, height = size if len(size) == 2 else _size_for(src, size[0])
    return _scaled(src, max(int(height), 1), max(int(width), 1), mode)


def _size_for(src: Tensor, size: str | float) -> tuple[float, float]:
    height, width = sides(src)
    if match := re.fullmatch(r"(\d+)x(\d+)", str(size)):
        return int(match[1]), int(match[2])
    match = re.fullmatch(r"([\^*]?)(\d*\.?\d+(?:e[-+]?\d+)?)(?:/([1-9]\d*))?", str(size))
    if match is None or (match[3] and match[1] != "*"):
        raise ValueError(f'a size is a number, "WxH", "^N", "*F" or "*N/D", not {size!r}')
    new = float(match[2])
    old = {"": max(height, width), "^": min(height, width), "*": int(match[3] or 1)}[match[1]]
    return width * new / old, height * new / old


def _scaled(src: Tensor, height: int, width: int, mode: str) -> Tensor:
    sides(src)
    resample = chosen("the mode", mode, _MODES)
    # Rows are resized first, and stored before the columns are.
    for length in (width, height):
        lines = src.transpose(-1, -2).clone(memory_format=torch.contiguous_format)
        src = lines if lines.shape[-2] == length and mode != "simple" else resample(lines, length)
    return src


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return real(x.index_select(-2, index.clamp(0, x.shape[-2] - 1)))


def _positions(x: Tensor, count: int, step: float) -> tuple[Tensor, Tensor]:
    """The whole parts (count,) and the fractions (count, 1) of the first multiples of `step`."""
    positions = torch.arange(count, dtype=torch.float32, device=x.device) * step
    return positions.long(), positions.frac()[:, None]


def _simple(x: Tensor, length: int) -> Tensor:
    return through_float(_rows(x, _positions(x, length, x.shape[-2] / length)[0]), x.dtype)


def _between_corners(x: Tensor, length: int, interpolate: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Tensor:
    last = x[..., -1:, :]
    if x.shape[-2] == 1 or length == 1:
        return last.repeat_interleave(length, -2)
    row, fraction = _positions(x, length - 1, (x.shape[-2] - 1) / (length - 1))
    return torch.cat([stored(interpolate(x, row, fraction), x.dtype), last], -2)


def _linear(x: Tensor, row: Tensor, fraction: Tensor) -> Tensor:
    return (1 - fraction) * _rows(x, row) + fraction * _rows(x, row + 1)


def catmull_rom(before: Tensor, start: Tensor, end: Tensor, after: Tensor, fraction: Tensor) -> Tensor:
    """The cubic through four values, at `fraction` of the way from `start` to `end`."""
    square = 2 * before - 5 * start + 4 * end - after
    cube = 3 * (start - end) + after - before
    slope = end - before + fraction * (square + fraction * cube)
    return (start + 0.5 * fraction.double() * slope).to(start.dtype)


def _cubic(x: Tensor, row: Tensor, fraction: Tensor) -> Tensor:
    start, end = _rows(x, row), _rows(x, row + 1)
    before = _rows(x, row - 1).where(row[:, None] > 0, 2 * start - end)
    after = _rows(x, row + 2).where(row[:, None] + 2 < x.shape[-2], 2 * end - start)
    return catmull_rom(before, start, end, after, fraction)


def _area_means(x: Tensor, length: int) -> Tensor:
    edges, fractions = _positions(x, length + 1, x.shape[-2] / length)
    first, last = edges[:-1], edges[1:]
    area = 1 - fractions[:-1]
    total = (area * _rows(x, first)).float()
    for offset in range(1, int((last - first).max())):
        inside = (first + offset < last)[:, None]
        total = total.where(~inside, (total + _rows(x, first + offset)).float())
        area = area + inside
    rest = fractions[1:] * (last < x.shape[-2])[:, None]
    return stored((total + rest * _rows(x, last)).float() / (area + rest), x.dtype)


def _bilinear(x: Tensor, length: int) -> Tensor:
    return _area_means(x, length) if length < x.shape[-2] else _between_corners(x, length, _linear)


def _bicubic(x: Tensor, length: int) -> Tensor:
    return _between_corners(x, length, _cubic)


_MODES = {"bilinear": _bilinear, "bicubic": _bicubic, "simple": _simple}
