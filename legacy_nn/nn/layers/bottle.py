"""Runs a module on an input with more batch dimensions than it takes."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...functional.shape import fold_batch, unfold_batch
from ..core.activity import is_absent
from ..core.arguments import default
from ..core.container import Decorator
from ..core.module import Module, Pass
from ..core.registry import register

__all__ = ["Bottle"]


@register("nn.Bottle")
class Bottle(Decorator):
    """Merges the input's first dimensions until `nInputDim` are left for `module`, and parts them in its output.

    Shape: `(*batch, *sample) -> (*batch, *result)`.
    """

    def __init__(self, module: Module, nInputDim: int | None = 2, nOutputDim: int | None = None) -> None:
        super().__init__(module)
        self.nInputDim = default(nInputDim, 2)
        self.nOutputDim = default(nOutputDim, self.nInputDim)
        self.dimDelta = self.nInputDim - self.nOutputDim

    def updateOutput(self, input: Tensor) -> Tensor:
        inner = self._inner()
        output = inner.output = self._call(inner, "updateOutput", fold_batch(input, self.nInputDim))
        if input.dim() > self.nInputDim and output.dim() != self.nOutputDim:
            raise ValueError(f"nOutputDim is {self.nOutputDim}, but the module gave {output.dim()} dimensions")
        self.output = unfold_batch(output, input, self.nInputDim)
        return self.output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if input.dim() > self.nInputDim:
            gradOutput = gradOutput.reshape(-1, *self._inner().output.shape[1:])
        gradInput = super()._backward(fold_batch(input, self.nInputDim), gradOutput, step)
        return gradInput.reshape(input.shape) if step.wants_input and not is_absent(gradInput) else None

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 keeps sizes in these, which only doubles hold exactly.
        lengths = {"inShape": self.nInputDim, "outShape": self.nOutputDim}
        shapes = {name: torch.zeros(length, dtype=torch.float64) for name, length in lengths.items()}
        return super()._saved_fields() | shapes
