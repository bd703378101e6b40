"""Softmax and its kin, over the classes C of (C), (N, C), (C, H, W) or (N, C, H, W)."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional.activation import class_dim, log_softmax, softmax, softmin
from ..core.module import INPUT_PASS, Formula, Module
from ..core.parameterless import ShapePreserving
from ..core.private import private
from ..core.registry import register

__all__ = ["LogSoftMax", "SoftMax", "SoftMin", "SpatialLogSoftMax", "SpatialSoftMax"]

_softmax_backward, _log_softmax_backward = private("_softmax_backward_data"), private("_log_softmax_backward_data")


@register("nn.SoftMax")
class SoftMax(ShapePreserving):
    """`exp(x) / sum(exp(x))` over the classes.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    def formula(self) -> Formula:
        return partial(softmax)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if _softmax_backward is None:
            return Module._backward(self, input, gradOutput, INPUT_PASS)
        return _softmax_backward(gradOutput, self._latest_output(input), class_dim(input), input.dtype)


@register("nn.LogSoftMax")
class LogSoftMax(ShapePreserving):
    """`x - log(sum(exp(x)))` over the classes.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    def formula(self) -> Formula:
        return partial(log_softmax)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if _log_softmax_backward is None:
            return Module._backward(self, input, gradOutput, INPUT_PASS)
        return _log_softmax_backward(gradOutput, self._latest_output(input), class_dim(input), input.dtype)


@register("nn.SpatialSoftMax")
class SpatialSoftMax(SoftMax):
    """SoftMax under another name.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """


@register("nn.SpatialLogSoftMax")
class SpatialLogSoftMax(LogSoftMax):
    """LogSoftMax under another name.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """


@register("nn.SoftMin")
class SoftMin(Module):
    """The SoftMax of `-x`.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("mininput",)

    def formula(self) -> Formula:
        return partial(softmin)
