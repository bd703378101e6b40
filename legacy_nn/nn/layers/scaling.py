"""Layers that add or multiply, element by element, by parameters or constants."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional import old_releases
from ...functional.scaling import add_bias, add_constant, aligned, multiply_constant, scale, shift
from ...functional.shape import shaped
from ...t7.values import Storage
from ..core.arguments import flag, sizes
from ..core.changed import Changed, ChangedForSomeInputs
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.overwriting import Write
from ..core.parameterless import ShapePreserving
from ..core.registry import register

__all__ = ["Add", "AddConstant", "CAdd", "CMul", "Mul", "MulConstant"]


class _OnceSized(Changed, Module):
    """The first releases copied each input into an output of the size that the constructor was given."""

    oldSize: list[int] | None = None

    def _adopt_release(self, old: bool | None) -> None:
        super()._adopt_release(old)
        if old and self.oldSize is None and isinstance(self.output, Tensor) and self.output.numel():
            self.oldSize = list(self.output.shape)

    def _old_size(self, parameter: Tensor) -> tuple[int, ...]:
        return tuple(self.oldSize or (parameter.shape if parameter.numel() > 1 else [-1]))


class _Shifting(Module):
    bias: Tensor

    def _make_bias(self, size: Any) -> None:
        self.bias = torch.empty(tuple(size))
        self.gradBias = torch.zeros_like(self.bias)
        self.reset()

    def _spread_shape(self, input: Tensor) -> tuple[int, ...]:
        return aligned(self.bias, input).shape

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        gradOutput = shaped(gradOutput, input.shape)
        if step.scale is not None:
            summed = gradOutput.sum_to_size(self._spread_shape(input))
            self._gradient("gradBias", self.bias).add_(summed.reshape(self.bias.shape), alpha=step.scale)
        return gradOutput


@register("nn.Add")
class Add(_OnceSized, _Shifting):
    """Adds a learned bias to an input of its size or to each sample of a batch. With `scalar`, it is one number.

    Shape: `([N,] *inputSize)`, unchanged.
    """

    _gradInput_is_optional: ClassVar[bool] = True

    scalar: bool | None = None

    def __init__(self, inputSize: Any, scalar: bool | None = None) -> None:
        super().__init__()
        self.scalar = scalar
        self._make_bias(sizes([1 if scalar else inputSize]))

    def reset(self, stdv: float | None = None) -> Add:
        reset_uniform(stdv, self.bias.shape[0], self.bias)
        return self

    def _is_scalar(self) -> bool:
        # The first releases had no flag, and went by the size alone.
        return self.bias.numel() == 1

    def formula(self) -> Formula:
        if self.scalar and not self._is_scalar():
            raise ValueError(f"scalar is set, but the bias has {self.bias.numel()} elements")
        if self.oldMaths:
            return partial(old_releases.shift_in_size, bias=self.bias, size=self._old_size(self.bias))
        return partial(shift if self._is_scalar() else add_bias, bias=self.bias)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        if self.oldMaths:
            input = old_releases.in_size(input, self._old_size(self.bias))
        return super()._backward(input, gradOutput, step)

    def _spread_shape(self, input: Tensor) -> tuple[int, ...]:
        if self._is_scalar():
            return ()
        return input.shape if input.shape == self.bias.shape else input.shape[1:]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"_ones": self.bias.new_ones(1)}


@register("nn.CAdd")
class CAdd(_Shifting):
    """Adds a learned bias of the given size, which is spread as CMul's weight is.

    Shape: `(...) -> (...)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_output", "_bias", "_gradBias", "_gradOutput", "_expand", "_repeat")

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self.size = sizes(size)
        self._make_bias(self.size)

    def reset(self, stdv: float | None = None) -> CAdd:
        reset_uniform(stdv, self.bias.numel(), self.bias)
        return self

    def formula(self) -> Formula:
        return partial(shift, bias=self.bias)


class _Scaling(_OnceSized):
    _output_is_scratch: ClassVar[bool] = True

    weight: Tensor

    def _make_weight(self, size: Any) -> None:
        self.weight = torch.empty(tuple(size))
        self.gradWeight = torch.zeros_like(self.weight)
        self.reset()

    def reset(self, stdv: float | None = None) -> Any:
        reset_uniform(stdv, self.weight.numel(), self.weight)
        return self

    def formula(self) -> Formula:
        if self.oldMaths:
            return partial(old_releases.scale_in_size, weight=self.weight, size=self._old_size(self.weight))
        return partial(scale, weight=self.weight)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        gradOutput, weight = shaped(gradOutput, input.shape), aligned(self.weight, input)
        if step.scale is not None:
            summed = (input * gradOutput).sum_to_size(weight.shape)
            self._gradient("gradWeight", self.weight).add_(summed.reshape(self.weight.shape), alpha=step.scale)
        return gradOutput * weight if step.wants_input else None


@register("nn.CMul")
class CMul(_Scaling):
    """Multiplies by a learned weight of the given size.

    A weight with the input's number of dimensions is expanded where its size is 1. Otherwise it has
    as many elements as the input, or as each sample of a batch.

    Shape: `(...) -> (...)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_input", "_output", "_gradInput", "_gradOutput"),
        *("_weight", "_gradWeight", "_expand", "_repeat", "_sum"),
    )

    def __init__(self, *size: Any) -> None:
        super().__init__()
        self.size = sizes(size)
        self._make_weight(self.size)

    def _saved_fields(self) -> dict[str, Any]:
        return {"size": Storage(self.weight.shape)} | super()._saved_fields()


@register("nn.Mul")
class Mul(ChangedForSomeInputs, _Scaling):
    """Multiplies by one learned number.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, inputSize: int | None = None) -> None:
        """The first releases took a size, which Lua now ignores."""
        super().__init__()
        self._make_weight([1])

    formula = _Scaling.formula

    def _releases_differ(self, input: Tensor) -> bool:
        return input.dim() > 1

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if self.oldMaths:
            input = old_releases.in_size(input, self._old_size(self.weight))
        return super()._backward(input, gradOutput, step)


class _WithConstant(ShapePreserving):
    _backward_reads_values: ClassVar[bool] = False
    _state_fields: ClassVar[tuple[str, ...]] = ("_py_restoration",)

    inplace: bool = False
    _py_restoration: Write | None = None

    def _compute(self, input: Tensor) -> Tensor:
        self._py_restoration = None
        return super()._compute(input)

    def _restore(self, input: Tensor, undo: Callable[[], Tensor]) -> None:
        """Give `input` its values back, once for each forward."""
        if self._py_restoration is None:
            self._py_restoration = Write(self, input)
            # Only this mode may change a tensor that was made in it.
            with torch.inference_mode():
                undo()


@register("nn.MulConstant")
class MulConstant(_WithConstant):
    """Multiplies by a number. In place, backward restores the input.

    Shape: `(...) -> (...)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True

    def __init__(self, constant_scalar: float, ip: bool | None = False) -> None:
        super().__init__()
        if isinstance(constant_scalar, Tensor | bool | None):
            raise TypeError("the constant must be a number")
        self.constant_scalar = constant_scalar
        self.inplace = flag(ip)

    def formula(self) -> Formula:
        return partial(multiply_constant, constant=self.constant_scalar, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        gradInput = gradOutput * self.constant_scalar
        if self.inplace:
            self._restore(input, partial(input.div_, self.constant_scalar))
        return gradInput


@register("nn.AddConstant")
class AddConstant(_WithConstant):
    """Adds a number, or a vector to each row. In place, backward restores the input.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, constant_scalar: float | Tensor, ip: bool | None = False) -> None:
        super().__init__()
        self.constant_scalar = constant_scalar
        self.inplace = flag(ip)

    def formula(self) -> Formula:
        return partial(add_constant, constant=self.constant_scalar, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if not self.inplace:
            return gradOutput
        # gradOutput may be the output itself, which is about to change.
        gradInput = gradOutput.clone()
        self._restore(input, partial(add_constant, input, -self.constant_scalar, inplace=True))
        return gradInput
