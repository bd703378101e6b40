"""nnx's activations, and its layers that act on each pixel."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.addons import negate, row_softmax, saturate
from ...functional.planes import mix_planes, pixels_as_rows, rows_as_pixels
from ...functional.table import select_entry
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.container import Sequential
from ...nn.core.initialisation import reset_uniform
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register
from .._shared.bases import Framed

_first = partial(select_entry, key=0)
_LUMINANCE = (0.299, 0.587, 0.114)
_COLOR_MATRICES = {
    "rgb2y": (_LUMINANCE,),
    "rgb2yuv": (_LUMINANCE, (-0.14713, -0.28886, 0.436), (0.615, -0.51499, -0.10001)),
    "yuv2rgb": ((1, 0, 1.13983), (1, -0.39465, -0.5806), (1, 2.03211, 0)),
}


@register("nn.Minus")
class Minus(Module):
    """`-x`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(negate)


@register("nn.SaturatedLU")
class SaturatedLU(Module):
    """`v` below `th`, `v2` above `th2`, and the input between them.

    Shape: `(...) -> (...)`.
    """

    def __init__(
        self, th: float | None = -1, v: float | None = -1, th2: float | None = 1, v2: float | None = 1
    ) -> None:
        super().__init__()
        self.threshold, self.val = default(th, -1), default(v, -1)
        self.threshold2, self.val2 = default(th2, 1), default(v2, 1)

    def formula(self) -> Formula:
        return partial(saturate, low=self.threshold, low_value=self.val, high=self.threshold2, high_value=self.val2)


@register("nn.MultiSoftMax")
class MultiSoftMax(Module):
    """Softmax over the last of two or three dimensions.

    Shape: `([N,] K, C)`, unchanged.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_input", "_output", "_gradInput", "_gradOutput")

    def formula(self) -> Formula:
        return partial(row_softmax)


@register("nn.SpatialLinear")
class SpatialLinear(Module):
    """A linear map of each pixel, from (fanin, height, width) to (fanout, height, width).

    Shape: `([N,] fanin, H, W) -> ([N,] fanout, H, W)`.
    """

    _departs_from_formula = "weight decay is added to the gradient"

    weightDecay: float = 0

    def __init__(self, fanin: int | None = 1, fanout: int | None = 1) -> None:
        super().__init__()
        self.fanin, self.fanout = default(fanin, 1), default(fanout, 1)
        self.weight, self.bias = torch.empty(self.fanout, self.fanin), torch.empty(self.fanout)
        self.gradWeight, self.gradBias = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        self.reset()

    def reset(self, stdv: float | None = None) -> SpatialLinear:
        reset_uniform(stdv, self.fanout, self.weight, self.bias)
        return self

    def decayParameters(self, decay: float) -> None:
        self.weight.mul_(1 - decay)
        self.bias.mul_(1 - decay)

    def formula(self) -> Formula:
        return partial(mix_planes, weight=self.weight, bias=self.bias)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        # Torch7 reads weightDecay as a whole number, and only as a switch: it adds the weight once for each pixel.
        if step.scale is not None and int(self.weightDecay):
            self._gradient("gradWeight", self.weight).add_(self.weight, alpha=step.scale * input.numel() / self.fanin)
        return super()._backward(input, gradOutput, step)


@register("nn.SpatialColorTransform", when=lambda fields: "linear" in fields)
class SpatialColorTransform(Module):
    """A fixed change of colour space: "rgb2y", "rgb2yuv" or "yuv2rgb". nnx's non-linear ones are not supported.

    Shape: `(3, H, W) -> (1 or 3, H, W)`.
    """

    def __init__(self, type: str) -> None:
        super().__init__()
        if type not in _COLOR_MATRICES:
            raise ValueError(f"the transform is one of {', '.join(_COLOR_MATRICES)}, not {type!r}")
        self.transform, self.islinear = type, True
        self.linear = SpatialLinear(3, len(_COLOR_MATRICES[type]))
        self.linear.weight.copy_(torch.tensor(_COLOR_MATRICES[type]))
        self.linear.bias.zero_()

    def formula(self) -> Formula:
        return self.linear.formula()


@register("nn.SpatialClassifier")
class SpatialClassifier(Framed):
    """Runs `classifier` on the pixels of (planes, height, width), as on a batch of vectors.

    The result is an image again, unless the field `spatialOutput` is false. As in Torch7, `parameters()` leaves
    the classifier's out, although `updateParameters` trains them.

    Shape: `(C, H, W) -> (classes, H, W)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = (
        *("inputF", "inputT", "outputF"),
        *("gradOutputF", "gradOutputT", "gradInputF"),
    )

    def __init__(self, classifier: Module | None = None) -> None:
        self.classifier: Any = Sequential() if classifier is None else classifier
        Module.__init__(self)
        self.modules = [self.classifier]
        self.spatialOutput = True

    def add(self, module: Module) -> SpatialClassifier:
        self.modules[0].add(module)  # type: ignore[attr-defined]
        return self

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        return [], []

    def _frame(self) -> list[Any]:
        return [pixels_as_rows, self.modules[0], rows_as_pixels if self.spatialOutput else _first]

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        self.modules = [self.classifier]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"classifier": self.modules[0]}
