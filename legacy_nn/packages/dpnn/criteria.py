"""dpnn's logistic losses."""

from __future__ import annotations

from functools import partial

from ...functional.addon_losses import pixel_logistic_loss, sample_logistic_loss
from ...nn.core.module import Formula
from ...nn.core.registry import register
from ...nn.criteria.pointwise import AveragedCriterion


@register("nn.BinaryLogisticRegression")
class BinaryLogisticRegression(AveragedCriterion):
    """`log(1 + exp(-input * target))`, for one score and one target of 1 or -1 for each sample.

    Shape: `(N), (N) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(sample_logistic_loss, average=self.sizeAverage)


@register("nn.SpatialBinaryLogisticRegression")
class SpatialBinaryLogisticRegression(AveragedCriterion):
    """Half the mean of `log(1 + exp(-input * target))` over the pixels of each image of one plane.

    Shape: `([N,] 1, H, W), ([N,] 1, H, W) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def formula(self) -> Formula:
        return partial(pixel_logistic_loss, average=self.sizeAverage)
