"""Works out which layer feeds which, from a model's containers and without running it."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ..nn.core.container import ConcatTable, Sequential
from ..nn.core.module import Module
from ..nn.layers.branching import Concat, ParallelTable
from ..packages.nngraph import gModule


class Source(NamedTuple):
    """The output of the layer at `path`, or with None the model's input. `entry` picks from a list, as in "[2]"."""

    path: str | None
    entry: str = ""


# What passes between layers: a source, or a list of values.
Value: TypeAlias = Any
Child: TypeAlias = Callable[[Module, Value], Value]


class Wiring:
    """The sources of each layer that computes, by path, and those of the model's output."""

    def __init__(self, model: Module) -> None:
        self.sources: dict[str, list[Source]] = {}
        # Layers whose container runs them in a way of its own, which is not known here.
        self.approximate: set[str] = set()
        self.output = list(_sources(self._route(model, "", Source(None))))

    def _route(self, module: Module, path: str, value: Value) -> Value:
        labels: dict[int, deque[str]] = defaultdict(deque)
        for label, inner in module._children():
            labels[id(inner)].append(f"{path}.{label}" if path else label)

        def child(inner: Module, given: Value) -> Value:
            places = labels[id(inner)]
            places.rotate(-1)
            return self._route(inner, places[-1], given)

        definer = next(cls for cls in type(module).__mro__ if "updateOutput" in vars(cls))
        if definer in _ROUTES:
            return _ROUTES[definer](module, value, child)
        outputs = [child(inner, value) for _, inner in module._children()]
        if len(outputs) > 1 and not isinstance(module, Concat):
            self.approximate.add(path)
        self.sources[path] = list(_sources(outputs or value))
        return Source(path)


def _sources(value: Value) -> Iterator[Source]:
    if isinstance(value, Source):
        yield value
    else:
        for item in value:
            yield from _sources(item)


def _entry(value: Value, index: int) -> Value:
    if isinstance(value, Source):
        return value._replace(entry=f"{value.entry}[{index + 1}]")
    return value[index : index + 1] and value[index]


def _sequential(module: Sequential, value: Value, child: Child) -> Value:
    for inner in module.modules:
        value = child(inner, value)
    return value


def _graph(graph: gModule, value: Value, child: Child) -> Value:
    values = [value]
    for step in graph._plan():
        value = values[step.inputs[0]] if len(step.inputs) == 1 else [values[slot] for slot in step.inputs]
        if step.module is not None:
            value = child(step.module, value)
        elif step.select is not None:
            value = _entry(value, step.select)
        values.append(value)
    return value


# The containers that only route.
_ROUTES: dict[type, Callable[[Any, Value, Child], Value]] = {
    Sequential: _sequential,
    ConcatTable: lambda module, value, child: [child(inner, value) for inner in module.modules],
    ParallelTable: lambda module, value, child: [child(m, _entry(value, i)) for i, m in enumerate(module.modules)],
    gModule: _graph,
}
