"""Normalisation by the neighbouring values of an image."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.local_normalization import (
    contrastive_normalization,
    cross_map_lrn,
    divisive_normalization,
    subtractive_normalization,
)
from .. import tables
from ..core.arguments import default
from ..core.container import Sequential
from ..core.module import Formula, Module
from ..core.registry import register
from ..layers.activation import Threshold
from ..layers.elementary import Sqrt, Square
from ..layers.shape import Replicate
from ..layers.table_arithmetic import CDivTable, CSubTable
from .borders import SpatialZeroPadding
from .convolution import SpatialConvolution
from .filter import Filter
from .sparse_convolution import SpatialConvolutionMap
from .window import Spatial

__all__ = [
    "SpatialContrastiveNormalization",
    "SpatialCrossMapLRN",
    "SpatialDivisiveNormalization",
    "SpatialSubtractiveNormalization",
]


@register("nn.SpatialCrossMapLRN")
class SpatialCrossMapLRN(Module):
    """`x / (k + alpha * mean(x^2))^beta`, with the mean over `size` neighbouring planes of an image.

    Shape: `([N,] C, H, W)`, unchanged.
    """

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


class NeighbourhoodNormalization(Module):
    """Normalises each pixel of (batch, nInputPlane, height, width) by its neighbours in all planes.

    `kernel` weighs the neighbours: a matrix, or a vector for both directions, of odd size. By default it is 9x9 ones.
    Torch7 computes with the layers in its estimator fields, so their weights are what counts, and they are not trained.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("coef", "_coef", "_inpsz", "ones"),
        *("localsums", "adjustedsums", "localstds", "adjustedstds", "thresholdedstds"),
    )

    def __init__(self, nInputPlane: int | None, kernel: Tensor | None) -> None:
        super().__init__()
        self.nInputPlane = int(default(nInputPlane, 1))
        self.kernel = torch.as_tensor(default(kernel, torch.ones(9, 9))).to(self.output)
        if self.kernel.dim() not in (1, 2) or not all(length % 2 for length in self.kernel.shape):
            raise ValueError(f"the kernel must be a vector or matrix of odd size, not {tuple(self.kernel.shape)}")

    def _estimator(self) -> Sequential:
        """The layers with which Torch7 sums each neighbourhood."""
        planes, height, width = self.nInputPlane, self.kernel.shape[0], self.kernel.shape[-1]
        stages: list[Filter] = [SpatialConvolution(planes, 1, width if self.kernel.dim() == 2 else 1, height)]
        if self.kernel.dim() == 1:
            stages.insert(0, SpatialConvolutionMap(tables.oneToOne(planes), width, 1))
        estimator = Sequential().add(SpatialZeroPadding(width // 2, width // 2, height // 2, height // 2))
        for stage in stages:
            estimator.add(stage)
            for parameter in stage.parameters()[0]:
                parameter.zero_()
            stage.weight += self.kernel.reshape(stage.weight.shape[-2:])
        return estimator.add(Replicate(planes, 1, 3))

    def _filters(self, estimator: Sequential) -> dict[str, Any]:
        stages = [stage for stage in estimator.modules if isinstance(stage, Filter) and isinstance(stage, Spatial)]
        weights = [stage.weight.view(self.nInputPlane, *stage._kernel) for stage in stages]
        return {"kernel": weights[-1], "first_pass": weights[0] if len(weights) > 1 else None}

    def clearState(self) -> NeighbourhoodNormalization:
        for field in vars(self).values():
            if isinstance(field, Module):
                field.clearState()
        return super().clearState()


@register("nn.SpatialSubtractiveNormalization")
class SpatialSubtractiveNormalization(NeighbourhoodNormalization):
    """Subtracts the weighted mean of each pixel's neighbourhood.

    Shape: `([N,] nInputPlane, H, W)`, unchanged.
    """

    def __init__(self, nInputPlane: int | None = 1, kernel: Tensor | None = None) -> None:
        super().__init__(nInputPlane, kernel)
        self.kernel = self.kernel / (self.kernel.sum() * self.nInputPlane)
        self.meanestimator = self._estimator()
        self.subtractor, self.divider, self.coef = CSubTable(), CDivTable(), torch.empty(0)

    def formula(self) -> Formula:
        return partial(subtractive_normalization, **self._filters(self.meanestimator))


@register("nn.SpatialDivisiveNormalization")
class SpatialDivisiveNormalization(NeighbourhoodNormalization):
    """Divides by the weighted deviation of each pixel's neighbourhood, or by `thresval` up to `threshold`.

    Shape: `([N,] nInputPlane, H, W)`, unchanged.
    """

    def __init__(
        self,
        nInputPlane: int | None = 1,
        kernel: Tensor | None = None,
        threshold: float | None = 1e-4,
        thresval: float | None = None,
    ) -> None:
        super().__init__(nInputPlane, kernel)
        self.threshold = default(threshold, 1e-4)
        self.thresval = default(thresval, self.threshold)
        # A vector applies twice.
        share = self.nInputPlane if self.kernel.dim() == 2 else math.sqrt(self.nInputPlane)
        self.kernel = self.kernel / (self.kernel.sum() * share)
        self.meanestimator = self._estimator()
        self.stdestimator = self._estimator().insert(Square(), 1).add(Sqrt())
        self.normalizer, self.divider, self.coef = CDivTable(), CDivTable(), torch.empty(0)
        self.thresholder = Threshold(self.threshold, self.thresval)

    def formula(self) -> Formula:
        floor = self.thresholder
        filters = self._filters(self.stdestimator)
        return partial(divisive_normalization, **filters, threshold=floor.threshold, value=floor.val)


@register("nn.SpatialContrastiveNormalization")
class SpatialContrastiveNormalization(NeighbourhoodNormalization):
    """Subtractive and then divisive normalisation.

    Shape: `([N,] nInputPlane, H, W)`, unchanged.
    """

    def __init__(
        self,
        nInputPlane: int | None = 1,
        kernel: Tensor | None = None,
        threshold: float | None = 1e-4,
        thresval: float | None = None,
    ) -> None:
        super().__init__(nInputPlane, kernel)
        divisive = SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval)
        self.kernel, self.threshold, self.thresval = divisive.kernel, divisive.threshold, divisive.thresval
        self.normalizer = Sequential().add(SpatialSubtractiveNormalization(nInputPlane, kernel)).add(divisive)

    def formula(self) -> Formula:
        subtractive, divisive = (stage.formula().keywords for stage in self.normalizer.modules)
        of_mean = {f"mean_{name}": weight for name, weight in subtractive.items()}
        return partial(contrastive_normalization, **of_mean, **divisive)
