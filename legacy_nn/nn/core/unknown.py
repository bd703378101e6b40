"""Layers of classes that we lack. They load and save, and say what is missing when run."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from ...t7.errors import printable
from ...t7.traversal import holders
from ...t7.values import LuaObject, TorchObject, table_items, typename
from .activity import Activity, describe
from .errors import LayerError
from .module import Module, Pass
from .registry import classes_named
from .skeleton import skeleton

_BOOKKEEPING = ("output", "gradInput", "_type", "train")


def learned_fields(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each field that holds weights and its gradient's field, as their names show: `alpha` and `gradAlpha`."""
    tensors = [name for name, value in fields.items() if isinstance(value, Tensor)]
    gradients = {name.lower().replace("grad_", "grad"): name for name in tensors}
    return [
        (name, gradients[f"grad{name.lower()}"])
        for name in sorted(tensors, key=lambda name: (name != "weight", name))
        if f"grad{name.lower()}" in gradients and name.lower() not in ("input", "output") and fields[name].numel()
    ]


class UnknownModule(TorchObject, Module):
    """A module or criterion of an unregistered class. Its children are `modules` and the networks in other fields."""

    # The key of each such network: a field's name, and a key in it if the field is a table.
    _py_networks: Sequence[tuple[Any, ...]] = ()

    def updateOutput(self, *arguments: Activity) -> Activity:
        raise UnknownClassError(self)

    forward = backward = updateOutput  # type: ignore[assignment]

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        raise UnknownClassError(self)

    def _fields(self) -> dict[str, Any]:
        """The file's fields, with those that have the name of a method."""
        hidden = {name: value for name, value in self._py_origin.hidden.items() if isinstance(name, str)}
        return hidden | self._saved_fields()

    def _held_modules(self) -> Iterator[tuple[tuple[Any, ...], Module]]:
        for name, value in sorted(self._fields().items()):
            if isinstance(value, Module):
                yield (name,), value
            elif isinstance(value, list | dict) and name != "modules":
                yield from (((name, key), item) for key, item in table_items(value) if isinstance(item, Module))

    def _children(self) -> list[tuple[str, Module]]:
        held = dict(self._held_modules()) if self._py_networks else {}
        return super()._children() + [(":".join(map(str, key)), held[key]) for key in self._py_networks if key in held]

    def _adopt_networks(self, listed: Container[int]) -> None:
        """Make children of the modules in fields, unless they are `listed` in a container or lead back to this one."""
        self._py_networks = networks = []
        inside: set[int] = set()
        held = [(key, module) for key, module in self._held_modules() if id(module) not in listed]
        reached = {key: _reached(module) for key, module in held}
        # A field often names one layer of the network in another field.
        for key, module in sorted(held, key=lambda pair: -len(reached[pair[0]])):
            if id(module) not in inside and id(self) not in reached[key]:
                networks.append(key)
                inside |= reached[key]
        networks.sort(key=[key for key, _ in held].index)

    def _own_parameters(self) -> list[tuple[str, str, Tensor]]:
        usual = super()._own_parameters()
        others = [pair for pair in learned_fields(vars(self)) if pair not in self._parameter_fields]
        return usual + [(name, gradient, vars(self)[name]) for name, gradient in others]

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        weights, gradients = super().parameters()
        for _, child in self._children():
            more_weights, more_gradients = child.parameters()
            weights, gradients = weights + more_weights, gradients + more_gradients
        return weights, gradients

    def _upgrade(self, version: int) -> None:
        pass

    def _saved_fields(self) -> dict[str, Any]:
        return LuaObject._saved_fields(self)

    def _summary(self) -> str:
        return " [unknown class]"

    __repr__ = Module.__repr__


def _reached(root: Module) -> set[int]:
    """The ids of `root` and of all modules inside it."""
    seen: set[int] = set()
    pending = [root]
    while pending:
        if id(module := pending.pop()) not in seen:
            seen.add(id(module))
            pending += (child for _, child in module._children())
    return seen


def unknown_modules(root: Any) -> dict[str, UnknownModule]:
    """One layer of each class in `root` that we lack, by class name."""
    found: dict[str, UnknownModule] = {}
    for holder in holders(root):
        if isinstance(holder, UnknownModule):
            found.setdefault(str(typename(holder)), holder)
    return found


class UnknownClassError(LayerError):
    """The model holds classes that are not registered. `classes` names them all."""

    def __init__(self, model: Any) -> None:
        super().__init__("unknown class")
        self._model = model

    def _inside(self, container: Any, label: str) -> None:
        super()._inside(container, label)
        self._model = container

    @property
    def classes(self) -> list[str]:
        return list(unknown_modules(self._model))

    def __str__(self) -> str:
        missing = unknown_modules(self._model)
        lines = [f"the model needs classes that legacy_nn lacks: {', '.join(map(printable, missing))}"]
        lines += [f"  {printable(name)}{_clash(name)} has {_described(module)}" for name, module in missing.items()]
        lines += [
            "Name the Lua that defines them, as lua=PATH or --lua PATH (a file or a checkout).",
            "Or define each in Python before loading, or in a file given to --plugin:",
            "",
        ]
        name, module = next(iter(missing.items()))
        return "\n".join([*lines, skeleton(name, module, _settings(module))])


def _clash(name: str) -> str:
    return " (unlike each class that we know by this name)" if classes_named(name) else ""


def _settings(module: UnknownModule) -> dict[str, Any]:
    return {name: value for name, value in module._saved_fields().items() if name not in _BOOKKEEPING}


def _described(module: UnknownModule) -> str:
    shown = [f"{printable(name)} = {describe(value, 1)}" for name, value in sorted(_settings(module).items())]
    return printable(", ".join(shown), 600) or "no fields of its own"
