"""The layers of google-deepmind/dqn."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional.resampling import scaled_luminance
from ..nn.core.module import Formula, Module
from ..nn.core.parameterless import ShapePreserving
from ..nn.core.registry import register

__all__ = ["Rectifier", "Scale"]


@register("nn.Rectifier")
class Rectifier(ShapePreserving):
    """`max(x, 0)`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(F.relu, inplace=False)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return torch.where(input > 0, gradOutput, 0)


@register("nn.Scale", when=lambda fields: "height" in fields and "width" in fields)
class Scale(Module):
    """The luminance of an RGB frame, resized to (1, height, width). Of a batch, it takes the first frame.

    Shape: `([N,] 3, H, W) -> (1, height, width)`.
    """

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def formula(self) -> Formula:
        return partial(scaled_luminance, height=self.height, width=self.width)
