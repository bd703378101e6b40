"""Criteria that pair each element of the input with one of the target."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...functional import losses, old_releases
from ..core.changed import Changed
from ..core.criterion import Criterion
from ..core.module import Formula
from ..core.registry import register
from ..layers.activation import Sigmoid

__all__ = [
    "AbsCriterion",
    "BCECriterion",
    "DistKLDivCriterion",
    "HingeEmbeddingCriterion",
    "L1Cost",
    "MSECriterion",
    "MarginCriterion",
    "MultiLabelSoftMarginCriterion",
    "SmoothL1Criterion",
    "SoftMarginCriterion",
    "SpatialAutoCropMSECriterion",
    "WeightedMSECriterion",
]


class AveragedCriterion(Criterion):
    """A criterion whose terms are averaged, or summed if `sizeAverage` is false."""

    sizeAverage: bool = True

    def __init__(self, sizeAverage: bool | None = True) -> None:
        super().__init__()
        self.sizeAverage = sizeAverage is None or bool(sizeAverage)

    def _averaged(self, input: Tensor, slopes: Tensor, factor: float = 1) -> Tensor:
        """The gradient, from the slope of each element's term. `slopes` is overwritten."""
        return slopes.mul_(factor / input.numel() if self.sizeAverage else factor).to(input.dtype)


class WeightedCriterion(AveragedCriterion):
    """An averaged criterion with optional `weights`, one for each class."""

    weights: Tensor | None = None

    def __init__(self, weights: Tensor | None = None, sizeAverage: bool | None = True) -> None:
        super().__init__(sizeAverage)
        if weights is not None and not (isinstance(weights, Tensor) and weights.dim() == 1):
            raise ValueError("weights must be a vector, with one entry for each class")
        self.weights = weights


@register("nn.MSECriterion")
class MSECriterion(AveragedCriterion):
    """`(input - target)^2`.

    Shape: `(...), (...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.squared_error, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        return self._averaged(input, torch.sub(*losses.matched(input, target)), 2)


@register("nn.WeightedMSECriterion")
class WeightedMSECriterion(AveragedCriterion):
    """`(input - w * target)^2`: the weights multiply the target, not the error.

    Shape: `(...), (...) -> loss`.
    """

    weight: Tensor

    def __init__(self, w: Tensor) -> None:
        super().__init__()
        self.weight = w.clone()

    def formula(self) -> Formula:
        return partial(losses.weighted_squared_error, weight=self.weight, average=self.sizeAverage)


@register("nn.SpatialAutoCropMSECriterion")
class SpatialAutoCropMSECriterion(AveragedCriterion):
    """Squared error of an image against the centre of a target that may be larger.

    Shape: `([N,] C, H, W), ([N,] C, H2, W2) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.cropped_squared_error, average=self.sizeAverage)


@register("nn.AbsCriterion")
class AbsCriterion(AveragedCriterion):
    """`|input - target|`, with slope +1 at 0.

    Shape: `(...), (...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.absolute_error, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        x, y = losses.matched(input, target)
        return self._averaged(input, (x >= y).to(x.dtype).sub_(0.5), 2)


@register("nn.SmoothL1Criterion")
class SmoothL1Criterion(AveragedCriterion):
    """Half the squared error below 1, and the absolute error less 1/2 above.

    Shape: `(...), (...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.smooth_absolute_error, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        return self._averaged(input, torch.sub(*losses.matched(input, target)).clamp_(-1, 1))


@register("nn.L1Cost")
class L1Cost(Criterion):
    """`sum(|input|)`. It takes no target.

    Shape: `(...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.absolute_sum)


@register("nn.BCECriterion")
class BCECriterion(Changed, WeightedCriterion):
    """`-target * log(input) - (1 - target) * log(1 - input)`, for probabilities.

    Shape: `(...), (...) -> loss`.
    """

    _departs_from_formula = "Torch7's gradient is 0 where the input equals a target of 0 or 1"

    def formula(self) -> Formula:
        if self.oldMaths:
            return partial(old_releases.log_likelihood, average=self.sizeAverage)
        return partial(losses.binary_cross_entropy, weights=self.weights, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        if self.oldMaths:
            return super()._backward(input, target)
        x, y = losses.matched(input, target)
        slopes = (x - y) / ((1 - x + losses.BCE_EPSILON) * (x + losses.BCE_EPSILON))
        return self._averaged(input, losses.column_weighted(slopes, self.weights, target))


@register("nn.MultiLabelSoftMarginCriterion")
class MultiLabelSoftMarginCriterion(WeightedCriterion):
    """The binary cross entropy of `sigmoid(input)`.

    Shape: `([N,] C), ([N,] C) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.sigmoid_cross_entropy, weights=self.weights, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        x, y = losses.matched(input, target)
        return self._averaged(input, losses.column_weighted(x.sigmoid() - y, self.weights, target))

    def _upgrade(self, version: int) -> None:
        # It used to be a Sigmoid followed by a BCECriterion, which held the options.
        inner = vars(self).pop("nll", None)
        if inner is not None:
            self.weights, self.sizeAverage = inner.weights, inner.sizeAverage

    def _saved_fields(self) -> dict[str, Any]:
        return {"sigmoid": Sigmoid().to(self._empty().dtype)} | super()._saved_fields()


@register("nn.DistKLDivCriterion")
class DistKLDivCriterion(Changed, AveragedCriterion):
    """`target * (log(target) - input)`, for log-probabilities. The mean is over elements.

    Shape: `(...), (...) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def formula(self) -> Formula:
        loss = old_releases.kl_divergence_per_sample if self.oldMaths else losses.kl_divergence
        return partial(loss, average=self.sizeAverage)


class MarginedCriterion(AveragedCriterion):
    """An averaged criterion with a `margin`."""

    margin: float = 1

    def __init__(self, margin: float | None = None) -> None:
        super().__init__()
        self.margin = type(self).margin if margin is None else margin


@register("nn.MarginCriterion")
class MarginCriterion(MarginedCriterion):
    """`max(0, margin - input * target)`, for targets of 1 and -1. The default margin is 1.

    Shape: `(...), (...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.hinge, margin=self.margin, average=self.sizeAverage)


@register("nn.SoftMarginCriterion")
class SoftMarginCriterion(AveragedCriterion):
    """`log(1 + exp(-input * target))`, for targets of 1 and -1.

    Shape: `(...), (...) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def formula(self) -> Formula:
        return partial(losses.logistic_loss, average=self.sizeAverage)


@register("nn.HingeEmbeddingCriterion")
class HingeEmbeddingCriterion(MarginedCriterion):
    """The input where the target is 1, and `max(0, margin - input)` where it is -1. The default margin is 1.

    Shape: `(...), (...) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(losses.hinge_embedding, margin=self.margin, average=self.sizeAverage)

    def _backward(self, input: Tensor, target: Any) -> Tensor:
        x, y = losses.matched(input, target)
        return self._averaged(input, y.masked_fill((y == -1) & (x > self.margin), 0))
