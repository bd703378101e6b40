"""What our formulas do to memory and to rank. A function that is not listed gets the defaults, which are safe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from ...functional import activation, noise, old_releases, pooling, scaling, shape, table, upsampling
from ...functional.batch_norm import batch_norm
from ...functional.borders import pad_borders
from ...functional.convolution import convolution, temporal_convolution, transposed_convolution
from ...functional.indexing import lookup
from ...functional.linear import linear
from ...functional.local_normalization import cross_map_lrn
from ...functional.style import instance_norm
from .recipe import Effects, Flow

OUT_OF_PLACE: dict[Callable[..., Any], Callable[..., Any]] = {torch.tanh_: torch.tanh, torch.sigmoid_: torch.sigmoid}

# Their output is new memory that autograd does not keep.
_WRITABLE = {
    *(linear, convolution, transposed_convolution, temporal_convolution, batch_norm, lookup, pad_borders),
    *(table.add_all, table.join, scaling.add_bias, scaling.scale, scaling.shift, upsampling.upsample_image),
    instance_norm,
}
# Their output is new memory, unless they are in place, and has the rank of their input.
_SAME_RANK = {
    *(F.relu, F.threshold, F.leaky_relu, F.elu, F.hardtanh, F.logsigmoid, F.softplus, F.softsign, F.tanhshrink),
    *(F.hardshrink, F.softshrink, F.glu, F.rrelu, torch.tanh, torch.sigmoid, cross_map_lrn, pad_borders),
    *(activation.softmax, activation.log_softmax, activation.prelu, activation.absolute, activation.square_root),
    *(old_releases.prelu_by_fit, old_releases.prelu_of_images, old_releases.clamp_inclusive),
    *(noise.dropout, noise.plane_dropout, noise.white_noise, pooling.max_pool, pooling.average_pool),
    *(scaling.add_bias, scaling.scale, scaling.shift, scaling.multiply_constant, scaling.add_constant),
    *(instance_norm, torch.exp, torch.log, torch.pow, torch.square),
    *(shape.narrow, shape.transpose, shape.cast, upsampling.upsample_image, upsampling.upsample),
}
_FRESH = {*_WRITABLE, *_SAME_RANK, shape.select, table.multiply_all, table.subtract, table.divide}
_REPEATING = {table.pair_with_each, shape.replicate}


def _ranks(function: Callable[..., Any], keywords: dict[str, Any], flow: Flow) -> tuple[int, ...] | None:
    if function is linear:
        return 1, 2
    if function is batch_norm:
        return (keywords["rank"],)
    if function in (shape.view, shape.reshape, old_releases.view_keeping_batch):
        return len(keywords["size"]), len(keywords["size"]) + 1
    if function in (convolution, transposed_convolution, pooling.max_pool, pooling.average_pool):
        return flow.ranks or (len(keywords["stride"]) + 1, len(keywords["stride"]) + 2)
    return flow.ranks if function in _SAME_RANK or function is shape.identity else None


def effects_of(function: Callable[..., Any], keywords: dict[str, Any], flow: Flow) -> Effects:
    passes_on = function is shape.identity and flow.writable and not flow.shared
    return Effects(
        aliases=function not in _FRESH,
        repeats=function in _REPEATING,
        writable=(function in _WRITABLE and not keywords.get("inplace")) or passes_on,
        ranks=_ranks(function, keywords, flow),
    )


def saves_memory_in_place(function: Callable[..., Any], keywords: dict[str, Any]) -> bool:
    """Whether autograd can follow `function` in place. With a negative slope the output hides the input's sign."""
    return function in _FRESH and keywords.get("negative_slope", 0) >= 0 and keywords.get("alpha", 1) > 0
