"""What convolutions of all kinds share: their parameters and their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, TypeVar

import torch
from torch import Tensor

from ..core.initialisation import reset_uniform
from ..core.module import Module, Pass
from .window import checked_gradient

Self = TypeVar("Self", bound="Filter")
_convolution_backward = torch.ops.aten.convolution_backward.default


class Filter(Module):
    """A layer with a bank of kernels in `weight`, and perhaps a `bias`."""

    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("finput", "fgradInput", "_input", "_gradOutput")

    weight: Tensor
    bias: Tensor | None = None
    gradWeight: Tensor
    gradBias: Tensor | None = None

    def _create_parameters(self, weight_shape: Sequence[int], bias_shape: Sequence[int]) -> None:
        self.weight, self.bias = torch.empty(tuple(weight_shape)), torch.empty(tuple(bias_shape))
        self.gradWeight, self.gradBias = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        self.reset()

    def _fan_in(self) -> int:
        """The count by which Torch7 scales the first parameters."""
        raise NotImplementedError

    def reset(self: Self, stdv: float | None = None) -> Self:
        reset_uniform(stdv, self._fan_in(), self.weight, self.bias)
        return self

    def noBias(self: Self) -> Self:
        self.bias = self.gradBias = None
        return self

    def _convolve_backward(
        self,
        x: Tensor,
        gradOutput: Tensor,
        step: Pass,
        filters: Tensor,
        stride: tuple[int, ...],
        padding: tuple[int, ...],
        dilation: tuple[int, ...],
        groups: int = 1,
        output_padding: tuple[int, ...] | None = None,
    ) -> Tensor | None:
        """`_backward` of a convolution with `filters`, which is transposed if there is an `output_padding`."""
        learns, bias = step.scale is not None, self.bias
        if not learns and not step.wants_input:
            return None
        batched = x.dim() == filters.dim()
        x = x if batched else x[None]
        shape = _output_shape(x.shape, filters.shape, stride, padding, dilation, groups, output_padding)
        gradOutput = checked_gradient(gradOutput, shape)
        transposed, wanted = output_padding is not None, (step.wants_input, learns, learns and bias is not None)
        geometry = (stride, padding, dilation, transposed, output_padding or (0,) * len(stride), groups)
        gradInput, of_filters, of_bias = _convolution_backward(gradOutput, x, filters, shape[1:2], *geometry, wanted)
        if step.scale is not None:
            gradWeight = self._gradient("gradWeight", self.weight)
            gradWeight.add_(self._laid_out_as(of_filters, gradWeight), alpha=step.scale)
            if bias is not None:
                self._gradient("gradBias", bias).add_(of_bias, alpha=step.scale)
        return gradInput[0] if step.wants_input and not batched else gradInput

    def _laid_out_as(self, filters: Tensor, weight: Tensor) -> Tensor:
        """`filters`, in PyTorch's layout, back in the layout of `weight`."""
        return filters if filters.shape == weight.shape else filters.reshape(weight.shape)


def _output_shape(
    x: Sequence[int],
    filters: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    output_padding: Sequence[int] | None,
) -> list[int]:
    shape = [x[0], filters[0] if output_padding is None else filters[1] * groups]
    for axis, step in enumerate(stride):
        lost = dilation[axis] * (filters[axis + 2] - 1) + 1 - 2 * padding[axis]
        if output_padding is None:
            shape.append((x[axis + 2] - lost) // step + 1)
        else:
            shape.append((x[axis + 2] - 1) * step + lost + output_padding[axis])
    return shape
