"""How PyTorch 0.4 showed the fields that it did not keep as Lua had them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..t7.values import Storage


def _shifted(position: Any, by: int, lowest: int) -> Any:
    if isinstance(position, list | tuple):
        return [_shifted(item, by, lowest) for item in position]
    return position + by if isinstance(position, Tensor) or (position is not None and position >= lowest) else position


def from_one(position: Any) -> Any:
    """A position that counts from 0, as Lua counts it. Those from the end stay as they are."""
    return _shifted(position, 1, 0)


def from_zero(position: Any) -> Any:
    return _shifted(position, -1, 1)


class Field(NamedTuple):
    """An attribute that shows the field `stored`."""

    stored: str
    read: Callable[[Any], Any] = lambda value: value
    write: Callable[[Any], Any] = lambda value: value


def _positions(*names: str) -> dict[str, Field]:
    return {name: Field(name, from_zero, from_one) for name in names}


def _label(stored: str) -> Field:
    return Field(stored, lambda label: label - 1, lambda label: label + 1)


_SIZE = {"size": Field("size", lambda size: torch.Size(size), Storage)}
_LAMBDA = {"lambd": Field("lambda")}

# A class has those of its parents too.
FIELDS: dict[str, dict[str, Field]] = {
    "CMul": _SIZE,
    "ClassNLLCriterion": {"ignore_index": _label("ignoreIndex")},
    "Concat": _positions("dimension"),
    "GradientReversal": _LAMBDA,
    "HardShrink": _LAMBDA,
    "Index": _positions("dimension"),
    "JoinTable": _positions("dimension"),
    "LookupTable": {"paddingValue": _label("paddingValue")},
    "Max": _positions("dimension"),
    "Min": _positions("dimension"),
    "MixtureTable": _positions("dim"),
    "Narrow": _positions("dimension", "index"),
    "NarrowTable": _positions("offset"),
    "Padding": _positions("dim", "index")
    | {"nInputDim": Field("nInputDim", lambda dims: dims or 0, lambda dims: dims or None)},
    "Parallel": _positions("inputDimension", "outputDimension"),
    "PartialLinear": _positions("partition", "allcolumns"),
    "Replicate": _positions("dim"),
    "Reshape": _SIZE,
    "Select": _positions("dimension", "index"),
    "SelectTable": _positions("index"),
    "SoftShrink": _LAMBDA,
    "SpatialAdaptiveMaxPooling": {"h": Field("H"), "w": Field("W")},
    "SpatialConvolutionMap": _positions("connTable"),
    "SpatialFullConvolutionMap": _positions("connTable"),
    "SplitTable": _positions("dimension"),
    "Squeeze": _positions("dim"),
    "Sum": _positions("dimension"),
    "Threshold": {"value": Field("val")},
    "Transpose": _positions("permutations"),
    "Unsqueeze": {"dim": Field("pos", from_zero, from_one)},
    "View": _SIZE,
}
