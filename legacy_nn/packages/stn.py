"""The spatial transformer of qassemoquab/stnbhwd. Images are (batch, height, width, planes), and points (y, x)."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from ..functional.regions import affine_grid, affine_matrix, sample_bilinear
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register

__all__ = ["AffineGridGeneratorBHWD", "AffineTransformMatrixGenerator", "BilinearSamplerBHWD"]


@register("nn.AffineTransformMatrixGenerator")
class AffineTransformMatrixGenerator(Module):
    """(batch, 2, 3) from the chosen ones of (angle, scale, two shifts), or from six entries if none is chosen.

    Shape: `([N,] 1 to 6) -> ([N,] 2, 3)`.
    """

    useRotation: bool | None = None
    useScale: bool | None = None
    useTranslation: bool | None = None

    def __init__(
        self, useRotation: bool | None = None, useScale: bool | None = None, useTranslation: bool | None = None
    ) -> None:
        super().__init__()
        self.fullMode = not (useRotation or useScale or useTranslation)
        self.useRotation, self.useScale, self.useTranslation = useRotation, useScale, useTranslation

    def formula(self) -> Formula:
        flags = (self.useRotation, self.useScale, self.useTranslation)
        rotation, scale, translation = (bool(flag) and not self.fullMode for flag in flags)
        return partial(affine_matrix, rotation=rotation, scale=scale, translation=translation)


@register("nn.AffineGridGeneratorBHWD")
class AffineGridGeneratorBHWD(Module):
    """Matrices (batch, 2, 3) to the places (batch, height, width, 2) to which they send a grid over -1..1.

    Shape: `([N,] 2, 3) -> ([N,] height, width, 2)`.
    """

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        if height < 2 or width < 2:
            raise ValueError(f"the grid must be at least 2x2, not {height}x{width}")
        self.height, self.width = height, width
        y, x = torch.meshgrid(torch.linspace(-1, 1, height), torch.linspace(-1, 1, width), indexing="ij")
        self.baseGrid = torch.stack([y, x, torch.ones_like(x)], -1)

    def formula(self) -> Formula:
        if self.baseGrid.shape != (self.height, self.width, 3):
            raise ValueError(f"baseGrid has shape {tuple(self.baseGrid.shape)}, not {self.height}x{self.width}x3")
        return partial(affine_grid, base=self.baseGrid)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"batchGrid": self.baseGrid[None].clone()}


@register("nn.BilinearSamplerBHWD")
class BilinearSamplerBHWD(Module):
    """Of `[images, grid]`, the images read at the grid's places. Outside -1..1 they are 0.

    Shape: `[([N,] H, W, C), ([N,] oH, oW, 2)] -> ([N,] oH, oW, C)`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = []

    def formula(self) -> Formula:
        return partial(sample_bilinear)
