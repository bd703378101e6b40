"""nnx's criteria."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import nn
from ...functional.addon_losses import distribution_nll, negated_mean, summed_ctc, weakest_label_margin
from ...nn.core.activity import Activity
from ...nn.core.criterion import Criterion
from ...nn.core.module import Formula
from ...nn.core.registry import register
from ...nn.criteria.composite import ParallelCriterion
from ...nn.criteria.pointwise import AveragedCriterion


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


@register("nn.DistMarginCriterion")
class DistMarginCriterion(AveragedCriterion):
    """The sum of `max(0, 1 - input[weakest label] + input[other])`, which `sizeAverage` divides by the class count.

    The target has the input's shape, and a 0 ends a row's labels.

    Shape: `([N,] C), ([N,] C) -> loss`.
    """

    def __init__(self) -> None:
        super().__init__()

    def formula(self) -> Formula:
        return partial(weakest_label_margin, average=self.sizeAverage)


def _ctc(x: Tensor, target: Sequence[Any], lengths: list[int], batch_first: bool) -> Tensor:
    scores = x.unflatten(0, (-1, len(lengths))) if x.dim() == 2 else x.transpose(0, 1) if batch_first else x
    return summed_ctc(scores, [[int(label) for label in labels] for labels in target], lengths)


@register("nn.CTCCriterion", when=lambda fields: "acts" in fields)
class CTCCriterion(Criterion):
    """Connectionist temporal classification of unnormalised scores. The first class is the blank, and is label 0.

    As in Torch7, `forward` gives the mean over the batch, but `output` and the gradient are those of the sum.

    Shape: `(T, N, C), N x [labels], (N) -> loss`. The input may be `(T * N, C)`, or `(N, T, C)` with `batchFirst`.
    """

    _departs_from_formula = "forward takes the lengths too, and divides the formula by their number"

    batchFirst: bool = False
    sizes: list[int] | None = None

    def __init__(self, batchFirst: bool | None = False) -> None:
        super().__init__()
        self.acts, self.batchFirst = torch.empty(0), bool(batchFirst)

    def formula(self) -> Formula:
        if not self.sizes:
            raise ValueError("forward needs the length of each sequence, as its third argument")
        return partial(_ctc, lengths=self.sizes, batch_first=self.batchFirst)

    def updateOutput(self, input: Tensor, target: Any = None, sizes: Any = None) -> float:
        self.sizes = [] if sizes is None else [int(size) for size in sizes]
        return super().updateOutput(input, target) / len(self.sizes)

    def forward(self, input: Tensor, target: Any = None, sizes: Any = None) -> float:
        """The mean loss. `sizes` gives each sequence's number of steps."""
        return self._run(partial(self.updateOutput, sizes=sizes), input, target)  # type: ignore[no-any-return]
