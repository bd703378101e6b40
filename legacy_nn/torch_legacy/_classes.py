"""Builds the classes of `torch.legacy.nn`.

A layer stores Lua's values, and shows 0.4's through properties. Where a property hides a field, the methods of the Lua
class run on a twin of that class, which shares the layer's fields and so sees them as they are stored.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any, ClassVar

from .. import nn
from ..nn.core.base import Layer
from ._constructors import CONSTRUCTORS
from ._extended import EXTENDED
from ._fields import FIELDS, Field, from_one

Method = Callable[..., Any]


def _first(input: Any, *others: Any) -> tuple[Any, ...]:
    return input + 1, *others


def _second_entry(input: Any, *others: Any) -> tuple[Any, ...]:
    return [input[0], input[1] + 1], *others


def _target(input: Any, target: Any) -> tuple[Any, ...]:
    return input, target + 1


_LABELLED = {"updateOutput": _target, "updateGradInput": _target}
# The methods that take indices or labels, each with the way to count its arguments from 1.
_COUNTING: dict[str, dict[str, Method]] = {
    "ClassNLLCriterion": _LABELLED,
    "ClassSimplexCriterion": _LABELLED,
    "CrossEntropyCriterion": _LABELLED,
    "Index": dict.fromkeys(("updateOutput", "_backward"), _second_entry),
    "LookupTable": dict.fromkeys(
        ("updateOutput", "_backward", "accUpdateGradParameters", "renorm", "setPadding"), _first
    ),
    "MultiLabelMarginCriterion": _LABELLED,
    "MultiMarginCriterion": _LABELLED,
    "PartialLinear": {"setPartition": lambda indices: (from_one(indices),)},
    "SpatialClassNLLCriterion": _LABELLED,
}
_MAPS = SimpleNamespace(
    full=lambda nin, nout: nn.tables.full(nin, nout) - 1,
    oneToOne=lambda nfeat: nn.tables.oneToOne(nfeat) - 1,
    random=lambda nin, nout, nto: nn.tables.random(nin, nout, nto) - 1,
)
_OTHER_MEMBERS: dict[str, dict[str, Any]] = {
    "ClassSimplexCriterion": {"getTopPrediction": lambda self, input: self.getPredictions(input).argmax(1)},
    "Container": {"_py_first_index": 0},
    "SpatialConvolutionMap": {"maps": _MAPS},
}


class OldLayer(Layer):
    """A layer as PyTorch 0.4 showed it."""

    _lua_class: ClassVar[Any]
    # Whether its input or target counts from 0, which the twin's does not.
    _takes_indices: ClassVar[bool]

    def _twin(self) -> Any:
        twin = object.__new__(self._lua_class)
        twin.__dict__ = vars(self)
        return twin

    def _in_lua_terms(self) -> Any:
        # The twin would know nothing of a user's subclass.
        return self._twin() if "_lua_class" in vars(type(self)) and not self._takes_indices else self


def _findModules(self: Any, name: Any, container: Any = None) -> tuple[list[Any], list[Any]]:
    """The instances of a class, and the container of each. A Torch7 name is looked up as in Lua."""
    if isinstance(name, str):
        return nn.Module.findModules(self, name, container)
    found, containers = ([self], [container]) if isinstance(self, name) else ([], [])
    for _, child in self._children():
        more, parents = _findModules(child, name, self)
        found, containers = found + more, containers + parents
    return found, containers


def _initialiser(make: Method) -> Method:
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        vars(self).update(vars(make(*arguments, **keywords)))

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    __init__.__signature__ = inspect.Signature([own, *inspect.signature(make).parameters.values()])  # type: ignore[attr-defined]
    return __init__


def _shown(field: Field) -> property:
    def write(self: Any, value: Any) -> None:
        vars(self)[field.stored] = field.write(value)

    return property(lambda self: field.read(getattr(self._twin(), field.stored)), write)


def _on_twin(method: Method) -> Method:
    @wraps(method)
    def run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        twin = self._twin()
        result = method(twin, *arguments, **keywords)
        return self if result is twin else result

    return run


def _counting_from_one(method: Method, converted: Method) -> Method:
    return wraps(method)(lambda self, *arguments: method(self, *converted(*arguments)))


def _own_methods(cls: type) -> dict[str, Method]:
    """The methods that `cls` has beyond those of every module, container or criterion."""
    general = next(base for base in (nn.Container, nn.Module, nn.Criterion) if issubclass(cls, base))
    members = {name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("__")}
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and member is not getattr(general, name, None)
    }


def _built(name: str, earlier: dict[str, type]) -> type:
    stock = getattr(nn, name)
    lua_class = EXTENDED.get(name, stock)
    lineage = [other for other in earlier if issubclass(stock, getattr(nn, other))]
    fields = {alias: field for other in (*lineage, name) for alias, field in FIELDS.get(other, {}).items()}
    hides_a_field = any(alias == field.stored for alias, field in fields.items())
    members: dict[str, Any] = {
        "__module__": __package__,
        "__doc__": f"`legacy_nn.nn.{name}`, as PyTorch 0.4 had it.",
        "__init__": _initialiser(CONSTRUCTORS[name]),
        "_lua_class": lua_class,
        "_takes_indices": "updateOutput" in _COUNTING.get(name, ()),
        "_typename": stock._typename,
        **{alias: _shown(field) for alias, field in fields.items()},
        **{key: _on_twin(method) for key, method in _own_methods(lua_class).items() if hides_a_field},
        **_OTHER_MEMBERS.get(name, {}),
    }
    for key, converted in _COUNTING.get(name, {}).items():
        members[key] = _counting_from_one(members.get(key) or getattr(lua_class, key), converted)
    if issubclass(stock, nn.Module):
        members["findModules"] = _findModules
    return type(name, (earlier[lineage[-1]] if lineage else OldLayer, lua_class), members)


CLASSES: dict[str, type] = {}
for _name in CONSTRUCTORS:  # Parents come before their children.
    CLASSES[_name] = _built(_name, CLASSES)
_BY_STOCK_CLASS = {getattr(nn, name): cls for name, cls in CLASSES.items()}


def adopt(layer: Any) -> None:
    """Give a loaded layer its class of PyTorch 0.4, if that differs from ours."""
    if type(layer) not in _BY_STOCK_CLASS:
        return
    # What Torch7 ignored in a file, such as the padding that cudnn.convert leaves, must not begin to count.
    vars(layer).update(getattr(_BY_STOCK_CLASS[type(layer)], "_additions", {}))
    nll = layer.nll if isinstance(layer, nn.CrossEntropyCriterion) else layer
    if isinstance(nll, nn.ClassNLLCriterion) and nll.ignoreIndex == -100:
        nll.ignoreIndex = -99
    layer.__class__ = _BY_STOCK_CLASS[type(layer)]
