"""The layers of nagadomi/waifu2x, whose package is `w2nn`."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from ..functional.addons import leaky_rectifier, main_output
from ..functional.planes import scale_planes
from ..functional.surrogate import clip_passing_gradient, weigh_gradient
from ..nn.core.arguments import default
from ..nn.core.module import Formula, Module
from ..nn.core.parameterless import ShapePreserving
from ..nn.core.registry import register

__all__ = ["AuxiliaryLossTable", "GradWeight", "InplaceClip01", "LeakyReLU", "ScaleTable"]


# The first models were saved before nn had a LeakyReLU, and took its name.
@register("nn.LeakyReLU", when=lambda fields: "negative_scale" in fields and "negval" not in fields)
@register("w2nn.LeakyReLU")
class LeakyReLU(Module):
    """`x`, times `negative_scale` where it is negative.

    Shape: `(...) -> (...)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("negative",)

    def __init__(self, negative_scale: float | None = 0.333) -> None:
        super().__init__()
        self.negative_scale = default(negative_scale, 0.333)

    def formula(self) -> Formula:
        return partial(leaky_rectifier, slope=self.negative_scale)


@register("w2nn.InplaceClip01")
class InplaceClip01(ShapePreserving):
    """Clamps the input to 0..1 in place. The gradient passes unchanged.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(clip_passing_gradient, low=0, high=1, inplace=True)

    def _overwrites(self) -> bool:
        return True

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput


@register("w2nn.ScaleTable")
class ScaleTable(Module):
    """Of `[images, factors]`, each plane times its factor, as in a squeeze-and-excitation block.

    Shape: `[(N, C, H, W), (N, C, 1, 1)] -> (N, C, H, W)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("grad_tmp", "scale")

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = []

    def formula(self) -> Formula:
        return partial(scale_planes)


@register("w2nn.AuxiliaryLossTable")
class AuxiliaryLossTable(Module):
    """Passes on a whole list after `training()`, and otherwise only its entry `i`.

    Shape: `[x1, ..., xn] -> the same, or xi`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("output_tensor",)
    _state_fields: ClassVar[tuple[str, ...]] = ("output_table",)

    def __init__(self, i: int | None = 1) -> None:
        super().__init__()
        self.i = default(i, 1)
        self.gradInput = []

    def formula(self) -> Formula:
        return partial(main_output, index=self.i - 1, training=bool(self.train))

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"output_table": []}


@register("w2nn.GradWeight")
class GradWeight(Module):
    """A copy of the input, whose gradient is multiplied by `constant_scalar`.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, constant_scalar: float) -> None:
        super().__init__()
        self.constant_scalar = constant_scalar

    def formula(self) -> Formula:
        return partial(weigh_gradient, factor=self.constant_scalar)
