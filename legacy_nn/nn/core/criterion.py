"""Lua's nn.Criterion."""

from __future__ import annotations

from typing import Any

import torch

from ...t7.errors import printable
from ...t7.values import typename
from . import autodiff
from .activity import Activity, map_tensors
from .base import Layer
from .errors import located
from .module import Formula
from .registry import register
from .shortcuts import drop_stale_shortcuts
from .transient import lock_of


@register("nn.Criterion")
class Criterion(Layer):
    """A loss. A subclass gives `formula`, or overrides `updateOutput` and `updateGradInput` as in Lua."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        drop_stale_shortcuts(cls, Criterion.formula, _compute=Criterion._compute, _backward=Criterion._backward)

    def __init__(self) -> None:
        self.output = 0
        self.gradInput = torch.empty(0)

    def formula(self) -> Formula:
        """The loss as a scalar tensor: `partial(function, field=self.field, ...)`, of input and target."""
        raise NotImplementedError(f"{typename(self)} defines no formula")

    def _compute(self, input: Activity, target: Activity) -> Any:
        return self.formula()(input, target).item()

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        """Compute the loss of `input` for `target`, keep it in `output`, and return it. Callers use `forward`."""
        compute = Criterion._compute if "formula" in self.__dict__ else type(self)._compute
        self.output = loss = compute(self, input, target)
        return loss  # type: ignore[no-any-return]

    def _backward(self, input: Activity, target: Activity) -> Activity:
        """The formula's gradient. A criterion may write it by hand."""
        return autodiff.gradients(self, lambda x: self.formula()(x, autodiff.constant(target)), input, 1)[0]

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        """Compute the gradient by `input` for `target`, and keep it in `gradInput`. Callers use `backward`."""
        backward = Criterion._backward if "formula" in self.__dict__ else type(self)._backward
        self.gradInput = gradient = backward(self, input, target)
        return gradient

    def _run(self, method: Any, input: Activity, target: Activity) -> Any:
        try:
            with lock_of(self), torch.set_grad_enabled(False):
                return method(input, target)
        except Exception as error:
            raise located(error, self, input=input, target=target)  # noqa: B904

    def forward(self, input: Activity, target: Activity = None) -> float:
        """The loss, as a float.

        Args:
            input: The prediction, in the shape that the class gives.
            target: What it should be. Classes count from 1.
        """
        return self._run(self.updateOutput, input, target)  # type: ignore[no-any-return]

    def backward(self, input: Activity, target: Activity = None) -> Activity:
        """The loss's gradient by the input, in its shape.

        Args:
            input: The prediction, in the shape that the class gives.
            target: What it should be. Classes count from 1.
        """
        return self._run(self.updateGradInput, input, target)

    def __call__(self, input: Activity, target: Activity = None) -> Any:
        """The loss and its gradient."""
        return self.forward(input, target), self.backward(input, target)

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 writes into gradInput, so it must not be an expanded view as autograd's results may be.
        own_memory = map_tensors(lambda t: t.clone(memory_format=torch.contiguous_format), self.gradInput)
        return super()._saved_fields() | {"gradInput": own_memory}

    def __repr__(self) -> str:
        return printable(typename(self))
