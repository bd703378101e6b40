"""Layers that exist for what they do to the gradient, or that give none."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.gradients import l1_penalty, reverse_gradient, stop_gradient
from ...functional.shape import constant
from ...t7.values import Origin, TorchObject
from ..core.activity import Activity, zeros_like
from ..core.arguments import default
from ..core.criterion import Criterion
from ..core.module import Formula, Module, Pass
from ..core.parameterless import Parameterless
from ..core.registry import register

__all__ = ["Constant", "CriterionTable", "GradientReversal", "L1Penalty", "ZeroGrad"]


@register("nn.GradientReversal")
class GradientReversal(Module):
    """Passes its input on, and multiplies the gradient by `-lambda`. Read that field with `getattr`.

    Shape: `(...) -> (...)`.
    """

    _version: ClassVar[int] = 2

    def __init__(self, lambda_: float | None = 1) -> None:
        super().__init__()
        self.setLambda(default(lambda_, 1))

    def setLambda(self, lambda_: float) -> None:
        vars(self)["lambda"] = lambda_

    def formula(self) -> Formula:
        return partial(reverse_gradient, factor=getattr(self, "lambda"))

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 2:
            self.setLambda(1)


@register("nn.ZeroGrad")
class ZeroGrad(Parameterless):
    """Passes its input on, and gives zeros as the gradient.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(stop_gradient)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return zeros_like(input)


@register("nn.Constant")
class Constant(Parameterless):
    """Gives `value`, or one for each sample if the input has more than `nInputDim` dimensions.

    Shape: `([N,] ...) -> ([N,] *value.shape)`.
    """

    nInputDim: int | None = None

    def __init__(self, value: float | Tensor, nInputDim: int | None = None) -> None:
        super().__init__()
        self.value = value if isinstance(value, Tensor) else torch.tensor([float(value)])
        self.nInputDim = nInputDim

    def formula(self) -> Formula:
        return partial(constant, value=self.value, sample_dims=self.nInputDim)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return zeros_like(input)


class _WithOwnLoss(Module):
    """A layer that can end a model, and then needs no gradOutput."""

    def _placeholder(self, input: Activity) -> Activity:
        """What stands in for a gradOutput that is ignored, or None if it is needed."""
        return 1

    def _serve(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        placeholder = self._placeholder(input)
        return super()._serve(input, gradOutput if placeholder is None else placeholder, step)


@register("nn.L1Penalty")
class L1Penalty(_WithOwnLoss):
    """Passes its input on, and adds the gradient of `loss = l1weight * sum(|x|)`.

    Without `provideOutput`, gradOutput is ignored.

    Shape: `(...) -> (...)`.
    """

    sizeAverage: bool = False
    provideOutput: bool = False

    def __init__(self, l1weight: float, sizeAverage: bool | None = False, provideOutput: bool | None = True) -> None:
        super().__init__()
        self.l1weight = l1weight
        self.sizeAverage = bool(sizeAverage)
        self.provideOutput = provideOutput is not False

    def formula(self) -> Formula:
        return partial(l1_penalty, weight=self.l1weight, average=self.sizeAverage, replace=not self.provideOutput)

    def _compute(self, input: Tensor) -> Tensor:
        self.loss = self.l1weight * (input.abs().mean() if self.sizeAverage else input.abs().sum()).item()
        return super()._compute(input)

    def _placeholder(self, input: Tensor) -> Tensor | None:
        return None if self.provideOutput else input


@register("nn.CriterionTable")
class CriterionTable(_WithOwnLoss):
    """A criterion as a module of [input, target]. The output is a number, and gradOutput is ignored.

    Shape: `[input, target] -> loss`.
    """

    def __init__(self, criterion: Criterion) -> None:
        super().__init__()
        self.criterion = criterion
        self.gradInput = [criterion.gradInput]

    def updateOutput(self, input: Activity) -> float:
        self.output = self.criterion.updateOutput(*input)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return [self.criterion.updateGradInput(*input)] if step.wants_input else None

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 never refills this list, so it has to hold the very object that the criterion writes into.
        criterion = TorchObject()
        criterion._py_origin = Origin(*self.criterion._saved_header())
        fields = self.criterion._saved_fields()
        vars(criterion).update(fields)
        return super()._saved_fields() | {"criterion": criterion, "gradInput": [fields["gradInput"]]}
