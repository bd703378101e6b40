"""`load_lua`, for programs that were written against PyTorch 0.4."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .. import nn
from ..nn.core.activity import Activity
from ..nn.core.module import Pass
from ..nn.core.unknown import UnknownModule
from ..t7 import values
from ..t7.errors import printable
from ..t7.limits import VastDict, VastList
from ..t7.reader import Source, source_name
from .loading import first_value, load_contents

# The fields that PyTorch 0.4 counted from 0.
_FROM_ZERO = {
    "Concat": "dimension",
    "DepthConcat": "dimension",
    "Index": "dimension",
    "JoinTable": "dimension",
    "LookupTable": "paddingValue",
    "Max": "dimension",
    "Mean": "dimension",
    "Min": "dimension",
    "MixtureTable": "dim",
    "Narrow": "dimension index",
    "NarrowTable": "offset",
    "Padding": "dim index",
    "Parallel": "inputDimension outputDimension",
    "PartialLinear": "partition",
    "Replicate": "dim",
    "Select": "dimension index",
    "SelectTable": "index",
    "SpatialConvolutionMap": "connTable",
    "SpatialFullConvolutionMap": "connTable",
    "SplitTable": "dimension",
    "Squeeze": "dim",
    "Sum": "dimension",
    "Transpose": "permutations",
    "Unsqueeze": "pos",
}
# Its names for some fields.
_RENAMED = {
    "GradientReversal": {"lambd": "lambda"},
    "HardShrink": {"lambd": "lambda"},
    "ReLU": {"value": "val"},
    "SoftShrink": {"lambd": "lambda"},
    "SpatialAdaptiveMaxPooling": {"h": "H", "w": "W"},
    "Threshold": {"value": "val"},
    "Unsqueeze": {"dim": "pos"},
}
# The layers whose input holds indices, with the way to count those from 1.
_INDEX_INPUTS: dict[str, Callable[[Activity], Activity]] = {
    "Index": lambda input: [input[0], input[1] + 1],
    "LookupTable": lambda input: input + 1,
}
_LABEL_CRITERIA = (
    "ClassNLLCriterion",
    "ClassSimplexCriterion",
    "CrossEntropyCriterion",
    "MultiLabelMarginCriterion",
    "MultiMarginCriterion",
    "SpatialClassNLLCriterion",
)
_DIFFERING = {*_FROM_ZERO, *_RENAMED, *_LABEL_CRITERIA}


def load_lua(
    filename: Source,
    list_heuristic: bool = True,
    int_heuristic: bool = True,
    unknown_classes: bool = False,
    long_size: int | None = None,
    *,
    lua: Any = None,
) -> Any:
    """In place of `torch.utils.serialization.load_lua`. It counts from 0, as that did.

    `long_size` is accepted and not needed: the file shows it. `lua` is the model's own source, as for `load`.
    """
    if long_size not in (None, 4, 8):
        raise ValueError(f"long_size is 4, 8 or None, not {long_size!r}")
    contents = load_contents(filename, lua=lua)
    unknown = sorted({str(values.typename(item)) for item in contents.objects if isinstance(item, values.TorchObject)})
    if unknown and not unknown_classes:
        raise ValueError(
            f"{source_name(filename)} holds classes that legacy_nn lacks: {printable(', '.join(unknown), 1000)}. "
            "Give their source as lua=, register them, or pass unknown_classes=True to get their fields."
        )
    for item in contents.objects:
        if isinstance(item, nn.Container):
            item._py_first_index = 0
    # Converters such as pytorch-AdaIN's build containers from torch.legacy without importing it.
    vars(torch).setdefault("legacy", SimpleNamespace(nn=_LegacyNamespace()))
    return _Adapter(list_heuristic, int_heuristic).adapted(first_value(filename, contents))


class hashable_uniq_dict(dict[Any, Any]):
    """A table whose entries are attributes too. Old programs test for this class by name."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return self.get(key)


class _VastTable(hashable_uniq_dict, VastDict):
    pass


class _FieldAccess:
    """How PyTorch 0.4 showed an object of a class that it lacked."""

    def torch_typename(self) -> str | None:
        return values.typename(self)

    _typename: Any = property(torch_typename)

    @property
    def _obj(self) -> hashable_uniq_dict:
        return hashable_uniq_dict(values.LuaObject._saved_fields(self))  # type: ignore[arg-type]

    def __getitem__(self, key: str) -> Any:
        return self._obj.get(key)


def _publish(key: str, cls: type) -> type:
    # pickle finds a class by its qualified name; old programs read its plain name.
    cls.__module__, cls.__qualname__ = __name__, key
    globals()[key] = cls
    return cls


def _shifted(value: Any, by: int) -> Any:
    """A 1-based position as a 0-based one, or back. Positions from the end stay as they are."""
    if isinstance(value, list | tuple):
        return [_shifted(item, by) for item in value]
    if isinstance(value, Tensor) or (isinstance(value, int) and value >= (1 if by < 0 else 0)):
        return value + by
    return value


def _old_field(base: type, field: str, from_zero: bool) -> property:
    """The layer's own code, the converter and `save` go on seeing Lua's value. Only other callers see 0.4's."""

    def shifts() -> bool:
        return from_zero and not sys._getframe(2).f_globals.get("__name__", "").startswith("legacy_nn.")

    def read(self: Any) -> Any:
        value = vars(self).get(field, getattr(base, field, None))
        return _shifted(value, -1) if shifts() else value

    def write(self: Any, value: Any) -> None:
        vars(self)[field] = _shifted(value, 1) if shifts() else value

    return property(read, write)


def _old_methods(name: str, base: Any) -> dict[str, Any]:
    if name in _LABEL_CRITERIA:
        return {
            "updateOutput": lambda self, input, target: base.updateOutput(self, input, target + 1),
            "updateGradInput": lambda self, input, target: base.updateGradInput(self, input, target + 1),
        }
    if name not in _INDEX_INPUTS:
        return {}
    from_one = _INDEX_INPUTS[name]

    def _backward(self: Any, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return base._backward(self, from_one(input), gradOutput, step)

    return {"updateOutput": lambda self, input: base.updateOutput(self, from_one(input)), "_backward": _backward}


def _old_class(name: str) -> type:
    base = getattr(nn, name)
    shifted = _FROM_ZERO.get(name, "").split()
    fields = {field: field for field in shifted} | _RENAMED.get(name, {})
    members = {alias: _old_field(base, field, field in shifted) for alias, field in fields.items()}
    return _publish(
        f"_{name}", type(name, (base,), {"_typename": base._typename, **members, **_old_methods(name, base)})
    )


_OLD_CLASSES = {getattr(nn, name): _old_class(name) for name in sorted(_DIFFERING)} | {
    base: _publish(f"_{base.__name__}", type("TorchObject", (_FieldAccess, base), {}))
    for base in (values.TorchObject, UnknownModule)
}


class _LegacyNamespace:
    """`torch.legacy.nn`, as far as its constructors mean what Lua's do."""

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_ZERO or name in _LABEL_CRITERIA:
            raise AttributeError(f"torch.legacy.nn.{name} counted from 0: use legacy_nn.nn.{name}, which counts from 1")
        cls = getattr(nn, name)
        if isinstance(cls, type) and issubclass(cls, nn.Container):
            return lambda *arguments: _counting_from_zero(cls(*arguments))
        return cls


def _counting_from_zero(container: nn.Container) -> nn.Container:
    container._py_first_index = 0
    return container


class _Adapter:
    """Gives loaded values the forms that PyTorch 0.4 gave them."""

    def __init__(self, list_heuristic: bool, int_heuristic: bool) -> None:
        self._list_heuristic = list_heuristic
        self._int_heuristic = int_heuristic
        self._done: dict[int, tuple[Any, Any]] = {}
        self._pending: list[tuple[Any, Any]] = []

    def adapted(self, root: Any) -> Any:
        result = self._value(root)
        while self._pending:
            self._open(*self._pending.pop())
        return result

    def _value(self, value: Any) -> Any:
        if type(value) is int and not self._int_heuristic:
            return float(value)
        if not isinstance(value, list | dict | values.TdsHash | values.LuaObject):
            return value
        if id(value) not in self._done:
            stays = isinstance(value, values.LuaObject) or (isinstance(value, list) and self._list_heuristic)
            table = _VastTable if isinstance(value, VastDict | VastList) else hashable_uniq_dict
            self._done[id(value)] = (value, value if stays else table())
            self._pending.append(self._done[id(value)])
        return self._done[id(value)][1]

    def _open(self, source: Any, result: Any) -> None:
        if isinstance(result, list):
            result[:] = map(self._value, source)
        elif isinstance(result, dict):
            result.update((key, self._value(item)) for key, item in values.table_items(source))
        elif type(source) is values.TorchObject:
            vars(source).update({key: self._value(item) for key, item in vars(source).items()})
        elif type(source).__module__.startswith("legacy_nn.nn."):
            # Add-on packages did not exist in PyTorch 0.4, and feed their inner layers as in Lua.
            for inner in (*vars(source).get("modules", ()), *vars(source).get("criterions", ())):
                self._value(inner)
        if type(source) in _OLD_CLASSES:
            source.__class__ = _OLD_CLASSES[type(source)]
