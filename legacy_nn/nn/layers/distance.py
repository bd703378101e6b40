"""Distances, similarities and norms, of a vector or each row of a matrix."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional import distance, old_releases
from ..core.arguments import default
from ..core.changed import Changed
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .table import OfPair

__all__ = [
    "Cosine",
    "CosineDistance",
    "DotProduct",
    "Euclidean",
    "Kmeans",
    "Normalize",
    "PairwiseDistance",
    "WeightedEuclidean",
]


class _ToCentres(Module):
    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_input", "_output", "_gradOutput", "_weight", "_div", "_sum", "_inputNorm", "_weightNorm", "_diagCov"),
        *("_expand", "_expand2", "_expand3", "_expand4", "_repeat", "_repeat2", "_repeat3"),
    )

    def _make_weight(self, rows: int, columns: int) -> None:
        self.weight = torch.empty(rows, columns)
        self.gradWeight = torch.zeros_like(self.weight)
        self.reset()

    def reset(self, stdv: float | None = None) -> Any:
        reset_uniform(stdv, self.weight.shape[0], self.weight)
        return self


@register("nn.Euclidean")
class Euclidean(_ToCentres):
    """The distance to each of `outputSize` learned centres, the columns of `weight`.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self.fastBackward = True
        self._make_weight(inputSize, outputSize)

    def formula(self) -> Formula:
        return partial(distance.euclidean, weight=self.weight)


@register("nn.WeightedEuclidean")
class WeightedEuclidean(_ToCentres):
    """`|diagCov[:, j] * (x - weight[:, j])|` for each of `outputSize` centres j.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (("weight", "gradWeight"), ("diagCov", "gradDiagCov"))

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self.diagCov = torch.empty(inputSize, outputSize)
        self.gradDiagCov = torch.zeros_like(self.diagCov)
        self._make_weight(inputSize, outputSize)

    def reset(self, stdv: float | None = None) -> WeightedEuclidean:
        self.diagCov.fill_(1)
        return super().reset(stdv)

    def formula(self) -> Formula:
        if self.diagCov.shape != self.weight.shape:
            raise ValueError("diagCov and weight differ in size")
        return partial(distance.euclidean, weight=self.weight, scales=self.diagCov)


@register("nn.Cosine")
class Cosine(_ToCentres):
    """The cosine of the angle to each of `outputSize` learned centres, the rows of `weight`.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self._make_weight(outputSize, inputSize)

    def formula(self) -> Formula:
        return partial(distance.cosine, weight=self.weight)


@register("nn.DotProduct")
class DotProduct(Changed, OfPair):
    """The dot product of two vectors, as a vector of one, or of each pair of rows.

    Shape: `[(N, D), (N, D)] -> (N)`, or `[(D), (D)] -> (1)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("buffer",)

    def formula(self) -> Formula:
        return partial(old_releases.whole_dot_product if self.oldMaths else distance.dot_product)


@register("nn.CosineDistance")
class CosineDistance(Changed, OfPair):
    """The cosine of the angle between two vectors, or each pair of rows: a similarity, despite its name.

    Shape: `[(N, D), (N, D)] -> (N)`, or `[(D), (D)] -> (1)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("buffer", "w1", "w22", "w", "w32", "ones", "_input1", "_input2")

    def formula(self) -> Formula:
        return partial(old_releases.whole_cosine if self.oldMaths else distance.cosine_of_pair)


@register("nn.PairwiseDistance")
class PairwiseDistance(Changed, OfPair):
    """The p-norm of the difference of two vectors, or each pair of rows.

    Shape: `[(N, D), (N, D)] -> (N)`, or `[(D), (D)] -> (1)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("outExpand", "grad", "ones")
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("diff",)

    norm: float = 2

    def __init__(self, p: float | None = 2) -> None:
        super().__init__()
        self.norm = default(p, 2)

    def formula(self) -> Formula:
        return partial(old_releases.whole_distance if self.oldMaths else distance.pairwise_distance, p=self.norm)


@register("nn.Normalize")
class Normalize(Module):
    """`x / (sum(|x| ** p) + eps) ** (1 / p)`, or `x / (max(|x|) + eps)` if p is infinite.

    Shape: `([N,] D) -> ([N,] D)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_output", "_indices", "_gradInput"),
        *("buffer", "buffer2", "norm", "normp", "cross"),
    )

    eps: float = 1e-10

    def __init__(self, p: float, eps: float | None = 1e-10) -> None:
        super().__init__()
        if not p > 0:
            raise ValueError(f"p must be positive, not {p}")
        self.p = p
        self.eps = default(eps, 1e-10)

    def formula(self) -> Formula:
        return partial(distance.normalize, p=self.p, eps=self.eps)

    def _summary(self) -> str:
        return f"({self.p:.0f})" if self.p % 1 == 0 else f"({self.p:f})"


@register("nn.Kmeans")
class Kmeans(Module):
    """The number, from 1, of the nearest of `k` centroids to each row. `loss` sums the squared distances.

    Backward ignores gradOutput: a step of 1 moves each centroid to the mean of its rows. `scale` overrides backward's.

    Shape: `(N, dim) -> (N)`.
    """

    _gradOutput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_expandedSamples", "_clusterDistances", "_temp", "_tempExpanded", "_tempWeight", "_tempWeightExp"),
        *("_expandedWeight", "_minScore", "_minIndx", "_cscAdder"),
    )

    scale: float | None = None
    p: float | None = None

    def __init__(self, k: int, dim: int, scale: float | None = None) -> None:
        super().__init__()
        if k < 1 or dim < 1:
            raise ValueError(f"k and dim must be positive, not {k} and {dim}")
        self.k, self.dim, self.scale = k, dim, scale
        self.weight = torch.empty(k, dim)
        self.gradWeight = torch.zeros_like(self.weight)
        self.loss = 0.0
        self.clusterSampleCount = torch.zeros(k)
        self.reset()

    def reset(self, stdv: float | None = None) -> Kmeans:
        self.weight.uniform_(-default(stdv, 1), default(stdv, 1))
        return self

    def initRandom(self, input: Tensor) -> None:
        """Take the centroids from random rows."""
        if input.dim() != 2 or input.shape[1] != self.dim or len(input) < self.k:
            raise ValueError(f"expected at least {self.k} rows of {self.dim}")
        self.weight.copy_(input[torch.randint(len(input), (self.k,))])

    def initKmeansPlus(self, input: Tensor, p: float | None = None) -> None:
        """Take each centroid from the share `1 - p`, by default 5%, of rows that lie farthest from those so far."""
        self.p = default(p, default(self.p, 0.95))
        if not 0 <= self.p <= 1:
            raise ValueError(f"p must lie between 0 and 1, not {self.p}")
        candidates = max(math.ceil((1 - self.p) * len(input)), 1)
        self.weight[0] = input[torch.randint(len(input), ())]
        for chosen in range(1, self.k):
            farthest = distance.nearest_centroid(input, self.weight[:chosen])[0].argsort(descending=True)
            self.weight[chosen] = input[farthest[torch.randint(candidates, ())]]

    def formula(self) -> Formula:
        return partial(distance.kmeans, weight=self.weight, scale=default(self.scale, 1))

    def _compute(self, input: Tensor) -> Tensor:
        distances, nearest = distance.nearest_centroid(input, self.weight)
        self.loss = distances.sum().item()
        return (nearest + 1).to(input.dtype)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        if step.scale is not None:
            nearest = distance.nearest_centroid(input, self.weight)[1]
            self.clusterSampleCount = nearest.bincount(minlength=self.k).to(input.dtype)
            offsets = distance.centroid_offsets(input, self.weight, nearest)
            self._gradient("gradWeight", self.weight).add_(offsets, alpha=default(self.scale, step.scale))
        return torch.zeros_like(input)
