"""Element-Research's dpnn."""

from . import methods as methods
from .composite import FireModule, Inception, Serial
from .criteria import BinaryLogisticRegression, SpatialBinaryLogisticRegression
from .layers import (
    ArgMax,
    CategoricalEntropy,
    Clip,
    ReverseTable,
    SpatialBinaryConvolution,
    SpatialFeatNormalization,
    SpatialGlimpse,
)
from .nce import NCECriterion, NCEModule
from .noise import PCAColorTransform, SimpleColorTransform, SpatialRegionDropout, SpatialUniformCrop, TotalDropout
from .reinforce import (
    BinaryClassReward,
    ReinforceBernoulli,
    ReinforceCategorical,
    ReinforceGamma,
    ReinforceNormal,
    VRClassReward,
)

__all__ = [
    "ArgMax",
    "BinaryClassReward",
    "BinaryLogisticRegression",
    "CategoricalEntropy",
    "Clip",
    "FireModule",
    "Inception",
    "NCECriterion",
    "NCEModule",
    "PCAColorTransform",
    "ReinforceBernoulli",
    "ReinforceCategorical",
    "ReinforceGamma",
    "ReinforceNormal",
    "ReverseTable",
    "Serial",
    "SimpleColorTransform",
    "SpatialBinaryConvolution",
    "SpatialBinaryLogisticRegression",
    "SpatialFeatNormalization",
    "SpatialGlimpse",
    "SpatialRegionDropout",
    "SpatialUniformCrop",
    "TotalDropout",
    "VRClassReward",
]
