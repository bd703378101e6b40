"""The layers that hughperkins/clnn added to nn. OpenCL tensors load as floats."""

from __future__ import annotations

from functools import partial
from typing import Any

from torch import Tensor

from ..functional.convolution import temporal_convolution
from ..nn.core.arguments import default
from ..nn.core.container import Sequential
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register
from ..nn.spatial.convolution import SpatialConvolution

__all__ = ["FullyConnected", "TemporalConvolution2"]

_SHARED = ("weight", "bias", "gradWeight", "gradBias")


@register("nn.TemporalConvolution2", when=lambda fields: "sconv" in fields)
class TemporalConvolution2(Module):
    """A convolution along time with padding, whose `weight` is (outputFrameSize, inputFrameSize, kW, 1).

    Shape: `(N, T, inputFrameSize) -> (N, (T + 2 * padW - kW) // dW + 1, outputFrameSize)`.
    """

    weight: Tensor
    bias: Tensor | None = None

    def __init__(
        self, inputFrameSize: int, outputFrameSize: int, kW: int, dW: int | None = 1, padW: int | None = 0
    ) -> None:
        super().__init__()
        self.inputFrameSize, self.outputFrameSize, self.kW = inputFrameSize, outputFrameSize, kW
        self.dW, self.padW = default(dW, 1), default(padW, 0)
        self.sconv = SpatialConvolution(inputFrameSize, outputFrameSize, 1, kW, 1, self.dW, 0, self.padW)
        _share(self, self.sconv)

    def formula(self) -> Formula:
        weight = self.weight.view(self.outputFrameSize, self.inputFrameSize, self.kW)
        return partial(temporal_convolution, weight=weight, bias=self.bias, stride=self.dW, padding=self.padW)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Torch7 computes with the inner layer's, and its early casts parted the two.
        _share(self, self.sconv)

    def _saved_fields(self) -> dict[str, Any]:
        _share(self.sconv, self)
        return super()._saved_fields()


def _share(target: Module, source: Module) -> None:
    vars(target).update({name: vars(source).get(name) for name in _SHARED})


@register("nn.FullyConnected", when=lambda fields: "neurons" in fields and bool(fields.get("modules")))
class FullyConnected(Sequential):
    """A Linear between two Reshapes, which Torch7 made at the first forward. It is only loaded.

    Shape: `(N, C, H, W) -> (N, neurons, 1, 1)`.
    """
