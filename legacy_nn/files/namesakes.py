"""Tells our classes from other people's classes of the same name.

Anyone could put a class into `nn`, and many did so before nn itself took the name. The tables give the settings that
every release of a class saved. Buffers and weights are not among them, since files are often stripped of those.
A class that is registered with `when=` needs no row.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor

from .. import nn
from ..nn.core.unknown import learned_fields
from ..packages import char_rnn, stn
from ..t7.assumptions import AssumptionWarning

_WEIGHTLESS = {
    "": """Abs BinActiveZ CAddTable CAddTensorTable CDivTable CMaxTable CMinTable CMulTable CSubTable Contiguous Copy
        CosineDistance DotProduct Exp FlattenTable GatedLinearUnit GradientReversal HardTanh Identity Log LogSigmoid
        LogSoftMax MaskedSelect Minus MixtureTable MultiSoftMax Normalize2 ReLU6 Rectifier Sigmoid SoftMax SoftMin
        SoftPlus SoftSign SpatialLogSoftMax SpatialSoftMax Sqrt Square Squeeze Tanh TanhShrink ZeroGrad ZipTable
        ZipTableOneToMany AffineTransformMatrixGenerator BilinearSamplerBHWD CopyGrad ExpandAs ReverseTable
        StereoJoin1""",
    "H W": "SpatialAdaptiveAveragePooling SpatialAdaptiveMaxPooling",
    "alpha": "ELU",
    "alpha beta k size": "SpatialCrossMapLRN",
    "constant_scalar": "AddConstant MulConstant",
    "dH dW": "SpatialUpSampling",
    "dim": "ArgMax Sort",
    "dim pad": "Padding",
    "dimension": "Index JoinTable Max Mean Min SplitTable Sum",
    "dimension index": "Narrow Select",
    "downscaleFactor": "PixelSort",
    "height width": "AffineGridGeneratorBHWD",
    "index": "SelectTable",
    "inputSize outputSize": "SpatialUpSamplingBilinear UpSampling",
    "kH kT kW": "VolumetricAveragePooling VolumetricDilatedMaxPooling VolumetricMaxPooling",
    "kH kW": "SpatialAveragePooling SpatialDilatedMaxPooling SpatialMaxPooling",
    "kW": "TemporalMaxPooling",
    "l1weight": "L1Penalty",
    "lambda": "HardShrink SoftShrink",
    "length offset": "NarrowTable",
    "lower upper": "RReLU",
    "max_val min_val": "Clamp",
    "mean std": "WhiteNoise",
    "minK": "TemporalDynamicKMaxPooling",
    "nInputDim": "Collapse",
    "negval": "LeakyReLU",
    "nfeatures": "Replicate",
    "norm": "PairwiseDistance",
    "outputSize": "OneHot",
    "p": "Dropout Normalize SpatialDropout TotalDropout VolumetricDropout",
    "pad_b pad_l pad_r pad_t": """SpatialPadding SpatialReflectionPadding SpatialReplicationPadding
        SpatialSymmetricPadding SpatialZeroPadding""",
    "pback pfront": "VolumetricReplicationPadding",
    "permutations": "Transpose",
    "poolSizeH poolSizeW": "SpatialFractionalMaxPooling VolumetricFractionalMaxPooling",
    "pooling": "SpatialMaxUnpooling VolumetricMaxUnpooling",
    "pos": "Unsqueeze",
    "pow": "Power",
    "power stride width": "FeatureLPPooling",
    "prefix": "PrintSize",
    "rH rW": "SpatialDownSampling",
    "scale_factor": "SpatialUpSamplingNearest",
    "size": "Reshape View",
    "sparsityFactor": "NoisyReLU",
    "threshold threshold2 val val2": "SaturatedLU",
    "threshold val": "ReLU Threshold",
    "trans": "MV",
    "transA transB": "MM",
    "upscaleFactor": "PixelShuffle",
    "value": "Constant",
}
_OTHERS = {
    "": "Add Bilinear CMul Cosine Euclidean Linear LinearNoBias LookupTable Mul",
    "criterion": "CriterionTable ModuleCriterion",
    "criterions weights": "MultiCriterion ParallelCriterion SuperCriterion",
    "dilationH dilationW": "SpatialDilatedConvolution VolumetricDilatedConvolution",
    "dim k": "Kmeans",
    "dimension modules": "Concat DepthConcat",
    "eps": "BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization",
    "g v": "LinearWeightNorm WeightNorm",
    "iH iW kH kW": "SpatialConvolutionLocal",
    "inputDimension modules outputDimension": "Parallel",
    "inputFrameSize kW": "TemporalConvolution TemporalRowConvolution TemporalSubSampling",
    "kH kW nInputPlane": "SpatialSubSampling",
    "kH kW nInputPlane nOutputPlane": """SpatialConvolution SpatialConvolutionMM SpatialDepthWiseConvolution
        SpatialFullConvolution VolumetricConvolution VolumetricFullConvolution""",
    "margin": """CosineEmbeddingCriterion HingeEmbeddingCriterion L1HingeEmbeddingCriterion MarginCriterion
        MarginRankingCriterion""",
    "modules": "ConcatTable CReLU LayerNormalization MapTable Maxout ParallelTable Sequential",
    "modules nInputDim": "Bottle",
    "nClasses": "ClassSimplexCriterion",
    "nOutputPlane": "PReLU",
    "nll": "CrossEntropyCriterion",
    "size": "CAdd",
    "sizeAverage": """AbsCriterion BCECriterion ClassNLLCriterion DistKLDivCriterion DistanceRatioCriterion
        MSECriterion MultiMarginCriterion SmoothL1Criterion SoftMarginCriterion SpatialClassNLLCriterion""",
}


def _by_class(table: dict[str, str]) -> dict[type, set[str]]:
    return {getattr(nn, name): set(fields.split()) for fields, names in table.items() for name in names.split()}


_weightless = _by_class(_WEIGHTLESS) | {char_rnn.OneHot: {"outputSize"}}
_settings = _by_class(_OTHERS) | _weightless

# Classes with a namesake that has the same fields and other maths.
_ASSUMED: dict[type, str] = {
    stn.BilinearSamplerBHWD: "nn.BilinearSamplerBHWD is taken to be stn's, whose grid runs from -1 to 1. "
    "Optical flow projects have a class with the same name and fields that takes a flow in pixels",
}


def fits(cls: type, fields: Mapping[str, Any]) -> bool:
    """Whether a saved object has the settings of `cls`, and no weights or layers that `cls` would ignore."""
    if cls not in _settings:
        return True
    return fields.keys() >= _settings[cls] and not (issubclass(cls, nn.Module) and _ignored_parts(cls, fields))


def _ignored_parts(cls: type[nn.Module], fields: Mapping[str, Any]) -> set[str]:
    learned = {name for name, _ in learned_fields(fields)} - set(cls._torch7_buffers)
    if cls not in _weightless:
        return learned - {"weight", "bias", *_settings[cls], *(name for name, _ in cls._parameter_fields)}
    # Files are often stripped of their gradients.
    weights = {name for name in ("weight", "bias") if isinstance(fields.get(name), Tensor) and fields[name].numel()}
    return learned | weights | ({"modules"} if isinstance(fields.get("modules"), list) and fields["modules"] else set())


def warn_of_assumed_packages(objects: Iterable[object], source: str) -> None:
    for cls in _ASSUMED.keys() & set(map(type, objects)):
        advice = "If the model comes from one, give its Lua as lua= or register its class."
        warnings.warn(f"{source}: {_ASSUMED[cls]}. {advice}", AssumptionWarning, stacklevel=5)
