"""From a picture's values to a model's, and back."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Normalisation:
    """In order: stretch 0..1 to `range`, swap to BGR, subtract `mean`, divide by `std`."""

    range: tuple[float, float] = (0, 1)
    bgr: bool = False
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)

    def apply(self, planes: Tensor) -> Tensor:
        low, high = self.range
        planes = self._swapped(low + planes * (high - low))
        return (planes - self._per_plane("mean", planes)) / self._per_plane("std", planes)

    def undo(self, planes: Tensor) -> Tensor:
        low, high = self.range
        planes = planes * self._per_plane("std", planes) + self._per_plane("mean", planes)
        return (self._swapped(planes) - low) / (high - low)

    def _per_plane(self, name: str, planes: Tensor) -> Tensor:
        values = getattr(self, name)
        if len(values) not in (1, len(planes)):
            raise ValueError(f"`{name}` has {len(values)} values, but the picture has {len(planes)} planes")
        return planes.new_tensor(values).view(-1, 1, 1)

    def _swapped(self, planes: Tensor) -> Tensor:
        return torch.cat([planes[:3].flip(0), planes[3:]]) if self.bgr else planes
