"""Layers that slide along the time of (batch, time, features). The batch is optional."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional.convolution import temporal_convolution
from ...functional.temporal import k_max_pool, row_convolution, temporal_max_pool, temporal_subsample
from ..core.arguments import default
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .filter import Filter
from .pooling import Reducer

__all__ = [
    "TemporalConvolution",
    "TemporalDynamicKMaxPooling",
    "TemporalMaxPooling",
    "TemporalRowConvolution",
    "TemporalSubSampling",
]


@register("nn.TemporalConvolution")
class TemporalConvolution(Filter):
    """`weight` (outputFrameSize, kW * inputFrameSize) times each run of `kW` frames, plus `bias`.

    Shape: `([N,] T, inputFrameSize) -> ([N,] (T - kW) // dW + 1, outputFrameSize)`.
    """

    _output_is_scratch: ClassVar[bool] = True

    inputFrameSize: int
    outputFrameSize: int
    kW: int
    dW: int = 1

    def __init__(self, inputFrameSize: int, outputFrameSize: int, kW: int, dW: int | None = 1) -> None:
        super().__init__()
        self.inputFrameSize, self.outputFrameSize = int(inputFrameSize), int(outputFrameSize)
        self.kW, self.dW = int(kW), int(default(dW, 1))
        self._create_parameters((self.outputFrameSize, self.kW * self.inputFrameSize), (self.outputFrameSize,))

    def _fan_in(self) -> int:
        return self.kW * self.inputFrameSize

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


@register("nn.TemporalRowConvolution")
class TemporalRowConvolution(Filter):
    """Correlates each feature with its own kernel in `weight` (inputFrameSize, 1, kW), and adds `bias`.

    With `featFirst`, input and output are (batch, features, time).

    Shape: `([N,] T, inputFrameSize) -> ([N,] (T - kW) // dW + 1, inputFrameSize)`.
    """

    featFirst: bool = False

    def __init__(self, inputFrameSize: int, kW: int, dW: int | None = 1, featFirst: bool | None = False) -> None:
        super().__init__()
        self.inputFrameSize, self.kW, self.dW = int(inputFrameSize), int(kW), int(default(dW, 1))
        self.featFirst = bool(featFirst)
        self._create_parameters((self.inputFrameSize, 1, self.kW), (self.inputFrameSize,))

    def _fan_in(self) -> int:
        return self.kW * self.inputFrameSize

    def formula(self) -> Formula:
        if self.weight.shape[1:] != (1, self.kW):
            raise ValueError(f"kW is {self.kW}, but weight has shape {tuple(self.weight.shape)}")
        return partial(
            row_convolution, weight=self.weight, bias=self.bias, stride=self.dW, features_first=bool(self.featFirst)
        )

    def _summary(self) -> str:
        stride = f", {self.dW}" * (self.dW != 1)
        return f"({self.inputFrameSize}, {self.kW}{stride})" + " without bias" * (self.bias is None)


@register("nn.TemporalSubSampling")
class TemporalSubSampling(Filter):
    """The sum of each run of `kW` frames, times `weight` (inputFrameSize), plus `bias`.

    Shape: `([N,] T, inputFrameSize) -> ([N,] (T - kW) // dW + 1, inputFrameSize)`.
    """

    def __init__(self, inputFrameSize: int, kW: int, dW: int | None = 1) -> None:
        super().__init__()
        self.inputFrameSize, self.kW, self.dW = int(inputFrameSize), int(kW), int(default(dW, 1))
        self._create_parameters((self.inputFrameSize,), (self.inputFrameSize,))

    def _fan_in(self) -> int:
        return self.kW

    def formula(self) -> Formula:
        return partial(temporal_subsample, weight=self.weight, bias=self.bias, kernel_size=self.kW, stride=self.dW)


@register("nn.TemporalMaxPooling")
class TemporalMaxPooling(Reducer):
    """Each feature's largest value in each run of `kW` frames. The stride defaults to `kW`.

    Shape: `([N,] T, F) -> ([N,] (T - kW) // dW + 1, F)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True

    def __init__(self, kW: int, dW: int | None = None) -> None:
        super().__init__()
        self.kW, self.dW = int(kW), int(default(dW, kW))

    def formula(self) -> Formula:
        return partial(temporal_max_pool, kernel_size=int(self.kW), stride=int(self.dW))


@register("nn.TemporalDynamicKMaxPooling")
class TemporalDynamicKMaxPooling(Module):
    """Each feature's `max(minK, ceil(factor * time))` largest values, in the order in which they come.

    Shape: `([N,] T, F) -> ([N,] k, F)`.
    """

    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("indices",)

    def __init__(self, minK: int, factor: float | None = 0) -> None:
        super().__init__()
        self.minK, self.factor = int(minK), default(factor, 0)

    def formula(self) -> Formula:
        return partial(k_max_pool, minimum=self.minK, factor=self.factor)
