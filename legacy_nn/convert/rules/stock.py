"""Stock torch.nn layers in place of formulas. Where a layer could give other numbers than Torch7, the formula stays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...functional import activation, indexing, noise, old_releases, pooling, shape, upsampling
from ...functional.adaptive_pooling import adaptive_average_pool
from ...functional.batch_norm import batch_norm
from ...functional.borders import pad_borders
from ...functional.convolution import convolution, transposed_convolution
from ...functional.linear import linear
from ...functional.local_normalization import cross_map_lrn
from ...functional.style import instance_norm
from ..plan.lowering import applied, defaults_of, stock
from ..plan.recipe import Flow, Recipe

Sizes = tuple[int, ...]

# Layers that take the keywords of their function.
_LIKE_FUNCTION: dict[Callable[..., Any], type[nn.Module]] = {
    F.relu: nn.ReLU,
    F.threshold: nn.Threshold,
    F.leaky_relu: nn.LeakyReLU,
    F.elu: nn.ELU,
    F.logsigmoid: nn.LogSigmoid,
    F.softplus: nn.Softplus,
    F.softsign: nn.Softsign,
    F.tanhshrink: nn.Tanhshrink,
    F.hardshrink: nn.Hardshrink,
    F.softshrink: nn.Softshrink,
    F.glu: nn.GLU,
    torch.tanh: nn.Tanh,
    torch.sigmoid: nn.Sigmoid,
    shape.identity: nn.Identity,
}


def layer(cls: type[nn.Module], /, *args: Any, **options: Any) -> Recipe:
    """`cls(*args, **options)` as a person would write it: without defaults, and with 3 for (3, 3)."""
    defaults = defaults_of(cls)
    chosen = {name: _brief(value) for name, value in options.items() if _brief(value) != defaults.get(name, ...)}
    return Recipe(cls, *args, **chosen)


def _brief(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def _offer(function: Callable[..., Any], cls: type[nn.Module]) -> None:
    stock(function)(lambda flow, **options: layer(cls, **options))


for _function, _cls in _LIKE_FUNCTION.items():
    _offer(_function, _cls)


def _is_within(flow: Flow, *ranks: int) -> bool:
    return bool(flow.ranks) and set(flow.ranks or ()) <= set(ranks)


@stock(F.hardtanh)
def _hardtanh(flow: Flow, min_val: float = -1, max_val: float = 1, inplace: bool = False) -> Recipe | None:
    if (min_val, max_val) == (0, 6):
        return layer(nn.ReLU6, inplace=inplace)
    return layer(nn.Hardtanh, min_val=min_val, max_val=max_val, inplace=inplace) if min_val < max_val else None


@stock(F.rrelu)
def _rrelu(flow: Flow, training: bool = False, **options: Any) -> Recipe:
    return layer(nn.RReLU, **options).in_mode(training)


@stock(activation.prelu)
def _prelu(flow: Flow, weight: Tensor) -> Recipe | None:
    fits = len(weight) == 1 or _is_within(flow, 2, 3, 4, 5)
    return Recipe(nn.PReLU, len(weight)).holding(weight=weight) if fits else None


@stock(old_releases.prelu_by_fit)
@stock(old_releases.prelu_of_images)
def _old_prelu(flow: Flow, weight: Tensor) -> Recipe | None:
    return _prelu(flow, weight) if _is_within(flow, 2, 4) else None


def _over_classes(cls: type[nn.Module], flow: Flow) -> Recipe | None:
    # Torch7 picks the dimension by rank, so one `dim` fits only where the layers before narrow the rank down.
    return Recipe(cls, dim=-1) if _is_within(flow, 1, 2) else Recipe(cls, dim=-3) if _is_within(flow, 3, 4) else None


@stock(activation.softmax)
def _softmax(flow: Flow) -> Recipe | None:
    return _over_classes(nn.Softmax, flow)


@stock(activation.log_softmax)
def _log_softmax(flow: Flow) -> Recipe | None:
    return _over_classes(nn.LogSoftmax, flow)


@stock(noise.dropout)
def _dropout(flow: Flow, p: float, rescale: bool, inplace: bool, training: bool, **unusual: bool) -> Recipe | None:
    return layer(nn.Dropout, p, inplace=inplace).in_mode(training) if rescale and not any(unusual.values()) else None


@stock(linear)
def _linear(flow: Flow, weight: Tensor, bias: Tensor | None) -> Recipe:
    return layer(nn.Linear, weight.shape[1], weight.shape[0], bias=bias is not None).holding(weight=weight, bias=bias)


@stock(indexing.lookup)
def _lookup(flow: Flow, weight: Tensor, **options: Any) -> Recipe | None:
    if options.get("max_norm") is not None and options["norm_type"] not in (1, 2):
        return None
    embedding = layer(nn.Embedding, *weight.shape, **options).holding(weight=weight)
    return Recipe(nn.Sequential, applied(indexing.zero_based, count=len(weight)), embedding)


@stock(convolution)
def _convolution(flow: Flow, weight: Tensor, bias: Tensor | None, groups: int, **window: Sizes) -> Recipe:
    cls = nn.Conv2d if weight.dim() == 4 else nn.Conv3d
    planes, kernel = (weight.shape[1] * groups, weight.shape[0]), tuple(weight.shape[2:])
    recipe = layer(cls, *planes, kernel_size=kernel, **window, groups=groups, bias=bias is not None)
    return recipe.holding(weight=weight, bias=bias)


@stock(transposed_convolution)
def _transposed(flow: Flow, weight: Tensor, bias: Tensor | None, groups: int, **window: Sizes) -> Recipe | None:
    if flow.ranks == ():
        return None
    cls = nn.ConvTranspose2d if weight.dim() == 4 else nn.ConvTranspose3d
    planes, kernel = (weight.shape[0], weight.shape[1] * groups), tuple(weight.shape[2:])
    recipe = layer(cls, *planes, kernel_size=kernel, **window, groups=groups, bias=bias is not None)
    return recipe.holding(weight=weight, bias=bias)


@stock(batch_norm)
def _batch_norm(
    flow: Flow, momentum: float, eps: float, rank: int, smallest_batch: int, training: bool, **tensors: Any
) -> Recipe | None:
    cls = {2: nn.BatchNorm1d, 4: nn.BatchNorm2d, 5: nn.BatchNorm3d}.get(rank)
    affine = tensors["weight"] is not None
    # PyTorch rejects an eps of 0 and a lone sample, which the model's input may be. It normalises a batch of one.
    if (
        cls is None
        or flow.is_given
        or affine != (tensors["bias"] is not None)
        or eps <= 0
        or (rank > 2 and smallest_batch > 1)
    ):
        return None
    recipe = layer(cls, len(tensors["running_mean"]), eps=eps, momentum=momentum, affine=affine)
    return recipe.holding(**tensors).in_mode(training)


@stock(instance_norm)
def _instance_norm(flow: Flow, weight: Tensor | None, bias: Tensor | None, planes: int, eps: float) -> Recipe | None:
    recipe = layer(nn.InstanceNorm2d, planes, eps=eps, affine=weight is not None).holding(weight=weight, bias=bias)
    return recipe if (weight is None) == (bias is None) else None


@stock(adaptive_average_pool)
def _adaptive_average_pool(flow: Flow, output_size: Sizes) -> Recipe:
    return Recipe(nn.AdaptiveAvgPool2d, _brief(output_size))


@stock(pooling.max_pool)
def _max_pool(flow: Flow, dilation: Sizes, **window: Any) -> Recipe:
    cls = nn.MaxPool2d if len(dilation) == 2 else nn.MaxPool3d
    return layer(cls, **window, dilation=dilation)


@stock(pooling.average_pool)
def _average_pool(flow: Flow, count_include_pad: bool, divide: bool = True, **window: Any) -> Recipe | None:
    cls = nn.AvgPool2d if len(window["stride"]) == 2 else nn.AvgPool3d
    return layer(cls, **window, count_include_pad=count_include_pad) if divide else None


@stock(pad_borders)
def _pad(flow: Flow, padding: Sizes, mode: str) -> Recipe | None:
    images = {"constant": nn.ZeroPad2d, "reflect": nn.ReflectionPad2d, "replicate": nn.ReplicationPad2d}
    cls = (images if len(padding) == 4 else {"replicate": nn.ReplicationPad3d}).get(mode)
    return None if cls is None else Recipe(cls, _brief(padding))


# The next two stock layers would take the planes of a single image for a batch.


@stock(cross_map_lrn)
def _lrn(flow: Flow, size: int, **options: float) -> Recipe | None:
    return layer(nn.LocalResponseNorm, size, **options) if size % 2 and _is_within(flow, 4) else None


@stock(upsampling.upsample_image)
def _upsample_image(flow: Flow, **options: Any) -> Recipe | None:
    return _upsample(flow, **options) if _is_within(flow, 4) else None


@stock(upsampling.upsample)
def _upsample(flow: Flow, scale_factor: int | None, size: Sizes | None, mode: str) -> Recipe | None:
    return Recipe(nn.Upsample, scale_factor=scale_factor) if mode == "nearest" else None


@stock(upsampling.pixel_shuffle)
def _pixel_shuffle(flow: Flow, factor: int) -> Recipe:
    return Recipe(nn.PixelShuffle, factor)


@stock(shape.view)
def _view(flow: Flow, size: Sizes, sample_dims: int | None) -> Recipe | None:
    fits = size == (-1,) and sample_dims is not None and _is_within(flow, sample_dims, sample_dims + 1)
    return Recipe(nn.Flatten, -(sample_dims or 0)) if fits else None
