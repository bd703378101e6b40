"""A snapshot of everything that a model's results depend on, and a quick test of whether it still holds."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..nn.core import withheld
from ..nn.core.activity import Activity, tensors_of
from ..nn.core.module import Module
from ..packages.nngraph import Node, gModule
from ..packages.nngraph.wiring import Graph
from ..t7.values import UNSAVED_PREFIX, LuaObject, Storage
from .parameters import Parameters
from .states import CARRIED, States, carries_state

RESULTS = ("output", "gradInput")
# What each call writes into the outermost module.
_WRITTEN_BY_CALLS = frozenset({*RESULTS, "_py_time", "_py_write", "_py_turns"})


def layout_of(activity: Activity) -> Any:
    """Equal for activities that differ only in the values of their tensors."""
    if isinstance(activity, Tensor):
        return activity.shape, activity.dtype, activity.device
    if isinstance(activity, (list, tuple)):
        return tuple(map(layout_of, activity))
    if isinstance(activity, Mapping):
        return Mapping, tuple((key, layout_of(item)) for key, item in activity.items())
    return type(activity), activity if isinstance(activity, Hashable) else id(activity)


def scratch_names(layer: Module) -> set[str]:
    """The fields that calls write, and that no recorded forward reads where they lie."""
    gradients = (gradient for _, gradient in layer._parameter_fields)
    sizes = getattr(layer, "_size_fields", ())
    carried = CARRIED if carries_state(layer) else ()
    return {*RESULTS, *carried, *layer._state_fields, *layer._torch7_buffers, *gradients, *sizes}


def settings_of(layer: Module) -> dict[str, Any]:
    """The fields that decide what `layer` computes."""
    scratch = scratch_names(layer)
    return {
        name: value
        for name, value in vars(layer).items()
        if name not in scratch and not name.startswith(UNSAVED_PREFIX)
    }


class Fields:
    """The fields of `root` and of all inside it, as they are at this moment.

    Attributes:
        signature: Equal for models that compute the same function of their input and of `tensors`.
        layers: Each module once, `root` first.
        tensors: Each distinct view among the fields. They share the fields' memory.
        places: By the id of a field's tensor, its position in `tensors`.
        addresses: Where the fields' tensors and gradients start.
    """

    def __init__(self, root: Module) -> None:
        self.layers: list[Module] = []
        self.tensors: list[Tensor] = []
        self.places: dict[int, int] = {}
        self.storages: list[Storage] = []
        self._views: dict[Hashable, int] = {}
        self._seen: dict[int, int] = {}
        self._originals: list[Tensor] = []
        self._gradients: list[Tensor] = []
        # Live views of each table that was met, and of each inner layer's fields.
        self._tables: list[Collection[Any]] = []
        self._inner: list[Collection[Any]] = []
        self._nodes: list[dict[str, Any]] = []
        self.signature = self._describe(root)
        self.states = States(self.layers)
        # Those layers of which each call writes some fields.
        self._written = [(vars(root), _WRITTEN_BY_CALLS.union(CARRIED if carries_state(root) else ()))]
        self._written += [(vars(layer), frozenset(CARRIED)) for layer in self.states.layers if layer is not root]
        self.modes = [vars(layer).get("train") for layer in self.layers]
        self._contiguous = [tensor for tensor in self._originals if tensor.is_contiguous()]
        self._strided = [tensor for tensor in self._originals if not tensor.is_contiguous()]
        # Holding the members keeps their addresses from being used again.
        self._members = self._present_members()
        self._identities = self._members.tobytes()
        self._geometry = self._present_geometry()
        self.addresses = self._geometry[0]

    def are_current(self) -> bool:
        """Whether nothing but the values of tensors has changed."""
        return (
            self._present_members().tobytes() == self._identities
            and self._present_geometry() == self._geometry
            and all(map(Tensor.is_contiguous, self._contiguous))
        )

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.layers)

    def _present_members(self) -> NDArray[np.object_]:
        """An array, whose bytes are the objects' addresses. Comparing those is the quickest test of identity."""
        own = [value for fields, written in self._written for name, value in fields.items() if name not in written]
        own.append(_is_switched_off(self.layers[0]))
        modules = map(dict.get, self._nodes, repeat("module"))
        return np.fromiter(chain(own, map(type, self.layers), modules, *self._tables, *self._inner), object)

    def _present_geometry(self) -> tuple[list[Any], ...]:
        return (
            [*map(Tensor.data_ptr, self._originals), *map(Tensor.data_ptr, self._gradients)],
            [*map(Tensor.size, self._originals), *map(Tensor.stride, self._strided)],
            [*map(len, self._tables), *map(list, self.storages)],
        )

    def _describe(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._describe_tensor(value)
        if isinstance(value, Storage):
            self.storages.append(value)
            return tuple(value)
        if isinstance(value, tuple):
            return tuple(map(self._describe, value))
        if isinstance(value, Node | Graph):
            return None  # The graph's plan stands for these.
        if not isinstance(value, list | Mapping | LuaObject):
            return layout_of(value)
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        if isinstance(value, Module):
            return self._describe_layer(value)
        if isinstance(value, list):
            self._tables.append(value)
            return tuple(map(self._describe, value))
        entries = value if isinstance(value, Mapping) else vars(value)
        self._tables.append(entries.values())
        return type(value), tuple((layout_of(key), self._describe(item)) for key, item in entries.items())

    def _describe_tensor(self, tensor: Tensor) -> Hashable:
        layout = layout_of(tensor), tensor.stride()
        place = self.places[id(tensor)] = self._views.setdefault((tensor.data_ptr(), layout), len(self.tensors))
        if place == len(self.tensors):
            self.tensors.append(tensor.detach())
        self._originals.append(tensor)
        return place, layout

    def _describe_layer(self, layer: Module) -> Any:
        own = vars(layer)
        if self.layers and not carries_state(layer):
            self._inner.append(own.values())
        self.layers.append(layer)
        self._gradients += tensors_of([own.get(gradient) for _, gradient in layer._parameter_fields])
        children = tuple(self._describe(child) for _, child in layer._children())
        wiring = self._describe_wiring(layer) if isinstance(layer, gModule) else None
        settings = tuple((name, self._describe(value)) for name, value in sorted(settings_of(layer).items()))
        return type(layer), settings, children, wiring, _is_switched_off(layer), None if children else _own_type(layer)

    def _describe_wiring(self, graph: gModule) -> Hashable:
        steps = graph._plan()
        self._nodes += [step.data for step in steps]
        return tuple((step.inputs, step.select, step.parts, self._describe(step.module)) for step in steps)


def _is_switched_off(layer: Module) -> bool:
    return layer._gradInput_is_optional and withheld.peek(layer, "gradInput") is None


def _own_type(layer: Module) -> Hashable:
    """Layers without weights, such as OneHot, tell their number type by their `output`."""
    output = withheld.peek(layer, "output")
    return (output.dtype, output.device) if isinstance(output, Tensor) else None
