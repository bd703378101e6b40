"""Turns pictures into what a model expects, and its answers back into pictures."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..nn.core.activity import describe

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def image_format(path: Path) -> str | None:
    """Pillow's name for the format that the suffix stands for."""
    return Image.registered_extensions().get(path.suffix.lower())


def _planes(picture: Image.Image, channels: int) -> Tensor:
    """(channels, height, width) in 0..1. What is transparent lies on white."""
    if picture.mode.startswith("I") or picture.mode == "F":
        # Pillow's own conversion would clip these deep greys at 255.
        grey = torch.from_numpy(np.asarray(picture).astype(np.float32)) / (1 if picture.mode == "F" else 65535)
        return torch.stack([grey] * min(channels, 3) + [torch.ones_like(grey)] * (channels == 4))
    if picture.has_transparency_data and channels != 4:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    pixels = np.atleast_3d(np.array(picture.convert(_MODES[channels])))
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255


@dataclass(frozen=True)
class Preprocessing:
    """In order: resize, crop, stretch 0..1 to `range`, swap to BGR, subtract `mean`, divide by `std`."""

    size: tuple[int, ...] | None = None
    scale: float | None = None
    crop: int | None = None
    range: tuple[float, float] = (0, 1)
    bgr: bool = False
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    def read(self, path: Path, channels: int | None) -> Tensor:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
        if channels not in (None, *_MODES):
            raise ValueError(f"the model takes {channels} planes, which a picture does not have: give a .npy file")
        planes = _planes(picture, channels or 3)
        return self._normalised(self._cropped(torch.stack([self._resized(plane) for plane in planes])))

    def _cropped(self, planes: Tensor) -> Tensor:
        if self.crop is None:
            return planes
        top, left = ((side - self.crop + 1) // 2 for side in planes.shape[1:])
        if self.crop > min(planes.shape[1:]):
            raise ValueError(f"`crop` {self.crop} is larger than the picture, {planes.shape[2]}x{planes.shape[1]}")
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
        return torch.from_numpy(np.array(picture)).clamp(0, 1)

    def _per_channel(self, name: str, channels: int) -> Tensor:
        values = getattr(self, name)
        if len(values) not in (1, channels):
            raise ValueError(f"`{name}` has {len(values)} values, but the picture has {channels} planes")
        return torch.tensor(values).view(-1, 1, 1)

    def _swapped(self, planes: Tensor) -> Tensor:
        return torch.cat([planes[:3].flip(0), planes[3:]]) if self.bgr else planes

    def _normalised(self, planes: Tensor) -> Tensor:
        low, high = self.range
        planes = self._swapped(low + planes * (high - low))
        return (planes - self._per_channel("mean", len(planes))) / self._per_channel("std", len(planes))

    def write(self, file: IO[bytes], format: str, output: object) -> None:
        """Undo the normalisation, and write `output` as a picture."""
        planes = output.float().cpu() if isinstance(output, Tensor) else torch.empty(0)
        planes = planes[0] if planes.dim() == 4 and len(planes) == 1 else planes[None] if planes.dim() == 2 else planes
        if planes.dim() != 3 or len(planes) not in _MODES:
            raise ValueError(f"the output, {describe(output)}, is not one picture of 1, 3 or 4 planes: write a .npy")
        if not planes.isfinite().all():
            raise ValueError("the output holds NaN or infinity, which a picture cannot show: write a .npy")
        low, high = self.range
        planes = planes * self._per_channel("std", len(planes)) + self._per_channel("mean", len(planes))
        pixels = ((self._swapped(planes) - low) / (high - low) * 255).round().clamp(0, 255).byte()
        Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(file, format)
