"""Making tensors fit to look at."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .colour import hsl2rgb
from .conventions import fill, stored, takes_destination


def minmax(
    tensor: Tensor,
    min: float | None = None,
    max: float | None = None,
    symm: bool = False,
    inplace: bool = False,
    saturate: bool = False,
    tensorOut: Tensor | None = None,
) -> Tensor:
    """Stretch values so that `min` becomes 0 and `max` becomes 1.

    Args:
        tensor: Of any shape.
        min: By default, the lowest value.
        max: By default, the highest value.
        symm: Make those defaults equally far from 0.
        inplace: Change `tensor` itself.
        saturate: Clamp the result to 0..1.
        tensorOut: A tensor to fill.
    """
    if tensorOut is not None:
        result = fill(tensorOut, tensor)
    else:
        result = tensor if inplace else tensor.to(torch.get_default_dtype(), copy=True)
    low, high = (float(value) for value in result.aminmax())
    if symm:
        # Given a lower bound alone, Lua leaves a symmetric range unstretched.
        high = float(result.abs().max()) if min is None else min
        low = -high
    low, high = low if min is None else min, high if max is None else max
    result.sub_(low).div_(high - low or 1)
    return result.clamp_(0, 1) if saturate else result


def toDisplayTensor(
    input: Tensor | Sequence[Tensor],
    padding: int = 0,
    nrow: int = 6,
    scaleeach: bool = False,
    min: float | None = None,
    max: float | None = None,
    symmetric: bool = False,
    saturate: bool = True,
) -> Tensor:
    """Lay pictures out in a grid, and stretch it to 0..1.

    Args:
        input: A list of pictures of one size, (count, 1 or 3, height, width), (count, height, width) or one picture.
        padding: Pixels between neighbours, in the brightest value.
        nrow: Pictures in a row.
        scaleeach: Stretch each picture on its own.
        min: As in `minmax`.
        max: As in `minmax`.
        symmetric: As in `minmax`.
        saturate: As in `minmax`.

    Returns:
        (planes, height, width), or (height, width) if `input` has no planes.
    """
    if not isinstance(input, Tensor):
        input = torch.stack([picture[None] if picture.dim() == 2 else picture for picture in input])
    pictures = input.to(torch.get_default_dtype(), copy=True)

    def stretched(values: Tensor) -> Tensor:
        return minmax(values, min, max, symmetric, inplace=True, saturate=saturate)

    if pictures.dim() == 2 or (pictures.dim() == 3 and len(pictures) in (1, 3)):
        return stretched(pictures)
    if pictures.dim() != 3 and not (pictures.dim() == 4 and pictures.shape[1] in (1, 3)):
        raise ValueError(f"pictures to display are HxW, KxHxW, Kx1xHxW or Kx3xHxW, not {tuple(pictures.shape)}")
    if scaleeach:
        return _grid(torch.stack([stretched(picture) for picture in pictures]), int(padding), int(nrow))
    return stretched(_grid(pictures, int(padding), int(nrow)))


def _grid(pictures: Tensor, padding: int, columns: int) -> Tensor:
    columns, brightest = min(columns, len(pictures)), float(pictures.max())
    border = (padding // 2, padding - padding // 2)
    cells = list(F.pad(pictures, border * 2, value=brightest))
    cells += [torch.full_like(cells[0], brightest)] * (-len(cells) % columns)
    return torch.cat([torch.cat(cells[start : start + columns], -1) for start in range(0, len(cells), columns)], -2)


def colormap(nbColor: int) -> Tensor:
    """`nbColor` colours that are easy to tell apart, as RGB rows (nbColor, 3)."""
    steps = torch.arange(int(nbColor), dtype=torch.float64)
    saturation = F.pad(torch.full_like(steps[1:], 1 / 9).cumsum(0), (1, 0)) % 0.7 + 0.3
    hsl = torch.stack([steps * 39 % 360 / 360, saturation, torch.full_like(steps, 0.5)])
    return hsl2rgb(hsl[:, None])[:, 0].t().contiguous().to(torch.get_default_dtype())


def _jet(count: float) -> Tensor:
    position = 4 * torch.arange(1, math.floor(count) + 1, dtype=torch.float64)[:, None] / count
    return (1.5 - (position - torch.tensor([3, 2, 1])).abs()).clamp(0, 1)


def jetColormap(nbColor: int) -> Tensor:
    """`nbColor` colours from blue through green to red, as RGB rows (nbColor, 3)."""
    return _jet(nbColor).to(torch.get_default_dtype())


@takes_destination()
def y2jet(src: Tensor) -> Tensor:
    """A heat map (3, height, width) of `src` (height, width), whose levels run from 1 to its highest value."""
    levels = torch.atleast_2d(src[0] if src.dim() == 3 and len(src) == 1 else src)
    rows = (levels.double() - 1).long()
    if levels.dim() != 2 or rows.min() < 0 or levels.max() < 1:
        raise ValueError("y2jet takes one plane of levels that count from 1")
    colours = stored(_jet(float(levels.max())) * (255 if src.dtype == torch.uint8 else 1), src.dtype)
    return colours.to(src.device).t()[:, rows]
