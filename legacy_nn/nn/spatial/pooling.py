"""What pooling layers share, and average pooling of images and volumes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...functional.pooling import average_pool, overhanging_average_pool
from ..core.arguments import default
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .window import Spatial, Volumetric, Windowed

__all__ = ["SpatialAveragePooling", "VolumetricAveragePooling"]

Self = TypeVar("Self", bound="Pooling")
_AVERAGE_BACKWARD = {2: torch.ops.aten.avg_pool2d_backward.default, 3: torch.ops.aten.avg_pool3d_backward.default}


class Reducer(Module):
    """The base of all pooling and unpooling layers."""

    _state_fields: ClassVar[tuple[str, ...]] = ("indices",)

    def empty(self) -> Reducer:
        """The old name of `clearState`."""
        return self.clearState()


class Pooling(Reducer, Windowed):
    """Reduces each window of each plane to one value."""

    # Whether, if there is padding, ceil mode drops a last window that starts beyond the input. PyTorch always does.
    _drops_padded_overhang: ClassVar[bool] = True

    ceil_mode: bool = False

    def __init__(self, kernel: Sequence[int], stride: Sequence[int | None], padding: Sequence[int | None]) -> None:
        super().__init__()
        self._set_axes("k", kernel)
        self._set_axes("d", stride, kernel)
        self._set_axes("pad", padding, 0)

    def ceil(self: Self) -> Self:
        """Keep a last window that the input only partly fills."""
        self.ceil_mode = True
        return self

    def floor(self: Self) -> Self:
        self.ceil_mode = False
        return self

    def _overhangs(self) -> bool:
        """Whether some size of input gives a window that holds none of it."""
        if not self.ceil_mode or (self._drops_padded_overhang and any(self._padding)):
            return False
        axes = zip(self._kernel, self._stride, self._padding, self._dilation, strict=True)
        return any(step + pad > gap * (taps - 1) + 1 for taps, step, pad, gap in axes)

    def _summary(self) -> str:
        parts = [self._listed("k", "x"), self._listed("d")]
        parts += [self._listed("pad")] * any(self._padding) + [self._listed("dilation")] * hasattr(self, "dilationW")
        return f"({', '.join(parts)})"


class AveragePooling(Pooling):
    """The mean of each window."""

    def _mean(
        self, padding: tuple[int, ...], ceil_mode: bool, count_include_pad: bool = True, divide: bool = True
    ) -> Formula:
        window: dict[str, Any] = {"kernel_size": self._kernel, "stride": self._stride, "padding": padding}
        if ceil_mode and self._overhangs():
            return partial(overhanging_average_pool, **window, divide=divide)
        return partial(average_pool, **window, ceil_mode=ceil_mode, count_include_pad=count_include_pad, divide=divide)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        formula, dims = self.formula(), len(self._axes)
        options = formula.keywords
        # The kernel checks only the window's axes of gradOutput. Autograd deals with all that is unusual.
        if formula.func is not average_pool or not options["divide"] or gradOutput.shape[:-dims] != input.shape[:-dims]:
            return super()._backward(input, gradOutput, step)
        window = (options[name] for name in ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"))
        return _AVERAGE_BACKWARD[dims](gradOutput, input, *window, None)


@register("nn.SpatialAveragePooling")
class SpatialAveragePooling(AveragePooling, Spatial):
    """The mean of each `kW` x `kH` window of (batch, planes, height, width). The stride defaults to 1.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds up
    instead.
    """

    _gradInput_is_optional: ClassVar[bool] = True

    count_include_pad: bool = False
    # The first releases summed, and their files lack this field.
    divide: bool = False

    def __init__(
        self, kW: int, kH: int, dW: int | None = 1, dH: int | None = 1, padW: int | None = 0, padH: int | None = 0
    ) -> None:
        super().__init__((kW, kH), (default(dW, 1), default(dH, 1)), (padW, padH))
        self.count_include_pad = self.divide = True

    def setCountIncludePad(self) -> SpatialAveragePooling:
        self.count_include_pad = True
        return self

    def setCountExcludePad(self) -> SpatialAveragePooling:
        self.count_include_pad = False
        return self

    def formula(self) -> Formula:
        return self._mean(self._padding, bool(self.ceil_mode), bool(self.count_include_pad), bool(self.divide))

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "ceil_mode" not in vars(self):
            self.count_include_pad, self.padW, self.padH = True, 0, 0


@register("nn.VolumetricAveragePooling")
class VolumetricAveragePooling(AveragePooling, Volumetric):
    """The mean of each `kT` x `kW` x `kH` window of (batch, planes, time, height, width).

    As in Torch7, the padding and ceil mode that cudnn.convert may leave in its fields have no effect.

    Shape: `([N,] C, T, H, W) -> ([N,] C, oT, oH, oW)`, with `oW = (W - kW) // dW + 1`.
    """

    def __init__(
        self, kT: int, kW: int, kH: int, dT: int | None = None, dW: int | None = None, dH: int | None = None
    ) -> None:
        super().__init__((kT, kW, kH), (dT, dW, dH), (0, 0, 0))

    def ceil(self: Self) -> Self:
        raise NotImplementedError("nn.VolumetricAveragePooling has no ceil mode, but cudnn's has")

    def formula(self) -> Formula:
        return self._mean(padding=(0, 0, 0), ceil_mode=False)
