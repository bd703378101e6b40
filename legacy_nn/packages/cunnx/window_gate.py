"""The gate that chooses a window of outputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.window_gate import window_gate
from ...kernels import window_gate as passes
from ...nn.core.activity import Activity, describe
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register

__all__ = ["WindowGate"]

# Lua draws this many values once, and reads the first of them for every batch.
_LUA_NOISE_POOL = 10_000


def _gaussian_constants(stdv: float) -> tuple[float, float]:
    return 1 / (stdv * math.sqrt(2 * math.pi)), -0.5 / stdv**2


def values_gradient(gradOutput: Activity) -> Tensor:
    """The gradient for the second of `[indices, values]`. Lua may leave the first out."""
    table = gradOutput if isinstance(gradOutput, Mapping) else {}
    if isinstance(gradOutput, list | tuple):
        table = dict(enumerate(gradOutput, 1))
    if table.get(2) is None:
        raise ValueError(f"gradOutput must be a table with the values' gradient second, not {describe(gradOutput)}")
    return table[2]


@register("nn.WindowGate")
class WindowGate(Module):
    """Maps softmax rows (batch, in) to `[outputIndice (batch), scales (batch, outputWindowSize)]`.

    See `ops.window_gate`. In training, each call shifts the centroids by fresh normal noise.

    Shape: `(N, inputSize) -> [(N), (N, outputWindowSize)]`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("centroid", "normalizedCentroid", "targetCentroid", "error")

    outputWindowSize: int
    outputSize: int
    inputStdv: float
    outputStdv: float
    noiseStdv: float = 0
    lr: float
    train: bool | None = True
    # What the last forward and backward found, one value for each row.
    outputIndice: Tensor
    centroid: Tensor
    normalizedCentroid: Tensor
    targetCentroid: Tensor
    error: Tensor

    def __init__(
        self,
        outputWindowSize: int,
        outputSize: int,
        inputStdv: float | None = None,
        outputStdv: float | None = None,
        lr: float | None = None,
        noiseStdv: float | None = None,
    ) -> None:
        super().__init__()
        self.inputStdv = default(inputStdv, 2)
        self.outputStdv = default(outputStdv, outputWindowSize / 2)
        passes.check_settings(outputWindowSize, outputSize, self.inputStdv, self.outputStdv)
        self.outputWindowSize, self.outputSize = int(outputWindowSize), int(outputSize)
        self.lr = default(lr, 0.1)
        self.noiseStdv = default(noiseStdv, outputWindowSize / (2 * outputSize))
        self.train = True
        self.a, self.b = _gaussian_constants(self.outputStdv)
        self.c = -2 * self.b
        self.noise = torch.empty(0)
        self.clearState()

    def clearState(self) -> WindowGate:
        vars(self).update({name: self._empty() for name in ("_output", "gradInput", *self._torch7_buffers)})
        self.outputIndice = torch.empty(0, dtype=torch.int64)
        self.output = [self.outputIndice, vars(self)["_output"]]
        self.batchSize = 0
        return self

    def _check_fields(self) -> None:
        passes.check_settings(self.outputWindowSize, self.outputSize, self.inputStdv, self.outputStdv)
        a, b = _gaussian_constants(self.outputStdv)
        # Lua computes with these, and we with outputStdv. An ASCII file rounds them.
        if abs(self.a / a - 1) + abs(self.b / b - 1) + abs(self.c / b + 2) > 1e-4:
            raise ValueError(f"a, b and c are not the constants of a Gaussian with outputStdv {self.outputStdv}")

    def formula(self) -> Formula:
        self._check_fields()
        return partial(
            window_gate,
            window_size=self.outputWindowSize,
            output_size=self.outputSize,
            input_stdv=self.inputStdv,
            output_stdv=self.outputStdv,
            lr=self.lr,
            noise_stdv=self.noiseStdv,
            training=self.train is not False,
        )

    def _compute(self, input: Tensor) -> list[Tensor]:
        self._check_fields()
        if not isinstance(input, Tensor) or input.dim() != 2:
            raise ValueError("the input must be a matrix")
        noise = None
        if self.train is not False:
            noise = self.noise = input.new_empty(input.shape[0]).normal_(0, self.noiseStdv)
        self.outputIndice, self._output, self.centroid, self.normalizedCentroid = passes.forward(
            input, noise, self.outputWindowSize, self.outputSize, self.outputStdv
        )
        self.batchSize, self.inputSize = input.shape
        self.d, self.e = _gaussian_constants(self.inputStdv)
        return [self.outputIndice, self._output]

    def _backward(self, input: Tensor, gradOutput: Activity, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        settings = self.outputWindowSize, self.outputSize, self.inputStdv, self.outputStdv, self.lr
        gradInput, self.targetCentroid, self.error = passes.backward(
            input, values_gradient(gradOutput), self.outputIndice, self.centroid, *settings
        )
        return gradInput

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Lua writes into these two, on the host and on the device, and returns the table that holds them.
        fields["output"] = fields["outputIndice"], fields["_output"] = [self.outputIndice.cpu(), self._output.clone()]
        noise = fields.get("noise")
        if noise is None or noise.untyped_storage().nbytes() < _LUA_NOISE_POOL * noise.element_size():
            pool = torch.randn(_LUA_NOISE_POOL, generator=torch.Generator().manual_seed(0)) * self.noiseStdv
            fields["noise"] = pool.to(self._output)
        return fields
