"""Normalisation by the neighbouring values of an image."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ..functional.local_normalization import cross_map_lrn
from .arguments import default
from .module import Formula, Module
from .registry import register


@register("nn.SpatialCrossMapLRN")
class SpatialCrossMapLRN(Module):
    """`x / (k + alpha * mean(x^2))^beta`, with the mean over `size` neighbouring planes of an image."""

    _state_fields: ClassVar[tuple[str, ...]] = ("scale", "paddedRatio", "accumRatio")

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    k: float = 1

    def __init__(self, size: int, alpha: float | None = 1e-4, beta: float | None = 0.75, k: float | None = 1) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = int(size), default(alpha, 1e-4), default(beta, 0.75), default(k, 1)

    def formula(self) -> Formula:
        return partial(cross_map_lrn, size=self.size, alpha=self.alpha, beta=self.beta, k=self.k)
