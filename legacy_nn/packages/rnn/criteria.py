"""Criteria over sequences and padded batches."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...functional.masking import is_padding
from ...nn.core.activity import Activity, describe, map_tensors, zeros_like
from ...nn.core.criterion import Criterion
from ...nn.core.registry import register
from ...nn.criteria.composite import ModuleCriterion
from .masking import gathered, scattered
from .sequencers import steps_of

__all__ = ["MaskZeroCriterion", "RepeaterCriterion", "SequencerCriterion"]


class _Wrapping(Criterion):
    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        if not isinstance(criterion, Criterion):
            raise TypeError(f"expected a criterion, not {describe(criterion)}")
        self.criterion = criterion


class _PerStep(_Wrapping):
    def __init__(self, criterion: Criterion) -> None:
        super().__init__(criterion)
        self.clones: list[Criterion] = []

    def getStepCriterion(self, step: int) -> Criterion:
        """The copy of `criterion` for `step`, which counts from 1."""
        self.clones = list(vars(self).get("clones") or [])
        self.clones += [self.criterion.clone() for _ in range(step - len(self.clones))]
        return self.clones[step - 1]

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        raise NotImplementedError

    def _divisor(self, count: int) -> int:
        return 1

    def _each(self, method: str, input: Activity, target: Activity) -> list[Any]:
        count = len(steps_of(input, "the input"))
        self.getStepCriterion(count)
        steps = zip(self.clones, input, self._targets(target, count), strict=False)
        return [getattr(criterion, method)(given, wanted) for criterion, given, wanted in steps]

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        self.output = loss = float(sum(self._each("forward", input, target))) / self._divisor(len(input))
        return loss

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        gradients = self._each("backward", input, target)
        self.gradInput = torch.stack(gradients) if isinstance(input, Tensor) else gradients
        if (divisor := self._divisor(len(input))) != 1:
            self.gradInput = map_tensors(lambda gradient: gradient / divisor, self.gradInput)
        return self.gradInput


@register("nn.SequencerCriterion")
class SequencerCriterion(_PerStep):
    """The sum of `criterion` over the steps of the input and target, or with `sizeAverage` the mean."""

    sizeAverage: bool = False

    def __init__(self, criterion: Criterion, sizeAverage: bool | None = False) -> None:
        if isinstance(criterion, ModuleCriterion):
            raise TypeError("the copies for the steps would not share parameters: put the ModuleCriterion outside")
        super().__init__(criterion)
        self.sizeAverage = bool(sizeAverage)

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        steps_of(target, "the target", count)
        return target.tolist() if isinstance(target, Tensor) and target.dim() == 1 else list(target)  # type: ignore[no-any-return]

    def _divisor(self, count: int) -> int:
        return count if self.sizeAverage else 1


@register("nn.RepeaterCriterion")
class RepeaterCriterion(_PerStep):
    """The sum of `criterion` over the steps of the input, all with the same target."""

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        return [target] * count


@register("nn.MaskZeroCriterion")
class MaskZeroCriterion(_Wrapping):
    """`criterion` over the samples of a batch whose input is not all zeros. A sample has `nInputDim` dimensions."""

    def __init__(self, criterion: Criterion, nInputDim: int) -> None:
        super().__init__(criterion)
        self.nInputDim = nInputDim

    def _kept(self, input: Activity) -> Tensor:
        padding = is_padding(input, self.nInputDim)
        if not padding.dim():
            raise ValueError("the input must be a batch")
        return ~padding

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        kept = self._kept(input)
        loss = self.criterion.forward(gathered(input, kept), gathered(target, kept)) if kept.any() else 0.0
        self.output = loss
        return loss

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        kept = self._kept(input)
        if kept.any():
            self.gradInput = scattered(self.criterion.backward(gathered(input, kept), gathered(target, kept)), kept)
        else:
            self.gradInput = zeros_like(input)
        return self.gradInput
