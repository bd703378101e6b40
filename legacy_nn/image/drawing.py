"""Boxes and captions."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

_RED = (255, 0, 0)
_CELL_WIDTH, _CELL_HEIGHT = 6, 11


def _canvas(src: Tensor, options: Mapping[str, Any]) -> Tensor:
    if src.dim() != 3 or len(src) != 3:
        raise ValueError(f"a picture to draw on is 3 x height x width, not {tuple(src.shape)}")
    return src if options.get("inplace") else src.clone()


def _ink(colour: Sequence[float], like: Tensor) -> Tensor:
    levels = torch.tensor([int(level) for level in colour], dtype=torch.float32).view(3, 1, 1)
    return (levels if like.dtype == torch.uint8 else levels / 255).to(like)


def drawRect(src: Tensor, x1: int, y1: int, x2: int, y2: int, opts: Mapping[str, Any] | None = None) -> Tensor:
    """Draw the outline of a rectangle.

    Args:
        src: (3, height, width).
        x1: Its first column, counting from 1.
        y1: Its first row.
        x2: Its last column.
        y2: Its last row.
        opts: `color` as three numbers in 0..255 (red), `lineWidth` (1) and `inplace` (False).
    """
    options = opts or {}
    canvas, thickness = _canvas(src, options), int(options.get("lineWidth", 1))

    def span(first: int, last: int) -> slice:
        before = thickness // 2 + 1
        return slice(max(int(first) - before, 0), max(int(last) - before + thickness, 0))

    for left, top, right, bottom in ((x1, y1, x2, y1), (x1, y2, x2, y2), (x1, y1, x1, y2), (x2, y1, x2, y2)):
        canvas[:, span(top, bottom), span(left, right)] = _ink(options.get("color", _RED), canvas)
    return canvas


@functools.lru_cache(maxsize=256)
def _glyph(character: str) -> Tensor:
    cell = Image.new("1", (_CELL_WIDTH, _CELL_HEIGHT))
    ImageDraw.Draw(cell).text((0, 0), character, fill=1, font=ImageFont.load_default_imagefont())
    return torch.from_numpy(np.asarray(cell).astype(np.uint8)).bool()


def drawText(src: Tensor, text: str, x: int = 1, y: int = 1, opts: Mapping[str, Any] | None = None) -> Tensor:
    """Write Latin-1 text. The font is Pillow's, whose cells are 6 x 11 pixels where Torch7's were 6 x 8.

    Args:
        src: (3, height, width).
        text: It may have several lines.
        x: Its left column, counting from 0.
        y: Its top row.
        opts: `color` (red) and `bg` (none) as three numbers in 0..255, a whole factor `size` (1), `wrap` (True) and
            `inplace` (False).
    """
    options = opts or {}
    canvas, size = _canvas(src, options), int(options.get("size", 1))
    left, top = int(x), int(y)
    for character in text.replace("\r", "").encode("latin-1", "replace").decode("latin-1"):
        if character == "\n":
            left, top = int(x), top + size * _CELL_HEIGHT
            continue
        if options.get("wrap", True) and left + size * _CELL_WIDTH >= canvas.shape[2]:
            left, top = 0, top + size * _CELL_HEIGHT
        glyph = _glyph(character).repeat_interleave(size, 0).repeat_interleave(size, 1)[max(-top, 0) :, max(-left, 0) :]
        cell = canvas[:, max(top, 0) :, max(left, 0) :][:, : glyph.shape[0], : glyph.shape[1]]
        glyph = glyph[: cell.shape[1], : cell.shape[2]].to(cell.device)
        background = _ink(options["bg"], cell) if "bg" in options else cell
        cell.copy_(torch.where(glyph, _ink(options.get("color", _RED), cell), background))
        left += size * _CELL_WIDTH
    return canvas
