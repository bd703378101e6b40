"""Criteria whose targets are class labels, which count from 1."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...functional import class_losses, old_releases
from ..core.changed import Changed
from ..core.criterion import Criterion
from ..core.module import Formula
from ..core.registry import register
from ..layers.softmax import LogSoftMax
from .pointwise import AveragedCriterion, WeightedCriterion

__all__ = [
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "CrossEntropyCriterion",
    "MultiLabelMarginCriterion",
    "MultiMarginCriterion",
    "SpatialClassNLLCriterion",
]


class _NLLCriterion(WeightedCriterion):
    def _divisor(self, x: Tensor, total_weight: Tensor) -> Tensor:
        return total_weight

    def _picked_gradient(self, x: Tensor, indices: Tensor, ignore: int | None) -> Tensor:
        total = class_losses.picked_sum(x, indices, self.weights, ignore)[1]
        seed = self._divisor(x, total).reciprocal() if self.sizeAverage else torch.ones_like(total)
        kernel = torch.ops.aten.nll_loss_backward if x.dim() == 2 else torch.ops.aten.nll_loss2d_backward
        gradient: Tensor = kernel.default(seed, *class_losses.nll_arguments(x, indices, self.weights, ignore), total)
        return gradient

    def _saved_fields(self) -> dict[str, Any]:
        one = self._empty().new_ones(1)
        buffers = {"output_tensor": one, "total_weight_tensor": one.clone(), "target": one.long()}
        return buffers | super()._saved_fields()


@register("nn.ClassNLLCriterion")
class ClassNLLCriterion(Changed, _NLLCriterion):
    """`-input[label]`, for log-probabilities (classes) or (batch, classes).

    The mean is over the weights of the labels other than `ignoreIndex`, and is 0 if there are none.

    Shape: `([N,] C), ([N]) -> loss`.
    """

    ignoreIndex: int = -100

    def __init__(
        self, weights: Tensor | None = None, sizeAverage: bool | None = True, ignoreIndex: int | None = -100
    ) -> None:
        super().__init__(weights, sizeAverage)
        self.ignoreIndex = -100 if ignoreIndex is None else ignoreIndex

    def formula(self) -> Formula:
        loss = old_releases.nll_per_sample if self.oldMaths else class_losses.class_nll
        return partial(loss, weights=self.weights, average=self.sizeAverage, ignore=self.ignoreIndex)

    def _divisor(self, x: Tensor, total_weight: Tensor) -> Tensor:
        return torch.full_like(total_weight, len(x)) if self.oldMaths else total_weight

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        rows, indices = class_losses.labelled_rows(input, target, self.weights, self.ignoreIndex)
        return self._picked_gradient(rows, indices, self.ignoreIndex).view(input.shape).to(input.dtype)


@register("nn.SpatialClassNLLCriterion")
class SpatialClassNLLCriterion(_NLLCriterion):
    """`-input[label]` at each pixel, for input (batch, classes, height, width) and labels (batch, height, width).

    Shape: `(N, C, H, W), (N, H, W) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(class_losses.spatial_class_nll, weights=self.weights, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        x, indices = class_losses.labelled_pixels(input, target, self.weights)
        return self._picked_gradient(x, indices, None).to(input.dtype)


@register("nn.CrossEntropyCriterion")
class CrossEntropyCriterion(Criterion):
    """LogSoftMax followed by the ClassNLLCriterion in `nll`. Dimensions of size 1 are dropped first.

    Shape: `([N,] C), ([N]) -> loss`.
    """

    nll: ClassNLLCriterion
    sizeAverage: bool | None = None
    oldSizeAverage: bool | None = None

    def __init__(self, weights: Tensor | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__()
        self.lsm = LogSoftMax()
        self.nll = ClassNLLCriterion(weights, sizeAverage)
        self.sizeAverage = self.oldSizeAverage = self.nll.sizeAverage

    def _configured_nll(self) -> ClassNLLCriterion:
        # Code may set the flag here or on `nll`: this one counts when it has changed.
        if self.sizeAverage != self.oldSizeAverage:
            self.nll.sizeAverage = bool(self.sizeAverage)
            self.oldSizeAverage = self.sizeAverage
        return self.nll

    def formula(self) -> Formula:
        loss = old_releases.cross_entropy_per_sample if self.nll.oldMaths else class_losses.cross_entropy
        return partial(loss, **self._configured_nll().formula().keywords)

    def _upgrade(self, version: int) -> None:
        # Releases without this field read only the flag of `nll`.
        vars(self).setdefault("oldSizeAverage", self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        nll = self._configured_nll()
        labels = torch.as_tensor(target).squeeze()
        rows, indices = class_losses.labelled_rows(input.squeeze(), labels, nll.weights, nll.ignoreIndex)
        picked = nll._picked_gradient(rows, indices, nll.ignoreIndex)
        gradient = picked.addcmul_(rows.softmax(1), picked.sum(1, keepdim=True), value=-1)
        return gradient.view(input.shape).to(input.dtype)


@register("nn.MultiMarginCriterion")
class MultiMarginCriterion(Changed, WeightedCriterion):
    """The sum of `max(0, margin - input[label] + input[other])^p` over other classes, divided by the class count.

    Shape: `([N,] C), ([N]) -> loss`.
    """

    p: int = 1
    margin: float = 1

    def __init__(self, p: int | None = 1, weights: Tensor | None = None, margin: float | None = 1) -> None:
        super().__init__(weights)
        if p not in (None, 1, 2):
            raise ValueError(f"p is 1 or 2, not {p}")
        self.p = 1 if p is None else p
        self.margin = 1 if margin is None else margin

    def formula(self) -> Formula:
        loss = old_releases.summed_multi_margin if self.oldMaths else class_losses.multi_margin
        return partial(loss, p=self.p, weights=self.weights, margin=self.margin, average=self.sizeAverage)


@register("nn.MultiLabelMarginCriterion")
class MultiLabelMarginCriterion(Changed, AveragedCriterion):
    """MultiMarginCriterion for several labels. The target has the input's shape, and a 0 ends a row's labels.

    Shape: `([N,] C), ([N,] C) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def formula(self) -> Formula:
        loss = old_releases.summed_multi_label_margin if self.oldMaths else class_losses.multi_label_margin
        return partial(loss, average=self.sizeAverage)

    def _saved_fields(self) -> dict[str, Any]:
        return {"isTarget": self._empty()} | super()._saved_fields()


@register("nn.ClassSimplexCriterion")
class ClassSimplexCriterion(AveragedCriterion):
    """Squared error against the label's vertex of a regular simplex in `nClasses` dimensions.

    Shape: `([N,] nClasses), ([N]) -> loss`.
    """

    simplex: Tensor

    def __init__(self, nClasses: int) -> None:
        super().__init__()
        if nClasses < 2:
            raise ValueError(f"nClasses must be 2 or more, not {nClasses}")
        self.nClasses = nClasses
        self.simplex = _regular_simplex(nClasses).to(torch.get_default_dtype())

    def formula(self) -> Formula:
        return partial(class_losses.simplex_squared_error, simplex=self.simplex, average=self.sizeAverage)

    def getPredictions(self, input: Tensor) -> Tensor:
        """Each sample's dot product with each vertex, as (batch, nClasses)."""
        return torch.atleast_2d(input) @ self.simplex.t()

    def getTopPrediction(self, input: Tensor) -> Tensor:
        """The label of each sample's nearest vertex."""
        return self.getPredictions(input).argmax(1) + 1

    def _saved_fields(self) -> dict[str, Any]:
        return {"_target": self._empty()} | super()._saved_fields()


def _regular_simplex(count: int) -> Tensor:
    """`count` unit rows whose dot products are all `-1 / (count - 1)`, lower triangular with a last column of 0."""
    vertices = torch.zeros(count, count, dtype=torch.float64)
    for k in range(count - 1):
        later = count - 1 - k
        vertices[k, k] = diagonal = math.sqrt(count * later / ((count - 1) * (later + 1)))
        vertices[k + 1 :, k] = -diagonal / later
    return vertices
