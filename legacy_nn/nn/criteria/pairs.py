"""Criteria whose input is a pair of tensors."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from ...functional import old_releases, pair_losses
from ..core.activity import Activity
from ..core.changed import Changed
from ..core.module import Formula
from ..core.registry import register
from .pointwise import AveragedCriterion, MarginedCriterion

__all__ = ["CosineEmbeddingCriterion", "DistanceRatioCriterion", "L1HingeEmbeddingCriterion", "MarginRankingCriterion"]


class _PairCriterion(MarginedCriterion):
    # Files from before the field existed sum.
    sizeAverage: bool = False

    def __init__(self, margin: float | None = None) -> None:
        super().__init__(margin)
        self.gradInput = [torch.zeros(1), torch.zeros(1)]


@register("nn.L1HingeEmbeddingCriterion")
class L1HingeEmbeddingCriterion(_PairCriterion):
    """One pair's L1 distance if the target is 1, and `max(0, margin - distance)` if -1. The default margin is 1.

    Shape: `[(D), (D)], number -> loss`.
    """

    def formula(self) -> Formula:
        return partial(pair_losses.l1_hinge_embedding, margin=self.margin)


@register("nn.CosineEmbeddingCriterion")
class CosineEmbeddingCriterion(Changed, _PairCriterion):
    """`1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1. The default margin is 0.

    Shape: `[([N,] D), ([N,] D)], ([N]) -> loss`.
    """

    margin: float = 0

    def formula(self) -> Formula:
        if self.oldMaths and not self.sizeAverage:
            return partial(old_releases.whole_cosine_embedding, margin=self.margin)
        return partial(pair_losses.cosine_embedding, margin=self.margin, average=self.sizeAverage)


@register("nn.MarginRankingCriterion")
class MarginRankingCriterion(Changed, _PairCriterion):
    """`max(0, margin - target * (first - second))`, averaged over rows. The default margin is 1.

    Shape: `[(N), (N)], (N) -> loss`.
    """

    def formula(self) -> Formula:
        if self.oldMaths and not self.sizeAverage:
            return partial(old_releases.summed_ranking_losses, margin=self.margin)
        return partial(pair_losses.margin_ranking, margin=self.margin, average=self.sizeAverage)

    def _compute(self, input: Activity, target: Activity) -> Any:
        if self.oldMaths and not isinstance(target, torch.Tensor) and len(input[0]) > 1:
            return old_releases.ranking_losses(input, target, self.margin)
        return super()._compute(input, target)


@register("nn.DistanceRatioCriterion")
class DistanceRatioCriterion(AveragedCriterion):
    """`-log(exp(-near) / (exp(-near) + exp(-far)))` for the distances `[near, far]`, averaged over rows.

    Shape: `[(N, 1), (N, 1)] -> loss`.
    """

    def formula(self) -> Formula:
        return partial(pair_losses.distance_ratio, average=self.sizeAverage)
