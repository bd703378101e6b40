"""The command's own way from a picture to what a model expects, and from its answer back to a picture."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..image.decoding import PictureError, decode
from ..image.decoding import format_of as image_format
from ..image.formats import encode, with_depth
from ..image.normalisation import Normalisation
from ..nn.core.activity import describe

__all__ = ["Preprocessing", "image_format"]

_PLANES = (1, 3, 4)


def _shown(path: Path, channels: int) -> Tensor:
    """(channels, height, width), where black is 0 and white is 1. Without a fourth plane, the picture lies on white."""
    samples, white = decode(path, as_shown=True)

    def levelled(values: Tensor) -> Tensor:
        return values if samples.is_floating_point() else values.round()

    colours, alpha = samples.float(), torch.full(samples.shape[1:], white, dtype=torch.float32)
    if len(samples) in (2, 4):
        colours, alpha = colours[:-1], colours[-1]
        if channels != 4:
            colours = levelled(white + (colours - white) * (alpha / white))
    if channels == 1:
        return levelled(with_depth(colours, 1)).view(1, *alpha.shape) / white
    return torch.cat([with_depth(colours, 3), alpha[None]])[:channels] / white


@dataclass(frozen=True)
class Preprocessing:
    """How `run_file` and `run_folder` prepare a picture without a preset. It is first turned upright and laid on white.

    Attributes:
        size: `(N,)` fits and crops it to a square, and `(width, height)` stretches it, by Pillow's bicubic filter.
        scale: Or enlarge it by this factor.
        crop: Then keep a square of this side, from the middle.
        range: Then stretch it, so that these are black and white.
        bgr: Then put blue first.
        mean: Then subtract this: one value, or one for each plane.
        std: Then divide by this.
    """

    size: tuple[int, ...] | None = None
    scale: float | None = None
    crop: int | None = None
    range: tuple[float, float] = (0, 1)
    bgr: bool = False
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    @property
    def _normalisation(self) -> Normalisation:
        return Normalisation(self.range, self.bgr, self.mean, self.std)

    def read(self, path: Path, channels: int | None) -> Tensor:
        if channels not in (None, *_PLANES):
            raise ValueError(f"the model takes {channels} planes, which a picture does not have: give a .npy file")
        planes = torch.stack([self._resized(plane) for plane in _shown(path, channels or 3)])
        return self._normalisation.apply(self._cropped(planes, path))

    def _cropped(self, planes: Tensor, path: Path) -> Tensor:
        if self.crop is None:
            return planes
        top, left = ((side - self.crop + 1) // 2 for side in planes.shape[1:])
        if self.crop > min(planes.shape[1:]):
            raise PictureError(f"`crop` {self.crop} is larger than {path}, {planes.shape[2]}x{planes.shape[1]}")
        return planes[:, top : top + self.crop, left : left + self.crop]

    def _resized(self, plane: Tensor) -> Tensor:
        if self.size is None and self.scale is None:
            return plane
        picture = Image.fromarray(plane.contiguous().numpy())
        if self.size is not None and len(self.size) == 1:
            picture = ImageOps.fit(picture, (self.size[0], self.size[0]), Image.Resampling.BICUBIC)
        else:
            width, height = self.size or (max(1, round(side * (self.scale or 1))) for side in picture.size)
            picture = picture.resize((width, height), Image.Resampling.BICUBIC)
        # Only the overshoot is cut: a picture of floats may reach beyond 0..1.
        return torch.from_numpy(np.array(picture)).clamp(plane.min().clamp(max=0), plane.max().clamp(min=1))

    def write(self, file: IO[bytes], format: str, output: object) -> None:
        """Undo the normalisation, and write `output` as a picture."""
        planes = output.float().cpu() if isinstance(output, Tensor) else torch.empty(0)
        planes = planes[0] if planes.dim() == 4 and len(planes) == 1 else planes[None] if planes.dim() == 2 else planes
        if planes.dim() != 3 or len(planes) not in _PLANES:
            raise ValueError(f"the output, {describe(output)}, is not one picture of 1, 3 or 4 planes: write a .npy")
        if not planes.isfinite().all():
            raise ValueError("the output holds NaN or infinity, which a picture cannot show: write a .npy")
        encode(file, format, (self._normalisation.undo(planes) * 255).round().clamp(0, 255).byte())
