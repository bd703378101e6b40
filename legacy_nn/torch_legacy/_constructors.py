"""PyTorch 0.4's constructors, where their arguments or defaults are not Lua's. Each gives the layer in Lua's terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import nn
from ..nn.core.arguments import default
from ..t7.layout import tensor_type
from ._fields import from_one as _up


def _with(layer: Any, **fields: Any) -> Any:
    vars(layer).update(fields)
    return layer


def _type_name(cls: Any) -> str:
    return tensor_type(cls.dtype, cls.is_cuda)


def _dilated_convolution(
    nInputPlane: int,
    nOutputPlane: int,
    kW: int,
    kH: int,
    dW: int = 1,
    dH: int = 1,
    padW: int = 0,
    padH: int | None = None,
    dilationH: int = 1,
    dilationW: int | None = None,
) -> Any:
    dilation = default(dilationW, dilationH), dilationH
    return nn.SpatialDilatedConvolution(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, *dilation)


def _full_convolution(
    nInputPlane: int,
    nOutputPlane: int,
    kW: int,
    kH: int,
    dW: int = 1,
    dH: int = 1,
    padW: int = 0,
    padH: int | None = None,
    adjW: int = 0,
    adjH: int = 0,
) -> Any:
    return nn.SpatialFullConvolution(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, default(padH, padW), adjW, adjH)


def _volumetric_average_pooling(
    kT: int,
    kW: int,
    kH: int,
    dT: int | None = None,
    dW: int | None = None,
    dH: int | None = None,
    padT: int = 0,
    padW: int = 0,
    padH: int = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    layer = nn.VolumetricAveragePooling(kT, kW, kH, dT, dW, dH)
    return _with(layer, padT=padT, padW=padW, padH=padH, ceil_mode=ceil_mode, count_include_pad=count_include_pad)


def _linked(cls: Any) -> Callable[..., Any]:
    return lambda conMatrix, kW, kH, dW=1, dH=1: cls(conMatrix + 1, kW, kH, dW, dH)


def _margined(cls: Any, usual: float) -> Callable[..., Any]:
    return lambda margin=usual, sizeAverage=True: _with(cls(margin), sizeAverage=sizeAverage)


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    # Containers
    "Container": lambda: nn.Container(),
    "Sequential": lambda: nn.Sequential(),
    "ConcatTable": lambda: nn.ConcatTable(),
    "ParallelTable": lambda: nn.ParallelTable(),
    "Concat": lambda dimension: nn.Concat(_up(dimension)),
    "DepthConcat": lambda dimension: nn.DepthConcat(_up(dimension)),
    "Parallel": lambda inputDimension, outputDimension: nn.Parallel(_up(inputDimension), _up(outputDimension)),
    "SpatialLPPooling": nn.SpatialLPPooling,
    # Activations
    "AddConstant": lambda constant_scalar, inplace=False: nn.AddConstant(constant_scalar, inplace),
    "Dropout": lambda p=0.5, inplace=False: nn.Dropout(p, False, inplace),
    "GradientReversal": lambda lambd=1: nn.GradientReversal(lambd),
    "HardShrink": lambda lambd=0.5: nn.HardShrink(lambd),
    "LeakyReLU": lambda negval=0.01, inplace=False: nn.LeakyReLU(negval, inplace),
    "LogSoftMax": lambda dim=None: _with(nn.LogSoftMax(), dim=dim),
    "MulConstant": lambda constant_scalar, inplace=False: nn.MulConstant(constant_scalar, inplace),
    "RReLU": lambda lower=1 / 8, upper=1 / 3, inplace=False: nn.RReLU(lower, upper, inplace),
    "Threshold": lambda threshold=0, value=0, inplace=False: nn.Threshold(threshold, value, inplace),
    "ReLU": lambda inplace=False: nn.ReLU(inplace),
    "SoftMax": lambda dim=None: _with(nn.SoftMax(), dim=dim),
    "SoftMin": lambda dim=None: _with(nn.SoftMin(), dim=dim),
    "SoftPlus": lambda beta=1, threshold=20: _with(nn.SoftPlus(beta), threshold=threshold),
    "SoftShrink": lambda lambd=0.5: nn.SoftShrink(lambd),
    "Sqrt": lambda b=0, eps=0: nn.Sqrt(eps),
    # Shapes and tables
    "CAddTable": lambda inplace=False: nn.CAddTable(inplace),
    "Copy": lambda intype, outtype, dontCast=False: nn.Copy(_type_name(intype), _type_name(outtype), True, dontCast),
    "Index": lambda dimension: nn.Index(_up(dimension)),
    "JoinTable": lambda dimension: nn.JoinTable(_up(dimension)),
    "Max": lambda dimension=0: nn.Max(_up(dimension)),
    "Min": lambda dimension=0: nn.Min(_up(dimension)),
    "Sum": lambda dimension=0, sizeAverage=False: nn.Sum(_up(dimension), None, sizeAverage),
    "Mean": lambda dimension: nn.Mean(_up(dimension)),
    "MixtureTable": lambda dim=1: nn.MixtureTable(_up(dim)),
    "Narrow": lambda dimension, offset, length=1: nn.Narrow(_up(dimension), _up(offset), length),
    "NarrowTable": lambda offset, length=1: nn.NarrowTable(_up(offset), length),
    "Padding": lambda dim, pad, value=0, index=0, nInputDim=0: nn.Padding(
        _up(dim), pad, nInputDim or None, value, _up(index)
    ),
    "Replicate": lambda nf, dim=0: nn.Replicate(nf, _up(dim)),
    "Reshape": lambda *size: nn.Reshape(*size, batchMode=True),
    "Select": lambda dimension, index: nn.Select(_up(dimension), _up(index)),
    "SelectTable": lambda index: nn.SelectTable(_up(index)),
    "SplitTable": lambda dimension: nn.SplitTable(_up(dimension)),
    "Squeeze": lambda dim=None: nn.Squeeze(_up(dim)),
    "Transpose": lambda *swaps: nn.Transpose(*_up(swaps)),
    "Unsqueeze": lambda dim: nn.Unsqueeze(_up(dim)),
    "View": nn.View,
    # Layers with weights, and pooling
    "CMul": nn.CMul,
    "LookupTable": lambda nIndex, nOutput, paddingValue=-1, maxNorm=None, normType=None: nn.LookupTable(
        nIndex, nOutput, paddingValue + 1, maxNorm, normType
    ),
    "PartialLinear": nn.PartialLinear,
    "SpatialAdaptiveMaxPooling": lambda w, h: nn.SpatialAdaptiveMaxPooling(w, h),
    "SpatialContrastiveNormalization": lambda nInputPlane=1, kernel=None, threshold=1e-4, thresval=1e-4: (
        nn.SpatialContrastiveNormalization(nInputPlane, kernel, threshold, thresval or threshold)
    ),
    "SpatialConvolutionMap": _linked(nn.SpatialConvolutionMap),
    "SpatialDilatedConvolution": _dilated_convolution,
    "SpatialFullConvolution": _full_convolution,
    "SpatialFullConvolutionMap": _linked(nn.SpatialFullConvolutionMap),
    "VolumetricAveragePooling": _volumetric_average_pooling,
    # Criteria
    "ClassNLLCriterion": lambda weights=None, sizeAverage=True, ignore_index=-100: nn.ClassNLLCriterion(
        weights, sizeAverage, ignore_index + 1
    ),
    "ClassSimplexCriterion": nn.ClassSimplexCriterion,
    "CosineEmbeddingCriterion": _margined(nn.CosineEmbeddingCriterion, 0),
    "CrossEntropyCriterion": lambda weights=None: _with(
        nn.CrossEntropyCriterion(), nll=nn.ClassNLLCriterion(weights, True, -99)
    ),
    "DistKLDivCriterion": lambda sizeAverage=True: _with(nn.DistKLDivCriterion(), sizeAverage=sizeAverage),
    "HingeEmbeddingCriterion": _margined(nn.HingeEmbeddingCriterion, 1),
    # PyTorch 0.4 took this flag and averaged all the same.
    "MarginCriterion": lambda margin=1, sizeAverage=True: nn.MarginCriterion(margin),
    "MarginRankingCriterion": _margined(nn.MarginRankingCriterion, 0),
    "MultiLabelMarginCriterion": lambda sizeAverage=True: _with(
        nn.MultiLabelMarginCriterion(), sizeAverage=sizeAverage
    ),
    "MultiMarginCriterion": lambda p=1, weights=None, margin=1, sizeAverage=True: _with(
        nn.MultiMarginCriterion(p, weights, margin), sizeAverage=sizeAverage
    ),
    "SpatialClassNLLCriterion": lambda weights=None, sizeAverage=True, ignore_index=-100: _with(
        nn.SpatialClassNLLCriterion(weights, sizeAverage), ignore_index=ignore_index
    ),
    "WeightedMSECriterion": lambda weight, sizeAverage=True: _with(
        nn.WeightedMSECriterion(weight), sizeAverage=sizeAverage
    ),
}
