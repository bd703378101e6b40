"""Bases for layers without parameters, whose gradient is cheaper to state than to recompute."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...functional.shape import shaped
from .activity import Activity
from .module import Module, Pass


class Parameterless(Module):
    """A subclass gives `formula` and `_input_gradient`."""

    def __init_subclass__(cls, **options: Any) -> None:
        # Writing `_input_gradient` is writing `_backward`, for this class's formula.
        if "_input_gradient" in vars(cls):
            cls._backward = cls._backward  # type: ignore[method-assign]
        super().__init_subclass__(**options)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        raise NotImplementedError

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return self._input_gradient(input, gradOutput) if step.wants_input else None


class ShapePreserving(Parameterless):
    """The output has the input's shape, which `_input_gradient` can then rely on for gradOutput."""

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        return self._input_gradient(input, shaped(gradOutput, input.shape)) if step.wants_input else None

    def _latest_output(self, input: Tensor) -> Tensor:
        """The output, for gradients that are stated in terms of it, as Torch7's are."""
        output: Tensor = self.output
        if output.shape != input.shape:
            raise ValueError("backward needs the output of a forward on this input")
        return output


class Reshaping(Parameterless):
    """The output is the input's elements, in their order."""

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.reshape(input.shape)
