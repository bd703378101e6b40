"""nnx's contrast normalisation, which came before nn.SpatialContrastiveNormalization."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import nn
from ...functional.planes import normalize_contrast
from ...nn.core.container import Sequential
from ...nn.core.module import Formula, Module
from ...nn.core.registry import register
from ._options import or_one_table
from .resampling import SpatialPadding


@register("nn.SpatialNormalization")
class SpatialNormalization(Module):
    """Subtracts the local mean over all planes, and divides by the local deviation or by `threshold` if larger.

    `kernel` is a matrix of weights, or two that are applied in turn. The default threshold is the mean deviation.

    Shape: `(nInputPlane, H, W)`, unchanged.
    """

    kernel: Tensor | list[Tensor]
    fixedThres: float | None = None

    @or_one_table
    def __init__(self, nInputPlane: int, kernel: Tensor | Sequence[Tensor], threshold: float | None = None) -> None:
        super().__init__()
        self.nfeatures = nInputPlane
        self.kernel = kernel / kernel.sum() if isinstance(kernel, Tensor) else [part / part.sum() for part in kernel]
        self.fixedThres = threshold

    def _kernels(self) -> list[Tensor]:
        return [self.kernel] if isinstance(self.kernel, Tensor) else self.kernel

    def formula(self) -> Formula:
        first, second = (self.kernel, None) if isinstance(self.kernel, Tensor) else self.kernel
        options: dict[str, Any] = {"planes": self.nfeatures, "threshold": self.fixedThres}
        return partial(normalize_contrast, kernel=first, second_kernel=second, **options)

    def _smoother(self) -> Module:
        """The layers with which Torch7 takes a local sum."""
        chain, planes = Sequential(), torch.arange(1.0, self.nfeatures + 1)
        for kernel in self._kernels():
            height, width = kernel.shape
            convolution = nn.SpatialConvolutionMap(torch.stack([planes, planes], 1), width, height).to(kernel.dtype)
            convolution.weight.copy_(kernel)
            convolution.bias = kernel.new_zeros(self.nfeatures)
            chain.add(SpatialPadding(width // 2, (width - 1) // 2, height // 2, (height - 1) // 2)).add(convolution)
            chain.add(nn.Sum(1)).add(nn.Replicate(self.nfeatures))
        return chain

    def _saved_fields(self) -> dict[str, Any]:
        parts = {
            "convo": self._smoother(),
            "convostd": self._smoother(),
            "squareMod": nn.Square(),
            "sqrtMod": nn.Sqrt(),
            "subtractMod": nn.CSubTable(),
            "thresMod": nn.Threshold(),
            **{name: nn.CDivTable() for name in ("meanDiviseMod", "stdDiviseMod", "diviseMod")},
        }
        like = self._kernels()[0]
        typed = {name: part.to(like.dtype) for name, part in parts.items()}
        return super()._saved_fields() | typed | {"coef": like.new_zeros(1, 1)}
