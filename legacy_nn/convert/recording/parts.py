"""The tensors and modules inside a layer, their names, and throwaway copies of the layer to try things on."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from torch import Tensor

from ...nn.core.module import Module
from ...nn.core.unknown import learned_fields
from ...t7.traversal import holders
from ...t7.values import UNSAVED_PREFIX, LuaObject, Table, table_items, typename
from ..plan.names import MODULE_ATTRIBUTES, Namespace, identifier, snake_case
from ..plan.recipe import view_key
from ..plan.ties import overlapping

_RESULTS = ("output", "gradInput")


class Part(NamedTuple):
    """A tensor or a module, and the entry of the object or table in which it was found."""

    value: Any
    holder: Any
    key: Any
    # The keys that lead to it from the layer.
    path: tuple[Any, ...]


def entries(holder: Any) -> list[tuple[Any, Any]]:
    if isinstance(holder, LuaObject):
        return [(key, value) for key, value in vars(holder).items() if not key.startswith(UNSAVED_PREFIX)]
    return list(table_items(holder)) if isinstance(holder, list | dict | Table) else []


def _parts(layer: Module) -> Iterator[Part]:
    """Each part once, by its shortest path."""
    pending: deque[tuple[Any, tuple[Any, ...]]] = deque([(layer, ())])
    seen = {id(layer)}
    while pending:
        holder, path = pending.popleft()
        # A result may be another field's tensor, which then has the better name.
        for key, value in sorted(entries(holder), key=lambda entry: entry[0] in _RESULTS):
            if id(value) not in seen:
                seen.add(id(value))
                pending.append((value, (*path, key)))
                if isinstance(value, Tensor | Module):
                    yield Part(value, holder, key, (*path, key))


def modules_in(layer: Module) -> list[Module]:
    """`layer` and all modules that it refers to. Lua layers keep theirs in any field."""
    return [holder for holder in holders(layer) if isinstance(holder, Module)]


def parameter_pairs(layer: Module) -> list[tuple[Tensor, Tensor]]:
    """Each parameter with its gradient, once, whether `parameters` lists it or only the fields' names show it."""
    pairs = list(zip(*layer.parameters(), strict=False))
    for fields in map(vars, modules_in(layer)):
        pairs += [(fields[weight], fields[gradient]) for weight, gradient in learned_fields(fields)]
    pairs = [(weight, gradient) for weight, gradient in pairs if weight.numel() == gradient.numel()]
    return list({(view_key(weight), view_key(gradient)): (weight, gradient) for weight, gradient in pairs}.values())


def settings_of(module: Module) -> list[Any]:
    """Equal for as long as nothing in `module` is changed, results aside."""
    found: list[Any] = []
    for inner in modules_in(module):
        for key, value in entries(inner):
            if isinstance(value, Tensor):
                found += [] if key in _RESULTS else [(key, view_key(value), value._version)]
            elif key not in (*_RESULTS, "modules") and not isinstance(value, LuaObject):
                items = list(value) if hasattr(value, "__len__") and not isinstance(value, str) else [value]
                found.append((key, [item for item in items if isinstance(item, int | float | str)]))
    return found


def kinship(module: Module) -> Hashable:
    """Equal for a module and the clones that share its weights."""
    inside = module.listModules()
    tensors = [vars(each).get(name) for each in inside for name in ("weight", "bias", "running_mean")]
    keys = tuple(view_key(tensor) for tensor in tensors if isinstance(tensor, Tensor))
    return (tuple(map(typename, inside)), keys) if keys else id(module)


class Parts:
    """The parts of `layer`, by their names in generated code."""

    def __init__(self, layer: Module) -> None:
        self.layer = layer
        self.pairs = parameter_pairs(layer)
        self._names = Namespace({*MODULE_ATTRIBUTES, "self", "nn", "super"})
        self.named = {self._name(part.path): part for part in _parts(layer)}
        self._weights = [weight for weight, _ in self.pairs]

    def _name(self, path: tuple[Any, ...]) -> str:
        words = ["layer" if key == "modules" else str(key) for key in path if isinstance(key, str | int)]
        name = identifier("_".join(words[-5:]).replace("layer_", "layer"))
        return self._names.claim(f"{name}_" if name.startswith("forward") else name)

    def is_parameter(self, name: str) -> bool:
        tensor = self.named[name].value
        return any(weight is tensor or any(overlapping([weight, tensor])) for weight in self._weights)

    def name_of(self, weight: Tensor) -> str:
        key = view_key(weight)
        found = (
            name for name, part in self.named.items() if isinstance(part.value, Tensor) and view_key(part.value) == key
        )
        if (name := next(found, None)) is None:
            # `parameters` may give a view that no field holds.
            self.named[name := self._names.claim("parameter")] = Part(weight, None, None, ())
        return name

    def constant(self, tensor: Tensor) -> str:
        """The name of a tensor that is in no field, such as a local of the Lua file."""
        for name, part in self.named.items():
            if part.holder is None and part.value.dtype == tensor.dtype and part.value.equal(tensor):
                return name
        name = self._names.claim("constant")
        self.named[name] = Part(tensor.detach().clone(), None, None, ())
        return name


class Twin:
    """A copy of a layer with zero gradients, in the mode `training`, or with None in the layer's own."""

    def __init__(self, parts: Parts, training: bool | None) -> None:
        self.parts, self._copies = parts, {}  # type: ignore[var-annotated]
        self.layer: Any
        self.layer, self.pairs = copy.deepcopy((parts.layer, parts.pairs), self._copies)
        for _, gradient in self.pairs:
            gradient.zero_()
        if training is not None:
            self.layer.training() if training else self.layer.evaluate()

    def originals(self, kind: type) -> dict[str, Any]:
        """The copies of the parts of one kind, by name."""
        named = self.parts.named.items()
        return {
            name: self._copies[id(part.value)]
            for name, part in named
            if isinstance(part.value, kind) and id(part.value) in self._copies
        }

    def present(self, name: str) -> Any:
        """What is now in the place of the part `name`."""
        part = self.parts.named[name]
        return dict(entries(self._copies.get(id(part.holder)))).get(part.key)


def variable_name(key: str) -> str:
    return snake_case(identifier(key))
