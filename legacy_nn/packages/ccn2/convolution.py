"""ccn2's convolutions. Unlike nn's layers, they overwrite their parameters' gradients."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_input, conv2d_weight

from ...functional.ccn2 import ccn2_convolution, ccn2_local_convolution, check_square, padded_images
from ...kernels.bias import addBias, addSumCols, gradBias
from ...nn.core import autodiff
from ...nn.core.activity import describe
from ...nn.core.arguments import default
from ...nn.core.initialisation import reset_uniform
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register

__all__ = ["SpatialConvolution", "SpatialConvolutionLocal"]

Self = TypeVar("Self", bound="_Convolution")


class _Convolution(Module):
    nInputPlane: int
    nOutputPlane: int
    kH: int
    dH: int = 1
    padding: int = 0
    weight: Tensor
    bias: Tensor

    def __init__(self, nInputPlane: int, nOutputPlane: int, kH: int, dH: int | None, padding: int | None) -> None:
        super().__init__()
        self.nInputPlane, self.nOutputPlane = nInputPlane, nOutputPlane
        self.kH, self.dH, self.padding = kH, default(dH, 1), default(padding, 0)

    def _allocate(self) -> None:
        self.weight = torch.empty(self._weight_sets() * self._fan_in(), self.nOutputPlane)
        self.bias = torch.empty(self._weight_sets() * self.nOutputPlane)
        self.gradWeight, self.gradBias = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        self.reset()

    def _fan_in(self) -> int:
        return self.nInputPlane * self.kH**2

    def _weight_sets(self) -> int:
        return 1

    def reset(self: Self, stdv: float | None = None) -> Self:
        reset_uniform(stdv, self._fan_in(), self.weight, self.bias)
        return self

    def _output_size(self, input_size: int) -> int:
        return -((self.kH - 2 * self.padding - input_size) // self.dH) + 1

    def _bound(self, function: Any, **more: Any) -> Formula:
        if min(self.kH, self.dH) < 1 or self.padding < 0:
            raise ValueError("kH and dH must be positive, and padding must not be negative")
        if self.weight.shape != (self._weight_sets() * self._fan_in(), self.nOutputPlane):
            raise ValueError(f"the weight is {describe(self.weight)}, which does not fit the layer's sizes")
        geometry = {"size": self.kH, "stride": self.dH, "padding": self.padding}
        return partial(function, weight=self.weight, bias=self.bias, **geometry, **more)

    def _check_input(self, input: Tensor) -> None:
        check_square(input)
        if len(input) != self.nInputPlane:
            raise ValueError(f"the input must have {self.nInputPlane} planes, which come first")

    def _unbiased(self, input: Tensor) -> Tensor:
        return self.formula()(input, bias=None)

    def _compute(self, input: Tensor) -> Tensor:
        self._check_input(input)
        output = self._unbiased(input)
        addBias(output.flatten(1), self.bias[: self.nOutputPlane].to(output.dtype))
        return output

    def _gradients(self, input: Tensor, gradOutput: Tensor, step: Pass) -> tuple[Any, Any]:
        """The gradients of the input and the weight, as far as `step` wants them."""
        weights = [] if step.scale is None else [self.weight]
        gradInput, found = autodiff.gradients(self, self._unbiased, input, gradOutput, step.wants_input, weights)
        return gradInput, found[0] if found else None

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        self._check_input(input)
        side = self._output_size(input.shape[1])
        if gradOutput.shape != (shape := (self.nOutputPlane, side, side, input.shape[3])):
            raise ValueError(f"gradOutput must have shape {shape}")
        gradInput, gradWeight = self._gradients(input, gradOutput, step)
        if step.scale is not None:
            self._gradient("gradWeight", self.weight).view_as(self.weight).copy_(gradWeight).mul_(step.scale)
            gradBias(gradOutput.flatten(1), self._gradient("gradBias", self.bias)[: self.nOutputPlane], step.scale)
        return gradInput

    def _summary(self) -> str:
        return f"({self.nInputPlane} -> {self.nOutputPlane}, {self.kH}x{self.kH}, {self.dH}, {self.padding})"


@register("ccn2.SpatialConvolution")
class SpatialConvolution(_Convolution):
    """Cross-correlation with `weight` (nInputPlane / groups * kH * kH, nOutputPlane).

    With `partialSum`, the weight's gradient is summed over squares of that many output pixels a side, and then over
    the squares. That changes only the rounding.

    Shape: `(nInputPlane, H, H, N) -> (nOutputPlane, oH, oH, N)`.
    """

    groups: int = 1
    partialSum: int | None = None

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kH: int,
        dH: int | None = 1,
        padding: int | None = 0,
        groups: int | None = 1,
        partialSum: int | None = None,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kH, dH, padding)
        self.groups, self.partialSum = default(groups, 1), partialSum
        if self.groups < 1 or nInputPlane % self.groups or nOutputPlane % self.groups:
            raise ValueError(f"{nInputPlane} and {nOutputPlane} planes cannot be split into {groups} groups")
        self._allocate()

    def _fan_in(self) -> int:
        return super()._fan_in() // self.groups

    def formula(self) -> Formula:
        return self._bound(ccn2_convolution, groups=self.groups)

    def _gradients(self, input: Tensor, gradOutput: Tensor, step: Pass) -> tuple[Any, Any]:
        images, gradient = padded_images(input, self.kH, self.dH, self.padding), gradOutput.permute(3, 0, 1, 2)
        kernels = self.weight.t().unflatten(1, (-1, self.kH, self.kH))
        gradInput = gradWeight = None
        if step.wants_input:
            padded = conv2d_input(images.shape, kernels, gradient, self.dH, groups=self.groups)
            inside = slice(self.padding, self.padding + input.shape[1])
            gradInput = padded[:, :, inside, inside].permute(1, 2, 3, 0).contiguous()
        if step.scale is not None:
            if self.partialSum and 0 < self.partialSum < gradient.shape[2]:
                parts = self._partial_sums(images, gradient, self.partialSum)
                addSumCols(gradKernels := parts.new_empty(parts.shape[1]), parts)
            else:
                gradKernels = conv2d_weight(images, kernels.shape, gradient, self.dH, groups=self.groups)
            gradWeight = gradKernels.reshape(self.nOutputPlane, -1).t()
        return gradInput, gradWeight

    def _partial_sums(self, images: Tensor, gradient: Tensor, side: int) -> Tensor:
        """The kernels' gradient from each square of the output, as a row. The squares run as groups of planes."""
        missing = -gradient.shape[2] % side

        def squares(tensor: Tensor, size: int, stride: int) -> Tensor:
            padded = F.pad(tensor, (0, missing * stride) * 2)
            return padded.unfold(2, size, side * stride).unfold(3, size, side * stride).movedim(1, 3).flatten(1, 3)

        seen, gradient = squares(images, (side - 1) * self.dH + self.kH, self.dH), squares(gradient, side, 1)
        count = gradient.shape[1] // self.nOutputPlane
        shape = (gradient.shape[1], self.nInputPlane // self.groups, self.kH, self.kH)
        return conv2d_weight(seen, shape, gradient, self.dH, groups=count * self.groups).reshape(count, -1)


@register("ccn2.SpatialConvolutionLocal")
class SpatialConvolutionLocal(_Convolution):
    """Like a convolution of images of size `iH`, with other weights for each output pixel.

    `bias` has an entry for each output too, but only the first `nOutputPlane` are used, one for each plane.

    Shape: `(nInputPlane, H, H, N) -> (nOutputPlane, oH, oH, N)`.
    """

    oH: int

    def __init__(
        self, nInputPlane: int, nOutputPlane: int, iH: int, kH: int, dH: int | None = 1, padding: int | None = 0
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kH, dH, padding)
        self.oH = self._output_size(iH)
        self._allocate()

    def _weight_sets(self) -> int:
        return self.oH**2

    def _check_input(self, input: Tensor) -> None:
        super()._check_input(input)
        if (side := self._output_size(input.shape[1])) != self.oH:
            raise ValueError(f"the output would have size {side}, but the layer has weights for size {self.oH}")

    def formula(self) -> Formula:
        return self._bound(ccn2_local_convolution)
