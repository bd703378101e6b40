"""clementfarabet's nnx. Most of its image layers take one image, (planes, height, width)."""

from .adaptive import Balance, QDRiemaNNLinear
from .criteria import CTCCriterion, DistMarginCriterion, DistNLLCriterion, SuperCriterion, TreeNLLCriterion
from .layers import Minus, MultiSoftMax, SaturatedLU, SpatialClassifier, SpatialColorTransform, SpatialLinear
from .matching import SpatialGraph, SpatialMatching, SpatialRadialMatching
from .normalization import SpatialNormalization
from .probes import Probe, Tic, Toc
from .resampling import (
    PixelSort,
    SpatialDownSampling,
    SpatialMaxSampling,
    SpatialPadding,
    SpatialReSampling,
    SpatialReSamplingEx,
    SpatialUpSampling,
)
from .scales import SpatialFovea, SpatialPyramid, SpatialRecursiveFovea
from .side_channel import PullTable, PushTable
from .tree import SoftMaxForest, SoftMaxTree

__all__ = [
    "Balance",
    "CTCCriterion",
    "DistMarginCriterion",
    "DistNLLCriterion",
    "Minus",
    "MultiSoftMax",
    "PixelSort",
    "Probe",
    "PullTable",
    "PushTable",
    "QDRiemaNNLinear",
    "SaturatedLU",
    "SoftMaxForest",
    "SoftMaxTree",
    "SpatialClassifier",
    "SpatialColorTransform",
    "SpatialDownSampling",
    "SpatialFovea",
    "SpatialGraph",
    "SpatialLinear",
    "SpatialMatching",
    "SpatialMaxSampling",
    "SpatialNormalization",
    "SpatialPadding",
    "SpatialPyramid",
    "SpatialRadialMatching",
    "SpatialReSampling",
    "SpatialReSamplingEx",
    "SpatialRecursiveFovea",
    "SpatialUpSampling",
    "SuperCriterion",
    "Tic",
    "Toc",
    "TreeNLLCriterion",
]
