"""Convolutions of images and volumes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, TypeVar

import torch
from torch import Tensor

from ..functional.convolution import convolution
from .initialisation import reset_uniform
from .module import Formula, Module, Pass
from .registry import register
from .window import Spatial, Volumetric, Windowed, check_gradient, fields, given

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
        if not batched:
            # A batch normalisation that follows gives the gradient of one sample a batch dimension.
            x, gradOutput = x[None], gradOutput if gradOutput.dim() == filters.dim() else gradOutput[None]
        shape = _output_shape(x.shape, filters.shape, stride, padding, dilation, groups, output_padding)
        check_gradient(gradOutput, shape)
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


class Convolution(Filter, Windowed):
    """Correlates the input planes with `weight` (nOutputPlane, nInputPlane, *kernel), and adds `bias`."""

    # The fields that are printed after the padding, if they differ from the second value.
    _printed_last: ClassVar[tuple[str, int | None] | None] = None
    _groups: ClassVar[int] = 1

    nInputPlane: int
    nOutputPlane: int

    def _configure(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kernel: Sequence[int],
        stride: Sequence[int | None],
        padding: Sequence[int | None],
    ) -> None:
        self.nInputPlane, self.nOutputPlane = int(nInputPlane), int(nOutputPlane)
        self._set_axes("k", kernel)
        self._set_axes("d", stride, 1)
        self._set_axes("pad", padding, 0)
        self._create_parameters(self._weight_shape(), self._bias_shape())

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self.nInputPlane // self._groups, *self._kernel)

    def _bias_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane,)

    def _fan_in(self) -> int:
        return self.nInputPlane * math.prod(self._kernel)

    def _filters(self) -> Tensor:
        """`weight` with a dimension for each axis. As in Torch7, it alone says how many planes there are."""
        weight, kernel = self.weight, self._kernel
        if weight.dim() == 2 and weight.shape[1] % math.prod(kernel) == 0:
            return weight.unflatten(1, (-1, *kernel))
        if weight.shape[2:] != kernel:
            raise ValueError(f"the kernel is {self._listed('k', 'x')}, but weight has shape {tuple(weight.shape)}")
        return weight

    def formula(self) -> Formula:
        return partial(
            convolution,
            weight=self._filters(),
            bias=self.bias,
            stride=self._stride,
            padding=self._padding,
            dilation=self._dilation,
            groups=self._groups,
        )

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        geometry = (self._stride, self._padding, self._dilation, self._groups)
        return self._convolve_backward(input, gradOutput, step, self._filters(), *geometry)

    def _upgrade(self, version: int) -> None:
        if "padding" in vars(self):
            self._set_axes("pad", [vars(self).pop("padding")] * len(self._axes))
        super()._upgrade(version)
        self._set_axes("d", self._get_axes("d"), 1)

    def _summary(self) -> str:
        parts = [f"{self.nInputPlane} -> {self.nOutputPlane}", self._listed("k", "x")]
        if any(self._padding) or set(self._stride) != {1}:
            parts.append(self._listed("d"))
        if any(self._padding):
            parts.append(self._listed("pad"))
        if self._printed_last and set(self._get_axes(self._printed_last[0])) != {self._printed_last[1]}:
            parts.append(self._listed(self._printed_last[0]))
        return f"({', '.join(parts)})" + " without bias" * (self.bias is None)


class PlanarConvolution(Convolution, Spatial):
    """The constructor that Torch7's convolutions of images share. A missing `padH` copies `padW`."""

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        self._configure(nInputPlane, nOutputPlane, (kW, kH), (dW, dH), (padW, given(padH, padW)))


@register("nn.SpatialConvolution")
class SpatialConvolution(PlanarConvolution):
    """Convolution of (batch, nInputPlane, height, width) with `weight` (nOutputPlane, nInputPlane, kH, kW)."""

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        own, shape = vars(self), self._weight_shape()
        for name in ("weight", "gradWeight"):
            if isinstance(own.get(name), Tensor) and own[name].dim() == 2 and own[name].numel() == math.prod(shape):
                own[name] = own[name].reshape(shape)


@register("nn.SpatialConvolutionMM")
class SpatialConvolutionMM(PlanarConvolution):
    """SpatialConvolution with `weight` as a matrix (nOutputPlane, nInputPlane * kH * kW)."""

    def _weight_shape(self) -> tuple[int, ...]:
        return (self.nOutputPlane, self._fan_in())


@register("nn.SpatialDilatedConvolution")
class SpatialDilatedConvolution(SpatialConvolution):
    """SpatialConvolution whose taps are `dilationW` and `dilationH` apart."""

    _printed_last: ClassVar[tuple[str, int | None] | None] = ("dilation", None)
    _dilation = fields("dilationH", "dilationW")

    dilationW: int = 1
    dilationH: int = 1

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padW: int | None = 0,
        padH: int | None = None,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
        self._set_axes("dilation", (dilationW, dilationH), 1)


@register("nn.VolumetricConvolution")
class VolumetricConvolution(Convolution, Volumetric):
    """Convolution of (batch, nInputPlane, time, height, width) with `weight` (nOutputPlane, nInputPlane, kT, kH, kW).

    A missing `padW` copies `padT`, and a missing `padH` copies `padW`.
    """

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = 1,
        dW: int | None = 1,
        dH: int | None = 1,
        padT: int | None = 0,
        padW: int | None = None,
        padH: int | None = None,
    ) -> None:
        super().__init__()
        padW = given(padW, padT)
        self._configure(nInputPlane, nOutputPlane, (kT, kW, kH), (dT, dW, dH), (padT, padW, given(padH, padW)))


@register("nn.VolumetricDilatedConvolution")
class VolumetricDilatedConvolution(VolumetricConvolution):
    """VolumetricConvolution whose taps are `dilationT`, `dilationW` and `dilationH` apart."""

    _printed_last: ClassVar[tuple[str, int | None] | None] = ("dilation", None)
    _dilation = fields("dilationT", "dilationH", "dilationW")

    dilationT: int = 1
    dilationW: int = 1
    dilationH: int = 1

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = 1,
        dW: int | None = 1,
        dH: int | None = 1,
        padT: int | None = 0,
        padW: int | None = None,
        padH: int | None = None,
        dilationT: int | None = 1,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_axes("dilation", (dilationT, dilationW, dilationH), 1)
