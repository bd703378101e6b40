"""Reading a picture at computed positions. Their number types are Torch7's, so that ties fall as they did."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .conventions import chosen, real, sides, split_destination, stored, takes_destination, through_float
from .scaling import catmull_rom

_LANCZOS_RADIUS = 3


def _at(src: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """The pixels at whole positions, or at the nearest edge."""
    height, width = sides(src)
    return real(src[..., y.long().clamp(0, height - 1), x.long().clamp(0, width - 1)])


def _inside(src: Tensor, y: Tensor, x: Tensor) -> Tensor:
    height, width = sides(src)
    return (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1)


def _at_or(src: Tensor, y: Tensor, x: Tensor, outside: float) -> Tensor:
    return _at(src, y, x).where(_inside(src, y, x), outside)


def _grid(height: int, width: int, like: Tensor) -> tuple[Tensor, Tensor]:
    y, x = (torch.arange(length, dtype=torch.float32, device=like.device) for length in (height, width))
    return y[:, None], x[None, :]


def _nearest(src: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return _at(src, (y.double() + 0.5).floor(), (x.double() + 0.5).floor())


def _bilinear(src: Tensor, y: Tensor, x: Tensor) -> Tensor:
    top, left = y.floor(), x.floor()
    down, across = y - top, x - left
    return (
        (1 - across) * (1 - down) * _at(src, top, left)
        + across * (1 - down) * _at(src, top, left + 1)
        + (1 - across) * down * _at(src, top + 1, left)
        + across * down * _at(src, top + 1, left + 1)
    )


def _bicubic(src: Tensor, y: Tensor, x: Tensor, pad_value: float) -> Tensor:
    def along_row(row: Tensor) -> Tensor:
        before, start, end, after = (_at_or(src, row, x.floor() + step, pad_value) for step in range(-1, 3))
        return catmull_rom(before, start, end, after, x.frac())

    before, start, end, after = (along_row(y.floor() + step) for step in range(-1, 3))
    return catmull_rom(before, start, end, after, y.frac())


def _lanczos(src: Tensor, y: Tensor, x: Tensor) -> Tensor:
    def taps(position: Tensor) -> list[tuple[Tensor, Tensor]]:
        places = [position.floor() + step for step in range(1 - _LANCZOS_RADIUS, _LANCZOS_RADIUS + 1)]
        return [(place, (position - place).sinc() * ((position - place) / _LANCZOS_RADIUS).sinc()) for place in places]

    rows = taps(y)
    total, weights = torch.zeros_like(_at(src, y, x)), torch.zeros_like(y)
    for column, across in taps(x):
        for row, down in rows:
            total += _at(src, row, column) * (across * down)
            weights += across * down
    return total / weights


@takes_destination(tensors=2)
def warp(
    src: Tensor,
    field: Tensor,
    mode: str = "bilinear",
    offset_mode: bool = True,
    clamp_mode: str = "clamp",
    pad_value: float = 0,
) -> Tensor:
    """Resample a picture along a flow field.

    Args:
        src: (planes, height, width) or (height, width).
        field: (2, new height, new width): the y and the x to read each pixel from, counting from 0.
        mode: "simple", "bilinear", "bicubic" or "lanczos".
        offset_mode: Whether the field is relative to each pixel's own position.
        clamp_mode: Outside `src`, "clamp" gives the nearest edge and "pad" gives `pad_value`.
        pad_value: Bicubic interpolation also sees it beyond the edges.

    Returns:
        (planes, new height, new width), or the same without planes.
    """
    modes: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
        "simple": _nearest,
        "bilinear": _bilinear,
        "bicubic": lambda src, y, x: _bicubic(src, y, x, pad_value),
        "lanczos": _lanczos,
    }
    sample, pads = chosen("the mode", mode, modes), chosen("the clamp mode", clamp_mode, {"clamp": False, "pad": True})
    if field.dim() != 3 or len(field) != 2:
        raise ValueError(f"a flow field is 2 x height x width, not {tuple(field.shape)}")
    y, x = field.to(src.device, torch.float32)
    if offset_mode:
        own_y, own_x = _grid(*sides(field), src)
        y, x = y + own_y, x + own_x
    height, width = sides(src)
    values = sample(src, y.clamp(0, height - 1), x.clamp(0, width - 1))
    return stored(values.where(_inside(src, y, x), pad_value) if pads else values, src.dtype)


@takes_destination(tensors=2)
def affinetransform(
    src: Tensor,
    matrix: Tensor,
    mode: str = "bilinear",
    translation: Tensor | Sequence[float] = (0, 0),
    clamp_mode: str = "clamp",
    pad_value: float = 0,
) -> Tensor:
    """Warp the picture `src` about its centre: the pixel at (y, x) is read from `matrix` @ (y, x) - `translation`.

    `mode`, `clamp_mode` and `pad_value` are as in `warp`.
    """
    height, width = sides(src)
    y, x = _grid(height, width, src)
    centred = torch.stack(torch.broadcast_tensors(y - (height - 1) / 2, x - (width - 1) / 2)).double()
    shift = torch.as_tensor(translation).to(centred).view(2, 1, 1)
    field = torch.tensordot(matrix.to(centred), centred, dims=1) - centred - shift
    return warp(src, field, mode, True, clamp_mode, pad_value)


@takes_destination()
def rotate(src: Tensor, theta: float, mode: str = "simple") -> Tensor:
    """The picture `src`, turned anticlockwise by `theta` radians in its own frame. `mode` is "simple" or "bilinear"."""
    smooth = chosen("the mode", mode, {"simple": False, "bilinear": True})
    height, width = sides(src)
    mid_y, mid_x = (height - 1) / 2, (width - 1) / 2
    theta = torch.tensor(theta, dtype=torch.float32).item()
    cos, sin = math.cos(theta), math.sin(theta)
    y, x = _grid(height, width, src)
    y, x = ((y - mid_y).double(), (x - mid_x).double()) if smooth else (y - mid_y, x - mid_x)
    y, x = cos * y + sin * x, cos * x - sin * y
    if not smooth:
        return through_float(_at_or(src, _rounded(y + mid_y), _rounded(x + mid_x), 0), src.dtype)
    y, x = y.to(real(src).dtype) + mid_y, x.to(real(src).dtype) + mid_x
    covered = (y > -0.5) & (y < height - 0.5) & (x > -0.5) & (x < width - 0.5)
    return through_float(_bilinear(src, y.double(), x.double()).where(covered, 0), src.dtype)


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from zero, as in C."""
    return x.sign() * (x.double().abs() + 0.5).floor()


def polar(*args: Any, interpolation: str = "simple", mode: str = "valid") -> Tensor:
    """Unroll a picture about its centre, as `polar([dst,] src, interpolation, mode)`: rows are angles, columns radii.

    Args:
        *args: `src` is a picture. `dst` keeps its size.
        interpolation: "simple" or "bilinear".
        mode: "valid" reaches the nearest edge, and "full" the corners.

    Returns:
        Without `dst`, a square picture as large as the longer side of `src`.
    """
    return _unrolled(lambda reach, column, columns: reach * column / columns, args, interpolation, mode)


def logpolar(*args: Any, interpolation: str = "simple", mode: str = "valid") -> Tensor:
    """`polar`, with its `args`, `interpolation` and `mode`, but with radii that grow exponentially from 1."""

    def radii(reach: Tensor, column: Tensor, columns: int) -> Tensor:
        return (column * (reach.double().log() / columns).float()).double().exp().float()

    return _unrolled(radii, args, interpolation, mode)


def _unrolled(
    radii: Callable[[Tensor, Tensor, int], Tensor], args: tuple[Any, ...], interpolation: str, mode: str
) -> Tensor:
    dst, src, words = split_destination(args)
    interpolation, mode = words + (interpolation, mode)[len(words) :]
    smooth = chosen("the interpolation", interpolation, {"simple": False, "bilinear": True})
    height, width = sides(src)
    reach = chosen("the mode", mode, {"valid": min(height, width) / 2, "full": math.hypot(height, width) / 2})
    rows, columns = (max(height, width),) * 2 if dst is None else sides(dst)
    row, column = _grid(rows, columns, src)
    angle = (2 * math.pi * row.double() / rows).float().double()
    radius = radii(column.new_tensor(reach), column, columns)
    y, x = radius * angle.cos() + height / 2, -radius * angle.sin() + width / 2
    if smooth:
        y, x = y.to(real(src).dtype).double(), x.to(real(src).dtype).double()
    values = _at_or(src, y.floor(), x.floor(), 0)
    if smooth:
        surrounded = _inside(src, y.floor(), x.floor()) & _inside(src, y.floor() + 1, x.floor() + 1)
        values = _bilinear(src, y, x).where(surrounded, values)
    result = through_float(values, src.dtype)
    return result if dst is None else dst.copy_(result)
