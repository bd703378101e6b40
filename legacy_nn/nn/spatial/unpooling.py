"""The partial inverse of max pooling."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from ...functional.pooling import max_unpool
from ..core.module import Pass
from ..core.registry import register
from .max_pooling import MaxPooling, SpatialMaxPooling, VolumetricMaxPooling
from .pooling import Reducer
from .window import checked_gradient

__all__ = ["SpatialMaxUnpooling", "VolumetricMaxUnpooling"]


class MaxUnpooling(Reducer):
    """Puts each value where `pooling` last found a maximum, and zeros elsewhere.

    It has no formula, because its result depends on another layer's last run.
    """

    _pooling_class: ClassVar[type[MaxPooling]]

    pooling: MaxPooling

    def __init__(self, poolingModule: MaxPooling) -> None:
        super().__init__()
        if type(poolingModule) is not self._pooling_class:
            raise TypeError(f"the argument must be a {self._pooling_class._typename}")
        if poolingModule._kernel != poolingModule._stride:
            raise ValueError("the pooling layer's kernel size must equal its stride")
        self.pooling = poolingModule

    def _maxima(self) -> tuple[Tensor, tuple[int, ...]]:
        if not isinstance(self.pooling, MaxPooling):
            raise ValueError(f"pooling must be a {self._pooling_class._typename}, which keeps its indices")
        return self.pooling._maxima()

    def updateOutput(self, input: Tensor) -> Tensor:
        self.output = max_unpool(input, *self._maxima())
        return self.output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        positions, size = self._maxima()
        gradOutput = checked_gradient(gradOutput, (*positions.shape[: -len(size)], *size))
        return gradOutput.flatten(-len(size)).gather(-1, positions.flatten(-len(size))).view_as(input)

    def _summary(self) -> str:
        return f" associated to {self.pooling!r}"


@register("nn.SpatialMaxUnpooling")
class SpatialMaxUnpooling(MaxUnpooling):
    """Undoes a SpatialMaxPooling as far as it can be undone.

    Shape: `([N,] C, oH, oW) -> ([N,] C, H, W)`, the pooling's output and input.
    """

    _pooling_class: ClassVar[type[MaxPooling]] = SpatialMaxPooling


@register("nn.VolumetricMaxUnpooling")
class VolumetricMaxUnpooling(MaxUnpooling):
    """Undoes a VolumetricMaxPooling as far as it can be undone.

    Shape: `([N,] C, oT, oH, oW) -> ([N,] C, T, H, W)`, the pooling's output and input.
    """

    _pooling_class: ClassVar[type[MaxPooling]] = VolumetricMaxPooling
