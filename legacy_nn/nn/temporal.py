"""Layers that slide along the time of (batch, time, features). The batch is optional."""

from __future__ import annotations

from functools import partial

from torch import Tensor

from ..functional.convolution import temporal_convolution
from .convolution import Filter
from .module import Formula, Pass
from .registry import register
from .window import given


@register("nn.TemporalConvolution")
class TemporalConvolution(Filter):
    """`weight` (outputFrameSize, kW * inputFrameSize) times each run of `kW` frames, plus `bias`."""

    inputFrameSize: int
    outputFrameSize: int
    kW: int
    dW: int = 1

    def __init__(self, inputFrameSize: int, outputFrameSize: int, kW: int, dW: int | None = 1) -> None:
        super().__init__()
        self.inputFrameSize, self.outputFrameSize = int(inputFrameSize), int(outputFrameSize)
        self.kW, self.dW = int(kW), int(given(dW, 1))
        self._create_parameters((self.outputFrameSize, self.kW * self.inputFrameSize), (self.outputFrameSize,))

    def _fan_in(self) -> int:
        return self.weight[0].numel()

    def _geometry(self) -> tuple[int, int, int]:
        """The kernel size, stride and padding."""
        return self.kW, self.dW, 0

    def _filters(self) -> Tensor:
        shape = (self.outputFrameSize, self._geometry()[0], self.inputFrameSize)
        if self.weight.shape[0] != shape[0] or self.weight.numel() != shape[0] * shape[1] * shape[2]:
            raise ValueError(f"weight has shape {tuple(self.weight.shape)}, not ({shape[0]}, {shape[1] * shape[2]})")
        return self.weight.reshape(shape).transpose(1, 2)

    def _laid_out_as(self, filters: Tensor, weight: Tensor) -> Tensor:
        return filters.transpose(1, 2).reshape(weight.shape)

    def formula(self) -> Formula:
        _, stride, padding = self._geometry()
        return partial(temporal_convolution, weight=self._filters(), bias=self.bias, stride=stride, padding=padding)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        _, stride, padding = self._geometry()
        gradInput = self._convolve_backward(input.mT, gradOutput.mT, step, self._filters(), (stride,), (padding,), (1,))
        return None if gradInput is None else gradInput.mT.contiguous()
