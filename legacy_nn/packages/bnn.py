"""The layers of 1adrianb/bnn.torch, on which the binary face alignment and human pose models run."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ..functional.binary import binary_convolution, pack_signs, sign_activation
from ..nn.core.arguments import default
from ..nn.core.module import Formula, Module
from ..nn.core.parameterless import ShapePreserving
from ..nn.core.registry import register
from ..nn.spatial.filter import Filter

__all__ = ["Binary", "SpatialConvolution"]


@register("bnn.Binary")
class Binary(ShapePreserving):
    """The sign of the input, taken in place outside training. The gradient passes strictly between -1 and 1.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(sign_activation, inplace=True, training=bool(self.train))

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.masked_fill(input.abs() >= 1, 0)


@register("bnn.SpatialConvolution")
class SpatialConvolution(Module):
    """`alphas * conv(sign(x), signs)`, where 0 and the padding count as -1. It has no bias and is not trained.

    `weight` holds the signs, 32 to an int32. `binarise` fills it.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`.
    """

    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = ()
    _state_fields: ClassVar[tuple[str, ...]] = ("columns_binary",)
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("finput",)

    weight: Tensor | None = None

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
        self.nInputPlane, self.nOutputPlane, self.kW, self.kH = nInputPlane, nOutputPlane, kW, kH
        self.dW, self.dH, self.padW = default(dW, 1), default(dH, 1), default(padW, 0)
        self.padH = default(padH, self.padW)
        self.alphas = torch.ones(nOutputPlane)

    def binarise(self, convLayer: Filter) -> SpatialConvolution:
        """Take the signs of a convolution's weight, and each filter's mean magnitude as its factor."""
        filters = convLayer.weight.reshape(self.nOutputPlane, self.nInputPlane * self.kH * self.kW)
        if filters.shape[1] % 32:
            raise ValueError(f"a filter needs a multiple of 32 weights, not {filters.shape[1]}")
        self.weight, self.alphas = pack_signs(filters), filters.abs().mean(1).view(-1, 1, 1, 1)
        return self

    def noBias(self) -> SpatialConvolution:
        return self

    def formula(self) -> Formula:
        if self.weight is None or self.weight.dtype != torch.int32:
            raise ValueError("weight must hold packed signs as int32: call binarise, and do not cast them in Torch7")
        return partial(
            binary_convolution,
            words=self.weight,
            alphas=self.alphas,
            kernel_size=(self.kH, self.kW),
            stride=(self.dH, self.dW),
            padding=(self.padH, self.padW),
        )

    def _prototype(self) -> Tensor:
        return self.alphas

    def _summary(self) -> str:
        return f"({self.nInputPlane} -> {self.nOutputPlane}, {self.kW}x{self.kH})"
