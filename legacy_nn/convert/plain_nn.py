"""Rewrites a GPU-saved checkpoint in plain nn classes, for a Torch7 that has no GPU."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import reduce, singledispatch
from typing import Any

import torch
from torch import Tensor

from .. import nn
from ..checking.example_input import example_input
from ..files.arrays import for_model
from ..files.checkpoint import find_models
from ..functional.activation import log_softmax
from ..functional.cudnn import sample_softmax
from ..nn.core.activity import Activity, map_tensors
from ..nn.core.base import Layer
from ..nn.core.paths import walk, watching
from ..nn.spatial.convolution import Convolution
from ..nn.spatial.full_convolution import FullConvolution
from ..nn.spatial.max_pooling import MaxPooling
from ..packages import ccn2, cudnn, cunn, cunnx, inn
from ..t7.errors import printable
from ..t7.traversal import holders, tensors_in
from ..t7.values import field_defaults, typename
from .checking import checked_error, expected_output
from .errors import Refusal, Unconvertible, reason_for, refuse

# The classes that Torch7 cannot load without a GPU.
_GPU_ONLY = {getattr(package, name) for package in (ccn2, cudnn, cunn, cunnx, inn) for name in package.__all__}
# Fields that only cudnn reads, or that nn would read differently.
_GPU_FIELDS = ("groups", "padding", "mode", "iSize", "fmode", "bdmode", "bwmode", "fastest_mode", "_py_origin")


def to_plain_nn(value: Any, examples: Mapping[str, Activity] | None = None) -> Any:
    """A copy of a model or a checkpoint in which the classes that need a GPU are plain nn ones, for `save`.

    Buffers are cleared, half precision becomes float, and all else is kept. The copy shares its weights with `value`.
    Each model is checked against the original, where an input for it is given or can be inferred.

    Args:
        value: What `load` gave.
        examples: An input for each model, by its dotted key in `value`. A bare model's key is "".

    Raises:
        ConversionError: It lists the layers that nn cannot express, such as cudnn's recurrent ones.
    """
    plain = copy.deepcopy(value, {id(tensor): tensor for holder in holders(value) for tensor in tensors_in(holder)})
    originals, models = find_models(value), find_models(plain)
    places: dict[int, str] = {}
    ranks: dict[int, int] = {}
    inputs: dict[str, Activity] = {}
    for key, model in models.items():
        model.clearState()
        if any(weight.dtype == torch.float16 for weight in model.parameters()[0]):
            model.to(torch.float32)
        places |= {id(layer): ".".join(filter(None, [key, path])) for path, _, layer in walk(model)}
        inputs[key] = (examples or {}).get(key)
        if inputs[key] is None and model.parameters()[0]:
            inputs[key] = example_input(originals[key])
        ranks |= {} if inputs[key] is None else _softmax_ranks(model, inputs[key])
    refusals = []
    for layer in [holder for holder in holders(plain) if isinstance(holder, Layer)]:
        try:
            _become(layer, _plain(layer, ranks.get(id(layer))))
        except (Unconvertible, ValueError, RuntimeError) as error:
            refusals.append(Refusal(places.get(id(layer), ""), str(typename(layer)), reason_for(error)))
    refuse(refusals, "find plain nn for")
    for key, input in inputs.items():
        if input is not None and (want := _output(originals[key], input)) is not None:
            checked_error(_output(models[key], input), want)
    return plain


def _output(model: nn.Module, input: Activity) -> Activity:
    return expected_output(model, for_model(input, model))


def _softmax_ranks(model: nn.Module, input: Activity) -> dict[int, int]:
    """The rank that each of cudnn's softmax layers sees, by its id."""
    twin = model.clone().evaluate()
    layers = zip(model.listModules(), twin.listModules(), strict=True)
    copies = {id(layer): copy for layer, copy in layers if isinstance(layer, cudnn.SpatialSoftMax)}
    with watching(copies.values(), keep=Tensor.dim) as ranks:
        if copies:
            twin.forward(map_tensors(torch.clone, for_model(input, twin)))
    return {key: max(ranks[id(copy)]) for key, copy in copies.items() if ranks[id(copy)]}


def _become(layer: Layer, plain: Layer) -> None:
    """Change `layer` itself, so that all that refers to it follows: containers, graph nodes and other fields."""
    if plain is not layer:
        kept = {name: value for name, value in vars(layer).items() if name in ("name", "train")}
        layer.__class__, layer.__dict__ = type(plain), vars(plain) | kept


def _chain(*modules: nn.Module, like: Layer) -> nn.Module:
    """`modules` in turn. Their buffers get the number type of `like`, as Torch7 requires."""
    whole = modules[0] if len(modules) == 1 else reduce(nn.Sequential.add, modules, nn.Sequential())
    return whole.to(like._prototype().dtype)


def _recast(layer: Layer, cls: type[Any], **fields: Any) -> Any:
    plain = object.__new__(cls)
    own = field_defaults(type(layer)) | vars(layer)
    vars(plain).update({name: value for name, value in own.items() if name not in _GPU_FIELDS} | fields)
    return plain


def _padding(amounts: Sequence[int], value: float) -> list[nn.Module]:
    """Layers that pad both ends of all but the first of a sample's dimensions."""
    sides = [(dim, side) for dim, amount in enumerate(amounts, 2) for side in (-amount, amount) if side]
    return [nn.Padding(dim, side, len(amounts) + 1, value) for dim, side in sides]


@singledispatch
def _plain(layer: Any, rank: int | None) -> Layer:
    """The plain layer that computes what `layer` does. `rank` is that of a softmax's input, if known."""
    if type(layer) in _SAME_FIELDS:
        return _recast(layer, _SAME_FIELDS[type(layer)])  # type: ignore[no-any-return]
    if type(layer) in _GPU_ONLY:
        raise Unconvertible("nn has no such layer")
    return layer  # type: ignore[no-any-return]


_SAME_FIELDS: dict[type, type] = {
    cudnn.ReLU: nn.ReLU,
    cudnn.BatchNormalization: nn.BatchNormalization,
    cudnn.SpatialBatchNormalization: nn.SpatialBatchNormalization,
    cudnn.VolumetricBatchNormalization: nn.VolumetricBatchNormalization,
    cudnn.SpatialCrossMapLRN: nn.SpatialCrossMapLRN,
    inn.SpatialCrossResponseNormalization: nn.SpatialCrossMapLRN,
    inn.SpatialMaxPooling: nn.SpatialMaxPooling,
    inn.SpatialAveragePooling: nn.SpatialAveragePooling,
    inn.SpatialSameResponseNormalization: nn.Sequential,
    cudnn.Tanh: nn.Tanh,
    cudnn.Sigmoid: nn.Sigmoid,
}
_CONVOLUTIONS: dict[type, type] = {
    cudnn.SpatialConvolution: nn.SpatialConvolution,
    cudnn.SpatialDilatedConvolution: nn.SpatialDilatedConvolution,
    cudnn.SpatialFullConvolution: nn.SpatialFullConvolution,
    cudnn.VolumetricConvolution: nn.VolumetricConvolution,
    cudnn.VolumetricDilatedConvolution: nn.VolumetricDilatedConvolution,
    cudnn.VolumetricFullConvolution: nn.VolumetricFullConvolution,
}


@_plain.register(cunn.GPU)
@_plain.register(cunn.DataParallelTable)
@_plain.register(cunnx.TypeDecorator)
def _wrapper(layer: nn.Decorator, rank: int | None) -> Layer:
    # A container stays, so that paths do.
    return _chain(nn.Sequential().add(layer._inner()), like=layer)


@_plain.register(nn.DontCast)
def _dont_cast(layer: nn.DontCast, rank: int | None) -> Layer:
    layer.moduleType = layer._inner().type()
    return layer


@_plain.register(Convolution)
def _convolution(layer: Convolution, rank: int | None) -> Layer:
    cls, groups = _CONVOLUTIONS.get(type(layer), type(layer)), layer._groups
    if cls in _GPU_ONLY:
        raise Unconvertible("nn has no such layer")
    if cls is type(layer) and groups == 1:
        return layer
    weight, bias = layer._filters(), layer.bias
    tensors = {"weight": weight, "gradWeight": layer._gradient("gradWeight", layer.weight).view(weight.shape)}
    tensors |= {} if bias is None else {"bias": bias, "gradBias": layer._gradient("gradBias", bias)}
    planes = [len(weight) // groups, weight.shape[1]]
    ins, outs = planes if isinstance(layer, FullConvolution) else reversed(planes)
    branches = nn.ConcatTable()
    for group in range(groups):
        own = {name: tensor.chunk(groups)[group] for name, tensor in tensors.items()}
        part = _recast(layer, cls, nInputPlane=ins, nOutputPlane=outs, **own)
        if groups == 1:
            return part  # type: ignore[no-any-return]
        part.name, part.output, part.gradInput = None, layer._empty(), layer._empty()
        branches.add(_chain(nn.Narrow(1 - weight.dim(), group * ins + 1, ins), part, like=layer))
    return _chain(branches, nn.JoinTable(1, weight.dim() - 1), like=layer)


@_plain.register(cudnn.TemporalConvolution)
def _temporal(layer: cudnn.TemporalConvolution, rank: int | None) -> Layer:
    size, stride, padding = layer._geometry()
    weight = layer.weight.view(layer.outputFrameSize, -1)
    tensors = {"weight": weight, "gradWeight": layer._gradient("gradWeight", layer.weight).view(weight.shape)}
    frames = [nn.Padding(1, side, 2) for side in (-padding, padding) if side]
    return _chain(*frames, _recast(layer, nn.TemporalConvolution, kW=size, dW=stride, **tensors), like=layer)


@_plain.register(cudnn.ClippedReLU)
def _clipped(layer: cudnn.ClippedReLU, rank: int | None) -> Layer:
    return _chain(nn.HardTanh(0, layer.ceiling, layer.inplace), like=layer)


@_plain.register(cudnn.SpatialMaxPooling)
@_plain.register(cudnn.VolumetricMaxPooling)
@_plain.register(cudnn.SpatialAveragePooling)
@_plain.register(cudnn.VolumetricAveragePooling)
def _pooling(layer: Any, rank: int | None) -> Layer:
    window, is_max, is_planar = (
        (*layer._get_axes("k"), *layer._get_axes("d")),
        isinstance(layer, MaxPooling),
        len(layer._kernel) == 2,
    )
    if not (is_max or is_planar):
        if layer.ceil_mode:
            raise Unconvertible("nn.VolumetricAveragePooling has no ceil mode")
        return _chain(*_padding(layer._padding, 0), nn.VolumetricAveragePooling(*window), like=layer)
    cls = nn.SpatialAveragePooling if not is_max else nn.SpatialMaxPooling if is_planar else nn.VolumetricMaxPooling
    # Given padding, nn drops a last window that cudnn keeps. Then the padding is a layer of its own.
    apart = _padding(layer._padding, torch.finfo(torch.float32).min if is_max else 0) if layer._overhangs() else []
    pool = cls(*window, *(() if apart else layer._get_axes("pad")))
    return _chain(*apart, pool.ceil() if layer.ceil_mode else pool, like=layer)


def _reshaping(inner: nn.Module, like: Layer) -> nn.Module:
    """`inner`, with its output back in the input's shape: CAddTable gives a sum the shape of its first term."""
    return _chain(nn.ConcatTable().add(nn.MulConstant(0)).add(inner), nn.CAddTable(), like=like)


@_plain.register(cudnn.SpatialSoftMax)
def _softmax(layer: cudnn.SpatialSoftMax, rank: int | None) -> Layer:
    formula = layer.formula()
    plain = nn.LogSoftMax() if formula.func is log_softmax or formula.keywords.get("log") else nn.SoftMax()
    if formula.func is sample_softmax and rank is None:
        message = f"{printable(typename(layer))} is taken to get vectors: if it gets images, give an example input"
        warnings.warn(message, stacklevel=1)
    if formula.func is sample_softmax and rank in (3, 4):
        return _reshaping(_chain(nn.Contiguous(), nn.View(-1).setNumInputDims(3), plain, like=layer), layer)
    return _chain(plain, like=layer)


@_plain.register(cudnn.VolumetricSoftMax)
def _volume_softmax(layer: cudnn.VolumetricSoftMax, rank: int | None) -> Layer:
    swap = nn.Transpose((1, 4)).setNumInputDims(4)
    over_last = nn.Bottle(nn.LogSoftMax() if layer.formula().keywords["log"] else nn.SoftMax())
    return _chain(swap, over_last, swap.clone(), like=layer)


@_plain.register(cunn.SpatialConvolutionCUDA)
def _batch_last_convolution(layer: cunn.SpatialConvolutionCUDA, rank: int | None) -> Layer:
    plain = nn.SpatialConvolution(layer.nInputPlane, layer.nOutputPlane, layer.kW, layer.kH, layer.dW, layer.dH)
    plain.weight = layer.weight.permute(3, 0, 1, 2).contiguous()
    plain.bias = torch.zeros(layer.nOutputPlane) if layer.bias is None else layer.bias
    before, after = layer.padding // 2, layer.padding - layer.padding // 2
    return _batch_first(nn.SpatialZeroPadding(before, after, before, after), plain, like=layer)


@_plain.register(cunn.SpatialMaxPoolingCUDA)
def _batch_last_pooling(layer: cunn.SpatialMaxPoolingCUDA, rank: int | None) -> Layer:
    return _batch_first(nn.SpatialMaxPooling(layer.kW, layer.kH, layer.dW, layer.dH), like=layer)


def _batch_first(*modules: nn.Module, like: Layer) -> Layer:
    swaps = [(3, 4), (2, 3), (1, 2)]
    return _chain(nn.Transpose(*swaps), *modules, nn.Transpose(*reversed(swaps)), like=like)


@_plain.register(inn.SpatialPyramidPooling)
def _pyramid(layer: inn.SpatialPyramidPooling, rank: int | None) -> Layer:
    return _chain(reduce(nn.ConcatTable.add, layer.modules, nn.ConcatTable()), nn.JoinTable(1, 1), like=layer)
