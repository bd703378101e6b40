"""Fully connected layers."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.linear import linear
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.registry import register

__all__ = ["Linear"]


def require_bias_for(weight: Tensor, bias: Tensor | None) -> None:
    """PyTorch would spread a bias of one element over all the outputs."""
    if bias is not None and bias.shape != (weight.shape[0],):
        raise ValueError(f"the weight has {len(weight)} outputs, but the bias is of size {tuple(bias.shape)}")


@register("nn.Linear")
class Linear(Module):
    """`y = weight @ x + bias`, for a vector or each row of a matrix.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True
    _output_is_scratch: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("addBuffer",)

    weight: Tensor
    bias: Tensor | None = None
    gradWeight: Tensor
    gradBias: Tensor | None = None

    def __init__(self, inputSize: int, outputSize: int, bias: bool | None = True) -> None:
        super().__init__()
        self.weight = torch.empty(outputSize, inputSize)
        self.gradWeight = torch.zeros_like(self.weight)
        if bias is not False:
            self.bias = torch.empty(outputSize)
            self.gradBias = torch.zeros_like(self.bias)
        self.reset()

    def noBias(self) -> Linear:
        self.bias = self.gradBias = None
        return self

    def reset(self, stdv: float | None = None) -> Linear:
        reset_uniform(stdv, self.weight.shape[1], self.weight, self.bias)
        return self

    def formula(self) -> Formula:
        require_bias_for(self.weight, self.bias)
        return partial(linear, weight=self.weight, bias=self.bias)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if input.dim() not in (1, 2):
            raise ValueError("the input must be a vector or a matrix")
        if step.scale is not None:
            rows, gradients = (input, gradOutput) if input.dim() == 2 else (input[None], gradOutput[None])
            self._gradient("gradWeight", self.weight).addmm_(gradients.t(), rows, alpha=step.scale)
            if self.bias is not None:
                self._gradient("gradBias", self.bias).add_(gradients.sum(0), alpha=step.scale)
        return gradOutput @ self.weight if step.wants_input else None

    def _summary(self) -> str:
        return f"({self.weight.shape[1]} -> {self.weight.shape[0]})" + " without bias" * (self.bias is None)
