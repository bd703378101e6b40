"""Criteria that are made of other criteria."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import starmap, zip_longest
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...t7.values import Storage
from ..core.activity import Activity, add, describe, map_tensors, zeros_like
from ..core.criterion import Criterion
from ..core.errors import LayerError
from ..core.module import Module
from ..core.registry import register

__all__ = ["ModuleCriterion", "MultiCriterion", "ParallelCriterion"]

Self = TypeVar("Self", bound="_WeightedSum")


class _WeightedSum(Criterion):
    """The sum of `criterions`, each times its entry of `weights`."""

    criterions: list[Criterion]
    weights: Any

    def __init__(self) -> None:
        super().__init__()
        self.criterions = []
        self.weights = []

    def add(self: Self, criterion: Criterion, weight: float | None = 1) -> Self:
        if not isinstance(criterion, Criterion):
            raise TypeError(f"expected a legacy_nn criterion, not {describe(criterion)}")
        self.criterions.append(criterion)
        self.weights = [*self.weights, 1 if weight is None else weight]
        return self

    def _arguments(self, position: int, input: Activity, target: Activity) -> tuple[Activity, Activity]:
        """The input and target of the criterion at `position`."""
        return input, target

    def _terms(self, method: str, input: Activity, target: Activity) -> Iterator[tuple[float, Any]]:
        """Each criterion's weight, and what its `method` gives."""
        for position, (criterion, weight) in enumerate(zip(self.criterions, self.weights, strict=True)):
            try:
                yield weight, getattr(criterion, method)(*self._arguments(position, input, target))
            except LayerError as error:
                error._inside(self, str(position + 1))
                raise

    def _weighted_gradients(self, input: Activity, target: Activity) -> list[Activity]:
        terms = self._terms("backward", input, target)
        return [part if weight == 1 else map_tensors(partial(torch.mul, other=weight), part) for weight, part in terms]

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        self.output = loss = float(sum(weight * term for weight, term in self._terms("forward", input, target)))
        return loss


@register("nn.MultiCriterion")
class MultiCriterion(_WeightedSum):
    """A weighted sum of criteria, which all get the same input and target.

    Shape: `input, target -> loss`.
    """

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        self.gradInput = zeros_like(input)
        for gradient in self._weighted_gradients(input, target):
            self.gradInput = add(self.gradInput, gradient)
        return self.gradInput

    def _upgrade(self, version: int) -> None:
        self.weights = list(self.weights)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"weights": Storage(torch.tensor(self.weights, dtype=torch.float64))}


def _like_input(input: Activity, gradient: Activity) -> Activity:
    """`gradient` in the shape of `input`, with zeros where it is absent."""
    fits = isinstance(input, Tensor) and isinstance(gradient, Tensor) and gradient.shape == input.shape
    return gradient if fits and gradient.is_contiguous() else add(zeros_like(input), gradient)


@register("nn.ParallelCriterion")
class ParallelCriterion(_WeightedSum):
    """A weighted sum of criteria, each on its own entry of the input and, unless `repeatTarget`, of the target.

    Shape: `n x [input], n x [target] -> loss`.
    """

    repeatTarget: bool | None = None

    def __init__(self, repeatTarget: bool | None = None) -> None:
        super().__init__()
        self.gradInput = []
        self.repeatTarget = repeatTarget

    def _repeats(self, target: Activity) -> bool:
        return bool(self.repeatTarget)

    def _arguments(self, position: int, input: Activity, target: Activity) -> tuple[Activity, Activity]:
        if position >= len(input):
            raise ValueError(f"the input must have an entry for each of the {len(self.criterions)} criteria")
        if self._repeats(target):
            return input[position], target
        # As in Lua, a criterion that takes no target needs no entry.
        return input[position], target[position] if position < len(target) else None

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        parts = list(starmap(_like_input, zip_longest(input, self._weighted_gradients(input, target))))
        self.gradInput = torch.stack(parts) if isinstance(input, Tensor) else parts
        return self.gradInput


@register("nn.ModuleCriterion")
class ModuleCriterion(Criterion):
    """`criterion(inputModule(input), targetModule(target))`. Either module may be left out.

    Shape: `input, target -> loss`.
    """

    criterion: Criterion
    inputModule: Module | None = None
    targetModule: Module | None = None
    # What the modules gave in the last forward.
    input: Activity = None
    target: Activity = None

    def __init__(
        self,
        criterion: Criterion,
        inputModule: Module | None = None,
        targetModule: Module | None = None,
        castTarget: bool | None = True,
    ) -> None:
        super().__init__()
        if inputModule is not None and inputModule.parameters()[0]:
            warnings.warn("nn.ModuleCriterion does not update the parameters of its inputModule", stacklevel=2)
        self.criterion = criterion
        self.inputModule = inputModule
        self.targetModule = targetModule
        self.castTarget = castTarget is not False

    def _mapped(self, input: Activity, target: Activity) -> tuple[Activity, Activity]:
        return input if self.inputModule is None else self.input, target if self.targetModule is None else self.target

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        if self.inputModule is not None:
            self.input = self.inputModule.forward(input)
        if self.targetModule is not None:
            self.target = self.targetModule.forward(target)
        self.output = loss = self.criterion.forward(*self._mapped(input, target))
        return loss

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        gradient = self.criterion.backward(*self._mapped(input, target))
        self.gradInput = gradient if self.inputModule is None else self.inputModule.backward(input, gradient)
        return self.gradInput
