"""nnx's criteria."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ... import nn
from ...functional.addon_losses import distribution_nll, negated_mean
from ...nn.core.activity import Activity
from ...nn.core.criterion import Criterion
from ...nn.core.module import Formula
from ...nn.core.registry import register
from ...nn.criteria.composite import ParallelCriterion


@register("nn.DistNLLCriterion")
class DistNLLCriterion(Criterion):
    """The cross entropy of a vector of scores against a target distribution.

    `opts` may set inputIsADistance, inputIsProbability, inputIsLogProbability and targetIsProbability (true).

    Shape: `(C), (C) -> loss`.
    """

    def __init__(self, opts: Mapping[str, bool] | None = None) -> None:
        super().__init__()
        opts = opts or {}
        self.inputIsADistance = bool(opts.get("inputIsADistance"))
        self.inputIsProbability = bool(opts.get("inputIsProbability"))
        self.inputIsLogProbability = bool(opts.get("inputIsLogProbability"))
        self.targetIsProbability = opts.get("targetIsProbability") is not False

    def formula(self) -> Formula:
        given = "logarithms" if self.inputIsLogProbability else "probabilities" if self.inputIsProbability else "scores"
        soften = not self.targetIsProbability
        return partial(distribution_nll, given=given, negated=self.inputIsADistance, soften_target=soften)

    def _saved_fields(self) -> dict[str, Any]:
        empty = self._empty()
        parts = {"targetSoftMax": nn.SoftMax(), "inputLogSoftMax": nn.LogSoftMax(), "inputLog": nn.Log()}
        typed = {name: part.to(empty.dtype) for name, part in parts.items()}
        return super()._saved_fields() | typed | {"gradLogInput": empty, "input": empty.clone()}


@register("nn.TreeNLLCriterion")
class TreeNLLCriterion(Criterion):
    """Minus the mean of the log-probabilities that SoftMaxTree gives. It ignores the target.

    Shape: `(N) -> loss`.
    """

    def formula(self) -> Formula:
        return partial(negated_mean)

    def _saved_fields(self) -> dict[str, Any]:
        empty = self._empty()
        return super()._saved_fields() | {"_module": nn.Mean().to(empty.dtype), "_output_grad": empty.new_tensor([-1])}


@register("nn.SuperCriterion")
class SuperCriterion(ParallelCriterion):
    """A ParallelCriterion that repeats its target unless it is a list.

    Shape: `n x [input], target or n x [target] -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def _repeats(self, target: Activity) -> bool:
        return not isinstance(target, list | tuple)
