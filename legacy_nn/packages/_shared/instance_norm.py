"""What the several classes named nn.InstanceNormalization have in common."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.style import instance_norm
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module, Pass
from ...nn.spatial.batch_norm import HAS_KERNELS, backward_kernel, forward_kernel
from ...nn.spatial.window import checked_gradient


class InstanceNorm(Module):
    """Normalises each plane of each image by its own statistics, in both modes. Then `weight` and `bias` apply."""

    _output_is_scratch: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("_py_kept",)
    # The last input, and what the kernel found in it.
    _py_kept: tuple[Any, ...] | None = None

    nOutput: int
    eps: float = 1e-5
    weight: Tensor | None = None
    bias: Tensor | None = None

    def __init__(self, nOutput: int, eps: float | None, affine: bool) -> None:
        super().__init__()
        self.nOutput = nOutput
        self.eps = default(eps, 1e-5)
        if affine:
            self.weight, self.bias = torch.rand(nOutput), torch.zeros(nOutput)
            self.gradWeight, self.gradBias = torch.zeros(nOutput), torch.zeros(nOutput)

    def formula(self) -> Formula:
        return partial(instance_norm, weight=self.weight, bias=self.bias, planes=self.nOutput, eps=self.eps)

    def _as_one_image(self, batch: Tensor) -> Tensor:
        return batch.contiguous().view(1, -1, *batch.shape[2:])

    def _compute(self, input: Tensor) -> Tensor:
        formula, weight, bias, self._py_kept = self.formula(), self.weight, self.bias, None
        usual = formula.func is instance_norm and input.dim() == 4 and input.shape[1] == self.nOutput
        if weight is None or bias is None or not (usual and HAS_KERNELS):
            return formula(input)
        # The formula's own kernel, called so that it hands over the statistics for backward.
        affine = weight.repeat(len(input)), bias.repeat(len(input))
        output, *statistics = forward_kernel(self._as_one_image(input), *affine, None, None, True, 0.0, self.eps, True)
        self._py_kept = (input, *statistics)
        return output.view(input.shape)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        weight, bias = self.weight, self.bias
        if self._py_kept is None or self._py_kept[0] is not input or weight is None or bias is None:
            return super()._backward(input, gradOutput, step)
        _, mean, spread, reserve, kernel = self._py_kept
        images = map(self._as_one_image, (input, checked_gradient(gradOutput, input.shape)))
        learns = step.scale is not None
        wanted = (step.wants_input, learns, learns)
        gradInput, of_weight, of_bias = backward_kernel(
            kernel, *images, weight.repeat(len(input)), None, None, mean, spread, True, self.eps, wanted, reserve
        )
        if step.scale is not None:
            self._gradient("gradWeight", weight).add_(of_weight.view(len(input), -1).sum(0), alpha=step.scale)
            self._gradient("gradBias", bias).add_(of_bias.view(len(input), -1).sum(0), alpha=step.scale)
        return gradInput.view(input.shape) if step.wants_input else None
