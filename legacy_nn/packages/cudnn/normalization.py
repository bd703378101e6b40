"""cudnn's normalisations."""

from __future__ import annotations

from typing import ClassVar

from ...nn.core.arguments import default
from ...nn.core.registry import register
from ...nn.spatial import batch_norm, local_normalization

__all__ = ["BatchNormalization", "SpatialBatchNormalization", "SpatialCrossMapLRN", "VolumetricBatchNormalization"]


@register("cudnn.BatchNormalization")
class BatchNormalization(batch_norm.BatchNormalization):
    """nn's, except that in training a batch of one uses its own statistics too.

    Shape: `(N, nOutput)`, unchanged.
    """

    _smallest_batch: ClassVar[int] = 1
    _changed_in_last_release: ClassVar[bool] = False


@register("cudnn.SpatialBatchNormalization")
class SpatialBatchNormalization(batch_norm.SpatialBatchNormalization):
    """The same as nn's.

    Shape: `([N,] nOutput, H, W)`, unchanged.
    """

    _changed_in_last_release: ClassVar[bool] = False


@register("cudnn.VolumetricBatchNormalization")
class VolumetricBatchNormalization(batch_norm.VolumetricBatchNormalization):
    """The same as nn's.

    Shape: `([N,] nOutput, T, H, W)`, unchanged.
    """

    _changed_in_last_release: ClassVar[bool] = False
    _version: ClassVar[int] = 2


@register("cudnn.SpatialCrossMapLRN")
class SpatialCrossMapLRN(local_normalization.SpatialCrossMapLRN):
    """nn's, with a default size.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    def __init__(
        self, size: int | None = 5, alpha: float | None = 1e-4, beta: float | None = 0.75, k: float | None = 1
    ) -> None:
        super().__init__(default(size, 5), alpha, beta, k)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if "K" in vars(self):
            self.k = vars(self).pop("K")
