"""Torch7's `nn`, with Lua's names, fields, argument order and defaults."""

from typing import Any as _Any

from . import tables
from .activation import (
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
from .adaptive_pooling import (
    SpatialAdaptiveAveragePooling,
    SpatialAdaptiveMaxPooling,
    SpatialFractionalMaxPooling,
    VolumetricFractionalMaxPooling,
)
from .batch_norm import BatchNormalization, SpatialBatchNormalization, VolumetricBatchNormalization
from .borders import (
    SpatialReflectionPadding,
    SpatialReplicationPadding,
    SpatialZeroPadding,
    VolumetricReplicationPadding,
)
from .bottle import Bottle
from .branching import Concat, DepthConcat, MapTable, Parallel, ParallelTable
from .casting import Convert, Copy, DontCast
from .composite import CReLU, Maxout
from .container import ConcatTable, Container, Decorator, Sequential
from .convolution import (
    SpatialConvolution,
    SpatialConvolutionMM,
    SpatialDilatedConvolution,
    VolumetricConvolution,
    VolumetricDilatedConvolution,
)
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
from .criterion import Criterion
from .debugging import NaN, PrintSize, Profile
from .distance import (
    Cosine,
    CosineDistance,
    DotProduct,
    Euclidean,
    Kmeans,
    Normalize,
    PairwiseDistance,
    WeightedEuclidean,
)
from .elementary import Abs, Exp, Log, Power, Sqrt, Square
from .fft_convolution import SpatialConvolutionFFT
from .full_convolution import SpatialFullConvolution, VolumetricFullConvolution
from .gradients import Constant, CriterionTable, GradientReversal, L1Penalty, ZeroGrad
from .indexing import Index, LookupTable, MaskedSelect, OneHot
from .layer_norm import LayerNormalization
from .linear import Linear
from .local_normalization import (
    SpatialContrastiveNormalization,
    SpatialCrossMapLRN,
    SpatialDivisiveNormalization,
    SpatialSubtractiveNormalization,
)
from .lp_pooling import FeatureLPPooling, SpatialLPPooling
from .max_pooling import SpatialDilatedMaxPooling, SpatialMaxPooling, VolumetricDilatedMaxPooling, VolumetricMaxPooling
from .module import Formula, Module
from .noise import Dropout, RReLU, SpatialDropout, VolumetricDropout, WhiteNoise
from .partial_linear import PartialLinear
from .pooling import SpatialAveragePooling, VolumetricAveragePooling
from .products import MM, MV, Bilinear
from .reduction import Max, Mean, Min, Sum
from .registry import classes_named as _classes_named
from .scaling import Add, AddConstant, CAdd, CMul, Mul, MulConstant
from .shape import (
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
from .softmax import LogSoftMax, SoftMax, SoftMin, SpatialLogSoftMax, SpatialSoftMax
from .sparse import IndexLinear, SparseLinear
from .sparse_convolution import (
    SpatialConvolutionLocal,
    SpatialConvolutionMap,
    SpatialDepthWiseConvolution,
    SpatialFullConvolutionMap,
    SpatialSubSampling,
)
from .spherical import SphericalConvolution, SphericalDeconvolution, SphericalFullyConnected
from .stochastic_gradient import StochasticGradient
from .table import FlattenTable, JoinTable, NarrowTable, SelectTable, SplitTable, ZipTable, ZipTableOneToMany
from .table_arithmetic import (
    CAddTable,
    CAddTensorTable,
    CDivTable,
    CMaxTable,
    CMinTable,
    CMulTable,
    CSubTable,
    MixtureTable,
)
from .temporal import (
    TemporalConvolution,
    TemporalDynamicKMaxPooling,
    TemporalMaxPooling,
    TemporalRowConvolution,
    TemporalSubSampling,
)
from .unpooling import SpatialMaxUnpooling, VolumetricMaxUnpooling
from .upsampling import PixelShuffle, SpatialUpSamplingBilinear, SpatialUpSamplingNearest, UpSampling
from .weight_norm import LinearWeightNorm, WeightNorm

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
