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
from .._shared.zero_mask import checked_mask
from .masking import gathered, scattered
from .sequencers import steps_of

__all__ = ["MaskZeroCriterion", "RepeaterCriterion", "SequencerCriterion"]


class _Wrapping(Criterion):
    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        # A subclass in Lua may leave it out, and set the field itself.
        if not isinstance(criterion, Criterion | None):
            raise TypeError(f"expected a criterion, not {describe(criterion)}")
        self.criterion: Any = criterion


class _PerStep(_Wrapping):
    sizeAverage: bool = False

    def __init__(self, criterion: Criterion, sizeAverage: bool | None = False) -> None:
        super().__init__(criterion)
        self.sizeAverage = bool(sizeAverage)
        self.clones: list[Any] = []

    def getStepCriterion(self, step: int) -> Any:
        """The copy of `criterion` for `step`, which counts from 1."""
        self.clones = list(vars(self).get("clones") or [])
        self.clones += [self.criterion.clone() for _ in range(step - len(self.clones))]
        return self.clones[step - 1]

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Give each step's criterion its row of `zeroMask` (time, batch), which marks padding. False marks none."""
        mask = checked_mask(zeroMask, min_dims=2)
        if isinstance(mask, Tensor):
            for step, row in enumerate(mask, 1):
                self.getStepCriterion(step).setZeroMask(row)
        else:
            for criterion in (self.criterion, *self.clones):
                criterion.setZeroMask(False)

    def _upgrade(self, version: int) -> None:
        # torch/rnn keeps only the copies.
        if "criterion" not in vars(self):
            self.criterion = self.clones[0]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"clones": vars(self).get("clones") or [self.criterion.clone()]}

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        raise NotImplementedError

    def _divisor(self, count: int) -> int:
        return count if self.sizeAverage else 1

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
    """`sum(criterion(x[t], target[t]) for t)`.

    Args:
        criterion: The criterion of one step.
        sizeAverage: Whether to divide by the number of steps.

    Shape: `(T, ...), (T, ...) -> loss`, or lists of steps.
    """

    def __init__(self, criterion: Criterion, sizeAverage: bool | None = False) -> None:
        if isinstance(criterion, ModuleCriterion):
            raise TypeError("the copies for the steps would not share parameters: put the ModuleCriterion outside")
        super().__init__(criterion, sizeAverage)

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        steps_of(target, "the target", count)
        return target.tolist() if isinstance(target, Tensor) and target.dim() == 1 else list(target)  # type: ignore[no-any-return]


@register("nn.RepeaterCriterion")
class RepeaterCriterion(_PerStep):
    """`sum(criterion(x[t], target) for t)`, with the same target at each step.

    Args:
        criterion: The criterion of one step.
        sizeAverage: Whether to divide by the number of steps.

    Shape: `(T, ...), (...) -> loss`. The input may be a list of steps.
    """

    def _targets(self, target: Activity, count: int) -> list[Activity]:
        return [target] * count


class SkippingPadding(_Wrapping):
    """`criterion` over the samples of a batch that are not padding."""

    def _padding(self, input: Activity) -> Tensor | None:
        """Which samples are padding, or None if there is none."""
        raise NotImplementedError

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        padding = self._padding(input)
        if padding is not None:
            input, target = gathered(input, ~padding), gathered(target, ~padding)
        self.output = loss = self.criterion.forward(input, target) if padding is None or not padding.all() else 0.0
        return loss  # type: ignore[no-any-return]

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        padding = self._padding(input)
        if padding is None:
            self.gradInput = self.criterion.backward(input, target)
        elif padding.all():
            self.gradInput = zeros_like(input)
        else:
            kept = ~padding
            self.gradInput = scattered(self.criterion.backward(gathered(input, kept), gathered(target, kept)), kept)
        return self.gradInput


@register("nn.MaskZeroCriterion")
class MaskZeroCriterion(SkippingPadding):
    """`criterion` over the samples of a batch whose input, or its first tensor, is not all zeros.

    Args:
        criterion: A criterion that takes a batch.
        nInputDim: The dimensions of one sample.

    Shape: `(N, ...), (N, ...) -> loss`.
    """

    def __init__(self, criterion: Criterion, nInputDim: int) -> None:
        super().__init__(criterion)
        self.nInputDim = nInputDim

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Raises TypeError, whatever `zeroMask` is."""
        raise TypeError("this class masks rows of zeros: legacy_nn.packages.rnn2.MaskZeroCriterion takes a mask")

    def _padding(self, input: Activity) -> Tensor:
        padding = is_padding(input, self.nInputDim)
        if not padding.dim():
            raise ValueError("the input must be a batch")
        return padding
