"""cudnn's softmax layers, and the criteria that are built on them."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from ...functional.activation import log_softmax, softmax
from ...functional.cudnn import sample_softmax, spatial_cross_entropy, volume_softmax, volumetric_cross_entropy
from ...nn.core.criterion import Criterion
from ...nn.core.module import Formula, Module
from ...nn.core.registry import register
from ...nn.criteria.classes import SpatialClassNLLCriterion

__all__ = [
    "LogSoftMax",
    "SoftMax",
    "SpatialCrossEntropyCriterion",
    "SpatialLogSoftMax",
    "SpatialSoftMax",
    "VolumetricCrossEntropyCriterion",
    "VolumetricLogSoftMax",
    "VolumetricSoftMax",
]

_LOG = "CUDNN_SOFTMAX_LOG"
_WHOLE_SAMPLE = "CUDNN_SOFTMAX_MODE_INSTANCE"


@register("cudnn.SpatialSoftMax")
class SpatialSoftMax(Module):
    """Softmax over the C of (C), (N, C), (C, H, W) or (N, C, H, W). `fast` makes no difference here.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_gradOutput",)
    # What a class insists on, whatever its fields say.
    _forced: ClassVar[tuple[str, ...]] = ()

    algorithm: str = "CUDNN_SOFTMAX_ACCURATE"
    mode: str | None = None

    def __init__(self, fast: bool | None = False) -> None:
        super().__init__()
        if fast:
            self.algorithm = "CUDNN_SOFTMAX_FAST"

    def formula(self) -> Formula:
        settings = (*self._forced, self.algorithm, self.mode)
        if _WHOLE_SAMPLE in settings:
            return partial(sample_softmax, log=_LOG in settings)
        return partial(log_softmax if _LOG in settings else softmax)


@register("cudnn.SpatialLogSoftMax")
class SpatialLogSoftMax(SpatialSoftMax):
    """The logarithm of SpatialSoftMax.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    algorithm: str = _LOG

    def __init__(self, fast: bool | None = False) -> None:
        super().__init__()


@register("cudnn.SoftMax")
class SoftMax(SpatialSoftMax):
    """Softmax over everything in a sample: unlike nn's, over the height and width of an image as well.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    _forced: ClassVar[tuple[str, ...]] = (_WHOLE_SAMPLE,)


@register("cudnn.LogSoftMax")
class LogSoftMax(SpatialSoftMax):
    """The logarithm of SoftMax.

    Shape: `([N,] C) or ([N,] C, H, W)`, unchanged.
    """

    _forced: ClassVar[tuple[str, ...]] = (_WHOLE_SAMPLE, _LOG)


@register("cudnn.VolumetricSoftMax")
class VolumetricSoftMax(Module):
    """Softmax over the C of (C, T, H, W) or (N, C, T, H, W).

    Shape: `([N,] C, T, H, W)`, unchanged.
    """

    def __init__(self, fast: bool | None = False) -> None:
        super().__init__()
        self.ssm = SpatialSoftMax(fast)

    def formula(self) -> Formula:
        return partial(volume_softmax, log=self.ssm.algorithm == _LOG)

    def clearState(self) -> VolumetricSoftMax:
        self.ssm.clearState()
        return super().clearState()


@register("cudnn.VolumetricLogSoftMax")
class VolumetricLogSoftMax(VolumetricSoftMax):
    """The logarithm of VolumetricSoftMax.

    Shape: `([N,] C, T, H, W)`, unchanged.
    """

    def __init__(self, fast: bool | None = False) -> None:
        super().__init__()
        self.ssm.algorithm = _LOG


@register("cudnn.SpatialCrossEntropyCriterion")
class SpatialCrossEntropyCriterion(Criterion):
    """Cross-entropy at each pixel, for scores (batch, classes, height, width) and labels (batch, height, width).

    Shape: `(N, C, H, W), (N, H, W) -> loss`.
    """

    sizeAverage: bool = False

    def __init__(self, weights: Tensor | None = None) -> None:
        super().__init__()
        self.slsm, self.nll = SpatialLogSoftMax(), SpatialClassNLLCriterion(weights)
        self.sizeAverage = True

    def _options(self) -> dict[str, Any]:
        return {"weights": self.nll.weights, "average": bool(self.sizeAverage)}

    def formula(self) -> Formula:
        return partial(spatial_cross_entropy, **self._options())


@register("cudnn.VolumetricCrossEntropyCriterion")
class VolumetricCrossEntropyCriterion(Criterion):
    """The SpatialCrossEntropyCriterion in `scec`, for scores (batch, classes, time, height, width).

    Shape: `(N, C, T, H, W), (N, T, H, W) -> loss`.
    """

    def __init__(self, weights: Tensor | None = None) -> None:
        super().__init__()
        self.scec = SpatialCrossEntropyCriterion(weights)

    def formula(self) -> Formula:
        return partial(volumetric_cross_entropy, **self.scec._options())
