"""clementfarabet's nnx. Most of its image layers take one image, (planes, height, width)."""

from .criteria import DistNLLCriterion, SuperCriterion, TreeNLLCriterion
from .layers import Minus, MultiSoftMax, SaturatedLU, SpatialClassifier, SpatialColorTransform, SpatialLinear
from .normalization import SpatialNormalization
from .resampling import (
    PixelSort,
    SpatialDownSampling,
    SpatialMaxSampling,
    SpatialPadding,
    SpatialReSampling,
    SpatialReSamplingEx,
    SpatialUpSampling,
)
from .side_channel import PullTable, PushTable
from .tree import SoftMaxTree

__all__ = [
    "DistNLLCriterion",
    "Minus",
    "MultiSoftMax",
    "PixelSort",
    "PullTable",
    "PushTable",
    "SaturatedLU",
    "SoftMaxTree",
    "SpatialClassifier",
    "SpatialColorTransform",
    "SpatialDownSampling",
    "SpatialLinear",
    "SpatialMaxSampling",
    "SpatialNormalization",
    "SpatialPadding",
    "SpatialReSampling",
    "SpatialReSamplingEx",
    "SpatialUpSampling",
    "SuperCriterion",
    "TreeNLLCriterion",
]
