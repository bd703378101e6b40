"""The layer of liuzhuang13/DenseNet."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..functional.planes import appended_planes, joined_planes
from ..nn.core.container import Sequential
from ..nn.core.registry import register
from ._shared.bases import Framed
from .cudnn.activation import ReLU
from .cudnn.convolution import SpatialConvolution
from .cudnn.normalization import SpatialBatchNormalization

__all__ = ["DenseConnectLayerCustom"]


@register("nn.DenseConnectLayerCustom")
class DenseConnectLayerCustom(Framed):
    """Joins a list of features along their planes, runs its two modules on them, and appends the result to the list.

    `opt` gives `growthRate` and `bottleneck`.

    Shape: `n x [(N, C, H, W)] -> the same, and (N, growthRate, H, W)`.
    """

    _print_style: ClassVar[str] = "list"
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("input_c", "saved_bn_running_mean", "saved_bn_running_var")

    def __init__(self, nChannels: int, opt: Mapping[str, Any]) -> None:
        self.net1 = Sequential().add(SpatialBatchNormalization(nChannels)).add(ReLU(True))
        self.net2 = Sequential()
        growth = opt["growthRate"]
        if opt.get("bottleneck"):
            self.net2.add(SpatialConvolution(nChannels, 4 * growth, 1, 1))
            nChannels = 4 * growth
            self.net2.add(SpatialBatchNormalization(nChannels)).add(ReLU(True))
        self.net2.add(SpatialConvolution(nChannels, growth, 3, 3, 1, 1, 1, 1))
        super().__init__(self.net1)
        self.add(self.net2)
        self.opt = dict(opt)
        self.train = True
        self.output, self.gradInput = [], []

    def _frame(self) -> list[Any]:
        return [joined_planes, *self.modules, appended_planes]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | dict(zip(("net1", "net2"), self.modules, strict=True))
