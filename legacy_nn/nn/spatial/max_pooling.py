"""Max pooling of images and volumes."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.pooling import max_pool, overhanging_max_pool
from ..core.module import Formula, Pass
from ..core.registry import register
from .pooling import Pooling
from .window import Spatial, Volumetric, checked_gradient, fields

__all__ = ["SpatialDilatedMaxPooling", "SpatialMaxPooling", "VolumetricDilatedMaxPooling", "VolumetricMaxPooling"]

_aten = torch.ops.aten
_FORWARD = {2: _aten.max_pool2d_with_indices.default, 3: _aten.max_pool3d_with_indices.default}
_BACKWARD = {2: _aten.max_pool2d_with_indices_backward.default, 3: _aten.max_pool3d_with_indices_backward.default}


class MaxPooling(Pooling):
    """The largest value in each window. The stride defaults to the kernel size."""

    _output_is_scratch: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("_py_input", "_py_positions", "_py_indices")
    # The fields in which forward leaves the size of its input.
    _size_fields: ClassVar[tuple[str, ...]]

    # The last input, and where its maxima were: flat in each plane, and counted from 0.
    _py_input: Tensor | None = None
    _py_positions: Tensor | None = None
    # `indices` as a file or the user gave them, until the next forward.
    _py_indices: Tensor | None = None

    def formula(self) -> Formula:
        window: dict[str, Any] = {"kernel_size": self._kernel, "stride": self._stride, "padding": self._padding}
        if self._overhangs():
            return partial(overhanging_max_pool, **window, dilation=self._dilation)
        return partial(max_pool, **window, dilation=self._dilation, ceil_mode=bool(self.ceil_mode))

    def _window(self) -> tuple[Any, ...]:
        return self._kernel, self._stride, self._padding, self._dilation, bool(self.ceil_mode)

    def _compute(self, input: Tensor) -> Tensor:
        output, self._py_positions = _FORWARD[len(self._axes)](input, *self._window())
        self._py_input, self._py_indices = input, None
        vars(self).update(zip(self._size_fields, input.shape[-len(self._axes) :], strict=True))
        return self.formula()(input) if self._overhangs() else output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        if self._overhangs():
            return super()._backward(input, gradOutput, step)
        dims, window, positions = len(self._axes), self._window(), self._py_positions
        if input is not self._py_input or positions is None:
            positions = _FORWARD[dims](input, *window)[1]
        return _BACKWARD[dims](checked_gradient(gradOutput, positions.shape), input, *window, positions)

    @property
    def indices(self) -> Tensor:
        """Where the last forward found its maxima, in Torch7's encoding."""
        if self._py_positions is not None:
            return self._encode(self._py_positions)
        return torch.empty(0, dtype=torch.int64) if self._py_indices is None else self._py_indices

    @indices.setter
    def indices(self, indices: Tensor | None) -> None:
        self._py_indices, self._py_positions, self._py_input = indices, None, None

    def _encode(self, positions: Tensor) -> Tensor:
        return positions + 1

    def _decode(self, indices: Tensor) -> Tensor:
        return indices.long() - 1

    def _maxima(self) -> tuple[Tensor, tuple[int, ...]]:
        """The positions of the last maxima and the size of their planes, for unpooling."""
        size = tuple(vars(self).get(name, 0) for name in self._size_fields)
        if self._py_positions is not None and self._py_positions.numel():
            return self._py_positions, size
        if self._py_indices is None or not self._py_indices.numel() or not all(size):
            raise ValueError("the pooling layer has no indices: run its forward first")
        positions = self._decode(self._py_indices)
        if positions.min() < 0 or positions.max() >= torch.Size(size).numel():
            raise ValueError("the pooling layer's indices point outside its input")
        return positions, size

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        indices = self._py_origin.hidden.pop("indices", None) if self._py_origin else None
        # Early releases kept indices as floats, which a cast to half precision would spoil.
        self.indices = indices.long() if isinstance(indices, Tensor) else None

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"indices": self.indices}


@register("nn.SpatialMaxPooling")
class SpatialMaxPooling(MaxPooling, Spatial):
    """The largest value in each `kW` x `kH` window of (batch, planes, height, width).

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds up
    instead.
    """

    _size_fields: ClassVar[tuple[str, ...]] = ("iheight", "iwidth")

    def __init__(
        self, kW: int, kH: int, dW: int | None = None, dH: int | None = None, padW: int | None = 0, padH: int | None = 0
    ) -> None:
        super().__init__((kW, kH), (dW, dH), (padW, padH))


@register("nn.SpatialDilatedMaxPooling")
class SpatialDilatedMaxPooling(SpatialMaxPooling):
    """SpatialMaxPooling whose taps are `dilationW` and `dilationH` apart.

    Shape: `([N,] C, H, W) -> ([N,] C, oH, oW)`, with `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """

    _dilation = fields("dilationH", "dilationW")

    def __init__(
        self,
        kW: int,
        kH: int,
        dW: int | None = None,
        dH: int | None = None,
        padW: int | None = 0,
        padH: int | None = 0,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(kW, kH, dW, dH, padW, padH)
        self._set_axes("dilation", (dilationW, dilationH), 1)


@register("nn.VolumetricMaxPooling")
class VolumetricMaxPooling(MaxPooling, Volumetric):
    """The largest value in each `kT` x `kW` x `kH` window of (batch, planes, time, height, width).

    Each entry of `indices` packs the maximum's offsets within its window, a byte each for time, height and width.

    Shape: `([N,] C, T, H, W) -> ([N,] C, oT, oH, oW)`, with `oW = (W + 2 * padW - kW) // dW + 1`, which `ceil()` rounds
    up instead.
    """

    _version: ClassVar[int] = 2
    _size_fields: ClassVar[tuple[str, ...]] = ("itime", "iheight", "iwidth")

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
    ) -> None:
        super().__init__((kT, kW, kH), (dT, dW, dH), (padT, padW, padH))

    def _window_starts(self, pooled: Tensor, axis: int) -> Tensor:
        steps = torch.arange(pooled.shape[axis - 3], device=pooled.device).view(-1, *[1] * (2 - axis))
        return steps * self._stride[axis] - self._padding[axis]

    def _encode(self, positions: Tensor) -> Tensor:
        packed = torch.zeros_like(positions)
        for axis in (2, 1, 0) if positions.numel() else ():
            length = getattr(self, self._size_fields[axis])
            offset = (positions % length - self._window_starts(positions, axis)) // self._dilation[axis]
            packed, positions = packed | offset << 8 * axis, positions // length
        return packed

    def _decode(self, indices: Tensor) -> Tensor:
        positions = torch.zeros_like(indices, dtype=torch.int64)
        for axis, name in enumerate(self._size_fields):
            offset = (indices.long() >> 8 * axis & 0xFF) * self._dilation[axis]
            positions = positions * getattr(self, name) + self._window_starts(indices, axis) + offset
        return positions

    def _upgrade(self, version: int) -> None:
        packed = self._py_origin.hidden.get("indices") if self._py_origin else None
        super()._upgrade(version)
        if isinstance(packed, Tensor) and packed.is_floating_point():
            # Early releases packed the bytes into the memory of a float.
            self.indices = packed.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[packed.element_size()]).long()
        if version < 2 and type(self) is VolumetricMaxPooling:
            self.ceil_mode = False


@register("nn.VolumetricDilatedMaxPooling")
class VolumetricDilatedMaxPooling(VolumetricMaxPooling):
    """VolumetricMaxPooling whose taps are `dilationT`, `dilationW` and `dilationH` apart.

    Shape: `([N,] C, T, H, W) -> ([N,] C, oT, oH, oW)`, with `oW = (W + 2 * padW - dilationW * (kW - 1) - 1) // dW + 1`.
    """

    _dilation = fields("dilationT", "dilationH", "dilationW")

    def __init__(
        self,
        kT: int,
        kW: int,
        kH: int,
        dT: int | None = None,
        dW: int | None = None,
        dH: int | None = None,
        padT: int | None = 0,
        padW: int | None = 0,
        padH: int | None = 0,
        dilationT: int | None = 1,
        dilationW: int | None = 1,
        dilationH: int | None = 1,
    ) -> None:
        super().__init__(kT, kW, kH, dT, dW, dH, padT, padW, padH)
        self._set_axes("dilation", (dilationT, dilationW, dilationH), 1)
