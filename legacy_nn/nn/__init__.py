"""Torch7's `nn`, with Lua's names, fields, argument order and defaults."""

from importlib import import_module as _import_module
from typing import Any as _Any

from . import tables
from .core.container import ConcatTable, Container, Decorator, Sequential
from .core.criterion import Criterion
from .core.module import Formula, Module, Replayed
from .core.registry import classes_named as _classes_named
from .criteria.classes import (
    ClassNLLCriterion,
    ClassSimplexCriterion,
    CrossEntropyCriterion,
    MultiLabelMarginCriterion,
    MultiMarginCriterion,
    SpatialClassNLLCriterion,
)
from .criteria.composite import ModuleCriterion, MultiCriterion, ParallelCriterion
from .criteria.pairs import (
    CosineEmbeddingCriterion,
    DistanceRatioCriterion,
    L1HingeEmbeddingCriterion,
    MarginRankingCriterion,
)
from .criteria.pointwise import (
    AbsCriterion,
    BCECriterion,
    DistKLDivCriterion,
    HingeEmbeddingCriterion,
    L1Cost,
    MarginCriterion,
    MSECriterion,
    MultiLabelSoftMarginCriterion,
    SmoothL1Criterion,
    SoftMarginCriterion,
    SpatialAutoCropMSECriterion,
    WeightedMSECriterion,
)
from .layers.activation import (
    ELU,
    Clamp,
    GatedLinearUnit,
    HardShrink,
    HardTanh,
    LeakyReLU,
    LogSigmoid,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SoftPlus,
    SoftShrink,
    SoftSign,
    Tanh,
    TanhShrink,
    Threshold,
)
from .layers.bottle import Bottle
from .layers.branching import Concat, DepthConcat, MapTable, Parallel, ParallelTable
from .layers.casting import Convert, Copy, DontCast
from .layers.composite import CReLU, Maxout
from .layers.debugging import NaN, PrintSize, Profile
from .layers.distance import (
    Cosine,
    CosineDistance,
    DotProduct,
    Euclidean,
    Kmeans,
    Normalize,
    PairwiseDistance,
    WeightedEuclidean,
)
from .layers.elementary import Abs, Exp, Log, Power, Sqrt, Square
from .layers.gradients import Constant, CriterionTable, GradientReversal, L1Penalty, ZeroGrad
from .layers.indexing import Index, LookupTable, MaskedSelect, OneHot
from .layers.layer_norm import LayerNormalization
from .layers.linear import Linear
from .layers.noise import Dropout, RReLU, SpatialDropout, VolumetricDropout, WhiteNoise
from .layers.partial_linear import PartialLinear
from .layers.products import MM, MV, Bilinear
from .layers.reduction import Max, Mean, Min, Sum
from .layers.scaling import Add, AddConstant, CAdd, CMul, Mul, MulConstant
from .layers.shape import (
    Collapse,
    Contiguous,
    Identity,
    Narrow,
    Padding,
    Replicate,
    Reshape,
    Select,
    Squeeze,
    Transpose,
    Unsqueeze,
    View,
)
from .layers.softmax import LogSoftMax, SoftMax, SoftMin, SpatialLogSoftMax, SpatialSoftMax
from .layers.sparse import IndexLinear, SparseLinear
from .layers.table import FlattenTable, JoinTable, NarrowTable, SelectTable, SplitTable, ZipTable, ZipTableOneToMany
from .layers.table_arithmetic import (
    CAddTable,
    CAddTensorTable,
    CDivTable,
    CMaxTable,
    CMinTable,
    CMulTable,
    CSubTable,
    MixtureTable,
)
from .layers.weight_norm import LinearWeightNorm, WeightNorm
from .spatial.adaptive_pooling import (
    SpatialAdaptiveAveragePooling,
    SpatialAdaptiveMaxPooling,
    SpatialFractionalMaxPooling,
    VolumetricFractionalMaxPooling,
)
from .spatial.batch_norm import BatchNormalization, SpatialBatchNormalization, VolumetricBatchNormalization
from .spatial.borders import (
    SpatialReflectionPadding,
    SpatialReplicationPadding,
    SpatialZeroPadding,
    VolumetricReplicationPadding,
)
from .spatial.convolution import (
    SpatialConvolution,
    SpatialConvolutionMM,
    SpatialDilatedConvolution,
    VolumetricConvolution,
    VolumetricDilatedConvolution,
)
from .spatial.fft_convolution import SpatialConvolutionFFT
from .spatial.full_convolution import SpatialFullConvolution, VolumetricFullConvolution
from .spatial.local_normalization import (
    SpatialContrastiveNormalization,
    SpatialCrossMapLRN,
    SpatialDivisiveNormalization,
    SpatialSubtractiveNormalization,
)
from .spatial.lp_pooling import FeatureLPPooling, SpatialLPPooling
from .spatial.max_pooling import (
    SpatialDilatedMaxPooling,
    SpatialMaxPooling,
    VolumetricDilatedMaxPooling,
    VolumetricMaxPooling,
)
from .spatial.pooling import SpatialAveragePooling, VolumetricAveragePooling
from .spatial.sparse_convolution import (
    SpatialConvolutionLocal,
    SpatialConvolutionMap,
    SpatialDepthWiseConvolution,
    SpatialFullConvolutionMap,
    SpatialSubSampling,
)
from .spatial.spherical import SphericalConvolution, SphericalDeconvolution, SphericalFullyConnected
from .spatial.temporal import (
    TemporalConvolution,
    TemporalDynamicKMaxPooling,
    TemporalMaxPooling,
    TemporalRowConvolution,
    TemporalSubSampling,
)
from .spatial.unpooling import SpatialMaxUnpooling, VolumetricMaxUnpooling
from .spatial.upsampling import PixelShuffle, SpatialUpSamplingBilinear, SpatialUpSamplingNearest, UpSampling
from .stochastic_gradient import StochasticGradient

__all__ = [
    "ELU",
    "MM",
    "MV",
    "Abs",
    "AbsCriterion",
    "Add",
    "AddConstant",
    "BCECriterion",
    "BatchNormalization",
    "Bilinear",
    "Bottle",
    "CAdd",
    "CAddTable",
    "CAddTensorTable",
    "CDivTable",
    "CMaxTable",
    "CMinTable",
    "CMul",
    "CMulTable",
    "CReLU",
    "CSubTable",
    "Clamp",
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "Collapse",
    "Concat",
    "ConcatTable",
    "Constant",
    "Container",
    "Contiguous",
    "Convert",
    "Copy",
    "Cosine",
    "CosineDistance",
    "CosineEmbeddingCriterion",
    "Criterion",
    "CriterionTable",
    "CrossEntropyCriterion",
    "Decorator",
    "DepthConcat",
    "DistKLDivCriterion",
    "DistanceRatioCriterion",
    "DontCast",
    "DotProduct",
    "Dropout",
    "Euclidean",
    "Exp",
    "FeatureLPPooling",
    "FlattenTable",
    "Formula",
    "GatedLinearUnit",
    "GradientReversal",
    "HardShrink",
    "HardTanh",
    "HingeEmbeddingCriterion",
    "Identity",
    "Index",
    "IndexLinear",
    "JoinTable",
    "Kmeans",
    "L1Cost",
    "L1HingeEmbeddingCriterion",
    "L1Penalty",
    "LayerNormalization",
    "LeakyReLU",
    "Linear",
    "LinearWeightNorm",
    "Log",
    "LogSigmoid",
    "LogSoftMax",
    "LookupTable",
    "MSECriterion",
    "MapTable",
    "MarginCriterion",
    "MarginRankingCriterion",
    "MaskedSelect",
    "Max",
    "Maxout",
    "Mean",
    "Min",
    "MixtureTable",
    "Module",
    "ModuleCriterion",
    "Mul",
    "MulConstant",
    "MultiCriterion",
    "MultiLabelMarginCriterion",
    "MultiLabelSoftMarginCriterion",
    "MultiMarginCriterion",
    "NaN",
    "Narrow",
    "NarrowTable",
    "Normalize",
    "OneHot",
    "PReLU",
    "Padding",
    "PairwiseDistance",
    "Parallel",
    "ParallelCriterion",
    "ParallelTable",
    "PartialLinear",
    "PixelShuffle",
    "Power",
    "PrintSize",
    "Profile",
    "RReLU",
    "ReLU",
    "ReLU6",
    "Replayed",
    "Replicate",
    "Reshape",
    "Select",
    "SelectTable",
    "Sequential",
    "Sigmoid",
    "SmoothL1Criterion",
    "SoftMarginCriterion",
    "SoftMax",
    "SoftMin",
    "SoftPlus",
    "SoftShrink",
    "SoftSign",
    "SparseLinear",
    "SpatialAdaptiveAveragePooling",
    "SpatialAdaptiveMaxPooling",
    "SpatialAutoCropMSECriterion",
    "SpatialAveragePooling",
    "SpatialBatchNormalization",
    "SpatialClassNLLCriterion",
    "SpatialContrastiveNormalization",
    "SpatialConvolution",
    "SpatialConvolutionFFT",
    "SpatialConvolutionLocal",
    "SpatialConvolutionMM",
    "SpatialConvolutionMap",
    "SpatialCrossMapLRN",
    "SpatialDepthWiseConvolution",
    "SpatialDilatedConvolution",
    "SpatialDilatedMaxPooling",
    "SpatialDivisiveNormalization",
    "SpatialDropout",
    "SpatialFractionalMaxPooling",
    "SpatialFullConvolution",
    "SpatialFullConvolutionMap",
    "SpatialLPPooling",
    "SpatialLogSoftMax",
    "SpatialMaxPooling",
    "SpatialMaxUnpooling",
    "SpatialReflectionPadding",
    "SpatialReplicationPadding",
    "SpatialSoftMax",
    "SpatialSubSampling",
    "SpatialSubtractiveNormalization",
    "SpatialUpSamplingBilinear",
    "SpatialUpSamplingNearest",
    "SpatialZeroPadding",
    "SphericalConvolution",
    "SphericalDeconvolution",
    "SphericalFullyConnected",
    "SplitTable",
    "Sqrt",
    "Square",
    "Squeeze",
    "StochasticGradient",
    "Sum",
    "Tanh",
    "TanhShrink",
    "TemporalConvolution",
    "TemporalDynamicKMaxPooling",
    "TemporalMaxPooling",
    "TemporalRowConvolution",
    "TemporalSubSampling",
    "Threshold",
    "Transpose",
    "Unsqueeze",
    "UpSampling",
    "View",
    "VolumetricAveragePooling",
    "VolumetricBatchNormalization",
    "VolumetricConvolution",
    "VolumetricDilatedConvolution",
    "VolumetricDilatedMaxPooling",
    "VolumetricDropout",
    "VolumetricFractionalMaxPooling",
    "VolumetricFullConvolution",
    "VolumetricMaxPooling",
    "VolumetricMaxUnpooling",
    "VolumetricReplicationPadding",
    "WeightNorm",
    "WeightedEuclidean",
    "WeightedMSECriterion",
    "WhiteNoise",
    "ZeroGrad",
    "ZipTable",
    "ZipTableOneToMany",
    "tables",
]


def __getattr__(name: str) -> _Any:
    """Add-on packages put their classes into `nn`, as they did in Lua."""
    # A class that only answers to this name in old files does not count.
    classes = [cls for cls in _classes_named(f"nn.{name}") if cls._typename == f"nn.{name}"]
    if len(classes) == 1:
        return classes[0]
    if classes:
        places = ", ".join(f"{cls.__module__}.{cls.__name__}" for cls in classes)
        raise AttributeError(f"several packages define nn.{name}: choose among {places}")
    raise AttributeError(f"module 'legacy_nn.nn' has no attribute {name!r}")


# That must not depend on what else a program has imported. They build on this module, so they come last.
_import_module("legacy_nn.packages")
