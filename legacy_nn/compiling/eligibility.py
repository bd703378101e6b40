"""Which layers can be recorded. Whatever is not known to be a pure function of its input and fields runs eagerly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator

from ..nn.core.changed import ChangedForSomeInputs
from ..nn.core.container import ConcatTable, Decorator, Sequential
from ..nn.core.module import LUA_METHODS, Module, Replayed
from ..nn.layers import activation, branching, indexing, noise, scaling, shape, table
from ..nn.layers.bottle import Bottle
from ..nn.spatial.batch_norm import BatchNormalization
from ..nn.spatial.max_pooling import MaxPooling
from ..packages import char_rnn
from ..packages._shared.instance_norm import InstanceNorm
from ..packages.nngraph import gModule
from ..packages.torch_rnn import LanguageModel
from ..t7.traversal import holders
from . import lstm

_ENTRY_POINTS = tuple(name for name in LUA_METHODS if name != "updateOutput")
_METHODS = (*LUA_METHODS, "formula", "accUpdateGradParameters")

# Forwards that leave nothing behind but what their own backward reads.
_PURE_FORWARDS = {
    cls._compute
    for cls in (
        *(Module, Replayed, ChangedForSomeInputs, BatchNormalization, InstanceNorm, MaxPooling, activation.PReLU),
        *(noise.Dropout, noise.SpatialDropout, noise.RReLU, noise.WhiteNoise, table.JoinTable, shape.Unsqueeze),
        *(indexing.LookupTable, indexing.OneHot, indexing.Index, char_rnn.OneHot, scaling.MulConstant),
    )
}
# Containers that only pass values between their children.
_PURE_ROUTES = {
    cls.updateOutput
    for cls in (
        *(Sequential, ConcatTable, Decorator, Bottle, gModule),
        *(branching.Concat, branching.Parallel, branching.ParallelTable),
    )
}
# These also resize or clone their children, so they run eagerly around compiled ones.
_ROUTES = _PURE_ROUTES | {branching.MapTable.updateOutput, LanguageModel.updateOutput}


def _has_stock_methods(layer: Module) -> bool:
    cls = type(layer)
    return vars(layer).keys().isdisjoint(_METHODS) and all(
        getattr(cls, name) is getattr(Module, name) for name in _ENTRY_POINTS
    )


def routes(layer: Module) -> bool:
    """Whether `layer` needs no more of its children than their own `output` and `gradInput`."""
    return type(layer).updateOutput in _ROUTES and _has_stock_methods(layer)


def is_traceable(layer: Module) -> bool:
    """Whether `layer` can be recorded, provided that its children can."""
    cls = type(layer)
    if not isinstance(layer, Module) or not _has_stock_methods(layer):
        return False
    if cls.updateOutput is not Module.updateOutput:
        return cls.updateOutput in _PURE_ROUTES or lstm.is_recordable(layer)
    if cls.formula is Module.formula or cls._compute not in _PURE_FORWARDS or isinstance(layer, Replayed):
        return False
    if isinstance(layer, shape.Unsqueeze):
        return layer.numInputDims is not None  # The first forward settles it.
    return not (isinstance(layer, noise.Dropout) and layer.lazy)


def obstacles(module: Module, barred: Container[Module]) -> Iterator[Module]:
    """The layers that keep `module` from being recorded as a whole."""
    if module in barred or not is_traceable(module):
        yield module
    if routes(module):
        for _, child in module._children():
            yield from obstacles(child, barred)


def entangled(module: Module) -> Iterator[Module]:
    """The layers whose fields eager code may read, if `module` is compiled in parts.

    Those are the ones that sit in several places, and those that an eager layer refers to, as unpooling does.
    """
    yield from (layer for layer, uses in Counter(module.listModules()).items() if uses > 1)
    for layer in obstacles(module, ()):
        if not routes(layer):
            yield from (held for held in holders(layer) if isinstance(held, Module) and held is not layer)
