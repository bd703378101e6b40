"""Weight normalisation: a weight is a direction `v` and a length `g` for each output."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.linear import linear, linear_weight_norm, row_lengths, scaled_rows, weight_norm
from ...t7.values import Storage
from ..core import autodiff
from ..core.activity import Activity
from ..core.arguments import default, from_one
from ..core.container import Decorator
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .linear import Linear, require_bias_for

__all__ = ["LinearWeightNorm", "WeightNorm"]


@register("nn.WeightNorm")
class WeightNorm(Decorator):
    """Sets the `weight` of `module` to `g * v / sqrt(sum(v ** 2) + 1e-4)`, for each slice along `outputDim`.

    As in Torch7, `v` and `g` start afresh, and the bias at zero.

    Shape: `x -> module(x)`.
    """

    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (("v", "gradV"), ("g", "gradG"))

    outputDim: int = 1

    def __init__(self, module: Module, outputDim: int | None = 1) -> None:
        super().__init__(module)
        self.outputDim = default(outputDim, 1)
        self.weightSize = Storage(self.weight.shape)
        self.viewOut = Storage(self.weight.movedim(from_one(self.outputDim), 0).shape)
        self.otherDims = math.prod(self.viewOut[1:])
        self.viewIn = Storage([self.viewOut[0], self.otherDims])
        self.v, self.gradV = self.weight.new_empty(*self.viewIn), self.weight.new_zeros(*self.viewOut)
        self.g, self.gradG = self.weight.new_empty(len(self.v), 1), self.weight.new_zeros(len(self.v), 1)
        self.resetInit()

    @property
    def weight(self) -> Tensor:
        return vars(self._inner())["weight"]

    @property
    def bias(self) -> Tensor | None:
        return vars(self._inner()).get("bias")

    @property
    def gradBias(self) -> Tensor | None:
        return vars(self._inner()).get("gradBias")

    def resetInit(self) -> None:
        self.v.normal_(0, math.sqrt(2 / self.v.shape[1]))
        self.g.copy_(self.v.norm(dim=1).view_as(self.g))
        if self.bias is not None:
            self.bias.zero_()

    def _weight_formula(self) -> Formula:
        """The weight, as a function of `v`."""
        return partial(weight_norm, g=self.g, size=tuple(self.weightSize), dim=self.outputDim - 1)

    def updateWeight(self) -> None:
        self.weight.copy_(self._weight_formula()(self.v).reshape(self.weight.shape))

    def evaluate(self) -> WeightNorm:
        self.updateWeight()
        return super().evaluate()

    def updateOutput(self, input: Activity) -> Activity:
        self.updateWeight()
        return super().updateOutput(input)

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if step.scale is None:
            return super()._backward(input, gradOutput, step)
        gradWeight = torch.zeros_like(self.weight)
        with autodiff.substituted(self._inner(), {"gradWeight": gradWeight}):
            gradInput = super()._backward(input, gradOutput, step)
        parameters = [self.v, self.g]
        _, found = autodiff.gradients(self, lambda _: self._weight_formula()(self.v), [], gradWeight, False, parameters)
        for total, part in zip(Module.parameters(self)[1], found, strict=True):
            total.add_(part.view_as(total))
        return gradInput

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        weights, gradients = Module.parameters(self)
        if self.bias is None:
            return weights, gradients
        return [*weights, self.bias], [*gradients, self._inner()._gradient("gradBias", self.bias)]

    def zeroGradParameters(self) -> None:
        Module.zeroGradParameters(self)

    def updateParameters(self, learningRate: float) -> None:
        Module.updateParameters(self, learningRate)

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        self._step_alone(input, gradOutput, lr)

    def share(self, mlp: Module, *names: str) -> WeightNorm:
        Module.share(self, mlp, *(name for name in names if name in ("v", "g", "gradV", "gradG")))
        return super().share(mlp, *names)

    def _upgrade(self, version: int) -> None:
        fields = vars(self)
        inner = vars(fields.setdefault("modules", [fields.get("module")])[0])
        # Torch7 leaves the weight out of the file.
        if inner.get("weight") is None:
            inner["weight"] = self._weight_formula()(self.v).contiguous()
            inner["gradWeight"] = torch.zeros_like(inner["weight"])
        fields.setdefault("weightSize", Storage(self.weight.shape))
        self.gradV = self._gradient("gradV", self.v).view(*self.viewOut)
        self.gradG = self._gradient("gradG", self.g).view_as(self.g)
        super()._upgrade(version)

    def _saved_fields(self) -> dict[str, Any]:
        # Without a weight here, Torch7 makes one and gives it to the inner module.
        fields = dict.fromkeys(("weight", "gradWeight"))
        fields |= {"bias": self.bias, "gradBias": self.gradBias}
        return super()._saved_fields() | fields | {"_norm": torch.ones_like(self.g), "_scale": torch.ones_like(self.g)}


@register("nn.LinearWeightNorm")
class LinearWeightNorm(Module):
    """A Linear whose `weight` is the rows of `v` (out, in), scaled to the lengths `g` (out, 1).

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (("v", "gradV"), ("g", "gradG"), ("bias", "gradBias"))
    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("weight", "norm", "scale", "addBuffer")

    bias: Tensor | None = None
    gradBias: Tensor | None = None

    def __init__(self, inputSize: int, outputSize: int, bias: bool | None = True, eps: float | None = 1e-16) -> None:
        super().__init__()
        self.inputSize, self.outputSize, self.eps = inputSize, outputSize, default(eps, 1e-16)
        self.v, self.gradV = torch.empty(outputSize, inputSize), torch.zeros(outputSize, inputSize)
        self.g, self.gradG = torch.empty(outputSize, 1), torch.zeros(outputSize, 1)
        if bias is not False:
            self.bias, self.gradBias = torch.empty(outputSize), torch.zeros(outputSize)
        self.reset()

    def noBias(self) -> LinearWeightNorm:
        self.bias = self.gradBias = None
        return self

    def reset(self, stdv: float | None = None) -> LinearWeightNorm:
        self.weight = torch.empty_like(self.v)
        reset_uniform(stdv, self.inputSize, self.weight, self.bias)
        return self.initFromWeight()

    def initFromWeight(self, weight: Tensor | None = None) -> LinearWeightNorm:
        """Set `v` and `g` so that they give `weight`, by default the layer's own."""
        weight = self.weight if weight is None else weight
        self.g.copy_(row_lengths(weight, self.eps))
        self.v.copy_(weight)
        return self

    @staticmethod
    def fromLinear(linear: Linear) -> LinearWeightNorm:
        module = LinearWeightNorm(linear.weight.shape[1], linear.weight.shape[0], linear.bias is not None)
        module.to(linear.weight).initFromWeight(linear.weight).updateWeightMatrix()
        module.bias = None if linear.bias is None else linear.bias.clone()
        return module

    def toLinear(self) -> Linear:
        module = Linear(self.inputSize, self.outputSize, self.bias is not None).to(self.v)
        module.weight = scaled_rows(self.v, self.g, self.eps)
        module.bias = None if self.bias is None else self.bias.clone()
        return module

    def updateWeightMatrix(self) -> None:
        self.weight = scaled_rows(self.v, self.g, self.eps)

    def evaluate(self) -> LinearWeightNorm:
        self.updateWeightMatrix()
        return super().evaluate()

    def formula(self) -> Formula:
        require_bias_for(self.v, self.bias)
        return partial(linear_weight_norm, v=self.v, g=self.g, bias=self.bias, eps=self.eps)

    def _compute(self, input: Tensor) -> Tensor:
        require_bias_for(self.v, self.bias)
        self.updateWeightMatrix()
        return linear(input, self.weight, self.bias)

    def _saved_fields(self) -> dict[str, Any]:
        # In evaluation, Torch7 uses these as it finds them.
        norm, weight = row_lengths(self.v, self.eps), scaled_rows(self.v, self.g, self.eps)
        return super()._saved_fields() | {"weight": weight, "norm": norm, "scale": self.g / norm}

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.outputSize})" + " without bias" * (self.bias is None)
