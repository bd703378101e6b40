"""Decides, for each layer whose maths changed during nn's history, which maths its file means.

In order: the release that the user names, the layer's own `oldMaths`, a neighbour that is too young, the layer's
fields, and a neighbour that is too old. The answer is kept in `oldMaths`, which is all that the layers read.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from torch import Tensor

from .. import nn
from ..functional.old_releases import is_batch_of_one
from ..nn.core.changed import Changed, ChangedForSomeInputs
from ..nn.core.paths import walk
from ..t7.assumptions import AssumptionWarning
from ..t7.errors import printable
from ..t7.traversal import holders
from ..t7.values import LuaObject, typename
from .dating import TYPE_FIELD_ADDED, Period, period_shown

# What a layer's fields show: True for the old maths, False for the last, None for nothing.
# It is given the layer and its last input, which is an empty tensor if it never ran and None if that is not known.
Tell = Callable[[Any, Tensor | None], bool | None]


class Change(NamedTuple):
    """One change to a class's maths."""

    date: str
    old_behaviour: str
    tell: Tell = lambda layer, input: None
    # Whether the two maths can differ, given the layer's settings.
    matters: Callable[[Any], Any] = lambda layer: True
    # What `oldMaths` becomes if nothing decides, and whether the user is told.
    assumed: bool | None = None
    warns: bool = True


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(value.shape) if isinstance(value, Tensor) and value.numel() else ()


def _lacks(field: str) -> Tell:
    return lambda layer, input: field not in vars(layer)


def _one_number_without(field: str) -> Tell:
    return lambda layer, input: field not in vars(layer) and _shape(layer.output) == (1,)


def _sized_without(field: str) -> Tell:
    # The constructor gave the output its size for good.
    return lambda layer, input: field not in vars(layer) and bool(_shape(layer.output))


def _mul(layer: nn.Mul, input: Tensor | None) -> bool | None:
    if len(_shape(layer.output)) != 1:
        return False
    return True if input is not None and len(_shape(input)) != 1 else None


def _kept_batch_of_one(layer: nn.View | nn.Reshape, input: Tensor | None) -> bool | None:
    if _shape(layer.output) == (1, *layer.size):
        return True
    return False if _shape(layer.output) and input is not None and is_batch_of_one(input, layer.size) else None


def _reshape(layer: nn.Reshape, input: Tensor | None) -> bool | None:
    kept = _kept_batch_of_one(layer, input)
    return None if kept is None else not kept


def _which(old_fits: bool, last_fits: bool) -> bool | None:
    return None if old_fits == last_fits else old_fits


def _prelu(layer: nn.PReLU, input: Tensor | None) -> bool | None:
    shape = _shape(layer.output)
    return _which(shape[0] == layer.nOutputPlane, shape[1] == layer.nOutputPlane) if len(shape) == 3 else None


def _bilinear(layer: Any, input: Tensor | None) -> bool | None:
    # Until the first forward, these hold whatever was in their memory.
    sizes = list(zip(layer.inputSize, layer.outputSize, strict=False))[2:]
    factor = layer.scale_factor
    return _which(
        all(0 < made == (given - 1) * factor + 1 for given, made in sizes),
        all(0 < made == given * factor for given, made in sizes),
    )


def _dilated(layer: nn.SpatialDilatedConvolution, input: Tensor | None) -> bool | None:
    if not _shape(input) or not _shape(layer.output):
        return None

    def fits(*dilation: int) -> bool:
        axes = zip(_shape(input)[-2:], layer._padding, dilation, layer._kernel, layer._stride, strict=False)
        made = tuple((n + 2 * pad - gap * (k - 1) - 1) // step + 1 for n, pad, gap, k, step in axes)
        return made == _shape(layer.output)[-2:]

    return _which(fits(layer.dilationW, layer.dilationH), fits(layer.dilationH, layer.dilationW))


def _likelihood(criterion: nn.BCECriterion, input: Tensor | None) -> bool | None:
    # Those releases never kept the loss as a number.
    if isinstance(criterion.output, Tensor) or ("term1" in vars(criterion) and criterion.output == 0):
        return True
    return False if criterion.output or criterion.weights is not None else None


_FLATTENS = "gave the output the size from its constructor"
_ONE_NUMBER = "gave one number for two matrices"
_SUMS = "summed over the batch, and divided by the number of classes only with sizeAverage"
_BOUNDS = Change(
    "2017-03-23", "passed the gradient on at its bounds", matters=lambda layer: not layer.inplace, warns=False
)

CHANGES: dict[type[LuaObject], Change] = {
    nn.Add: Change("2014-11-03", _FLATTENS, _sized_without("_ones")),
    nn.BCECriterion: Change("2014-07-02", "had the opposite sign, and averaged over rows", _likelihood),
    nn.CMul: Change("2014-12-16", _FLATTENS, _sized_without("size")),
    nn.Clamp: _BOUNDS,
    nn.ClassNLLCriterion: Change(
        "2015-08-21",
        "divided by the batch size, not by the total weight",
        _lacks("total_weight_tensor"),
        matters=lambda criterion: criterion.weights is not None,
    ),
    nn.CosineDistance: Change("2015-06-21", _ONE_NUMBER, _one_number_without("buffer")),
    nn.CosineEmbeddingCriterion: Change("2015-08-30", "took two matrices for one pair", _lacks("sizeAverage")),
    nn.DistKLDivCriterion: Change("2014-07-21", "averaged over rows", matters=lambda criterion: criterion.sizeAverage),
    nn.DotProduct: Change("2015-11-08", _ONE_NUMBER, _one_number_without("buffer")),
    nn.HardTanh: _BOUNDS,
    nn.MarginRankingCriterion: Change("2016-01-08", "gave a vector of losses for a batch", _lacks("sizeAverage")),
    nn.Mul: Change("2014-12-03", _FLATTENS, _mul),
    nn.MultiLabelMarginCriterion: Change("2016-02-19", _SUMS, assumed=True),
    nn.MultiMarginCriterion: Change("2016-02-19", _SUMS, _lacks("margin")),
    nn.PReLU: Change(
        "2017-03-22", "read a 3D input as one image", _prelu, matters=lambda layer: layer.nOutputPlane > 1
    ),
    nn.PairwiseDistance: Change("2013-09-04", _ONE_NUMBER, _one_number_without("diff")),
    nn.ReLU6: _BOUNDS,
    nn.Reshape: Change(
        "2012-10-25", "dropped the 1 of a batch of one", _reshape, matters=lambda layer: layer.batchMode is None
    ),
    nn.SparseLinear: Change("2016-03-11", "gave gradInput a row for each entry of its input", _lacks("doGradInput")),
    nn.SpatialDilatedConvolution: Change(
        "2016-08-03",
        "applied dilationH to the width and dilationW to the height",
        _dilated,
        matters=lambda layer: layer.dilationW != layer.dilationH,
    ),
    nn.SpatialUpSamplingBilinear: Change(
        "2016-10-02",
        "enlarged n pixels to (n - 1) * scale_factor + 1",
        _bilinear,
        matters=lambda layer: layer.scale_factor not in (None, 1),
    ),
    nn.Sqrt: Change("2015-09-26", "added eps to its input", matters=lambda layer: layer.eps, assumed=True),
    nn.View: Change(
        "2015-03-10",
        "kept the 1 of a batch of one",
        _kept_batch_of_one,
        matters=lambda layer: layer.numInputDims is None and -1 not in layer.size,
    ),
}


class Decisions:
    """The choice of maths for the objects of one file, which have their classes and are not yet upgraded."""

    def __init__(self, objects: Sequence[LuaObject], named: Period | None) -> None:
        self._objects, self._named = objects, named
        self._shown, self._inputs = period_shown(objects), _last_inputs(objects)
        self._doubtful: list[Changed] = []

    def decide(self, layer: LuaObject) -> None:
        """Set `oldMaths`, if the layer's class has changed."""
        change = CHANGES.get(type(layer))
        if change is None or not isinstance(layer, Changed) or not change.matters(layer):
            return
        old = self._verdict(layer, change)
        # Only a sign of age raises the question of the earliest changes, or every file with a criterion would.
        is_open = old is None and (change.date > TYPE_FIELD_ADDED or self._shown.before is not None)
        layer._adopt_release(change.assumed if is_open else bool(old))
        if is_open and change.warns:
            self._doubtful.append(layer)

    def _verdict(self, layer: Changed, change: Change) -> bool | None:
        if self._named is not None and (old := self._named.precedes(change.date)) is not None:
            return old
        if "oldMaths" in vars(layer):
            return bool(layer.oldMaths)
        by_neighbours = self._shown.precedes(change.date)
        if by_neighbours is False:
            return False
        by_fields = change.tell(layer, self._inputs.get(id(layer)))
        return by_neighbours if by_fields is None else by_fields

    def warn(self, source: str) -> None:
        """Warn once for each class, or leave the warning with a layer for which it depends on the input."""
        paths = _paths(self._objects) if self._doubtful else {}
        by_class = defaultdict(list)
        for layer in self._doubtful:
            if isinstance(layer, ChangedForSomeInputs):
                layer._py_assumption = _assumption([layer], paths, source)
            else:
                by_class[type(layer)].append(layer)
        for layers in by_class.values():
            warnings.warn(_assumption(layers, paths, source), AssumptionWarning, stacklevel=5)


def _last_inputs(objects: Sequence[LuaObject]) -> dict[int, Tensor]:
    """The last input of each layer, by its id, as far as its gradient or its place in a chain shows its shape."""
    inputs = {id(layer): layer.gradInput for layer in objects if isinstance(layer, Changed) and _shape(layer.gradInput)}
    for chain in objects:
        if isinstance(chain, nn.Sequential):
            modules = [module for _, module in nn.Module._children(chain)]
            if modules and isinstance(chain.output, Tensor) and not chain.output.numel():
                inputs[id(modules[0])] = chain.output
            given = ((module, before.output) for before, module in pairwise(modules))
            inputs.update((id(module), output) for module, output in given if isinstance(output, Tensor))
    return inputs


def _assumption(layers: Sequence[Changed], paths: dict[int, str], source: str) -> str:
    change = CHANGES[type(layers[0])]
    taken = "that behaviour" if change.assumed else "the later behaviour"
    return (
        f"{source}: {_named(layers, paths)} {change.old_behaviour} until {change.date}. The file does not show which "
        f'release of nn saved it, so {taken} is assumed. Name the release, as release="2015-06" or --release last.'
    )


def warn_of_old_maths(value: Any) -> None:
    """Warn of the layers in `value`, which is being saved, that the last Torch7 would compute otherwise."""
    objects = [holder for holder in holders(value) if isinstance(holder, LuaObject)]
    old = [layer for layer in objects if isinstance(layer, Changed) and layer.oldMaths]
    paths = _paths(objects) if old else {}
    for cls, change in CHANGES.items():
        if layers := [layer for layer in old if typename(layer) == cls._typename]:
            warnings.warn(
                f"{_named(layers, paths)} keeps the maths of nn before {change.date}, which {change.old_behaviour}. "
                "legacy_nn reads the saved file so too, but the last Torch7 would compute otherwise.",
                stacklevel=3,
            )


def _paths(objects: Sequence[LuaObject]) -> dict[int, str]:
    """The path of each module, by its id, in the outermost model that holds it."""
    modules = [value for value in objects if isinstance(value, nn.Module)]
    inner = {id(child) for module in modules for _, child in module._children()}
    return {id(layer): path for root in modules if id(root) not in inner for path, _, layer in walk(root)}


def _named(layers: Sequence[Changed], paths: dict[int, str]) -> str:
    places = printable(", ".join(filter(None, (paths.get(id(layer)) for layer in layers))), 200)
    return f"{typename(layers[0])} at {places}" if places else str(typename(layers[0]))
