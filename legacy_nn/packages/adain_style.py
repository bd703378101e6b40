"""The layers of xunhuang1995/AdaIN-style."""

from __future__ import annotations

from functools import partial

from ..functional.shape import copied
from ..functional.style import adaptive_instance_norm
from ..functional.table import select_entry
from ..nn.core.arguments import default
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register
from ._shared.instance_norm import InstanceNorm

__all__ = ["AdaptiveInstanceNormalization", "InstanceNormalization"]


@register("nn.InstanceNormalization", when=lambda fields: "prev_N" in fields and "affine" in fields)
class InstanceNormalization(InstanceNorm):
    """Normalises each plane of each image by its own statistics, unless it is `disabled`.

    Shape: `([N,] nOutput, H, W)`, unchanged.
    """

    disabled: bool | None = None

    def __init__(
        self, nOutput: int, disabled: bool | None = None, eps: float | None = 1e-5, affine: bool | None = True
    ) -> None:
        self.affine = affine is not False
        super().__init__(nOutput, eps, self.affine)
        self.disabled = disabled
        self.prev_N = -1

    def formula(self) -> Formula:
        return partial(copied) if self.disabled else super().formula()

    _compute, _backward = InstanceNorm._compute, InstanceNorm._backward


@register("nn.AdaptiveInstanceNormalization", when=lambda fields: "batchSize" in fields)
class AdaptiveInstanceNormalization(Module):
    """Of `[content, style]`, the content with the mean and deviation of each of the style's planes.

    Shape: `[([N,] nOutput, H, W), ([N,] nOutput, H2, W2)] -> (N, nOutput, H, W)`.
    """

    disabled: bool | None = None

    def __init__(self, nOutput: int, disabled: bool | None = None, eps: float | None = 1e-5) -> None:
        super().__init__()
        self.nOutput = nOutput
        self.disabled = disabled
        self.eps = default(eps, 1e-5)
        self.batchSize = -1

    def formula(self) -> Formula:
        if self.disabled:
            return partial(select_entry, key=0)
        return partial(adaptive_instance_norm, planes=self.nOutput, eps=self.eps)
