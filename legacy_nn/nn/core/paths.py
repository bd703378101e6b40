"""Finds the layers inside a model by path or name, and watches what they give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor

from ...t7.errors import printable
from .activity import Activity, map_tensors
from .autodiff import substituted


def walk(model: Any, path: str = "", name: str | None = None) -> Iterator[tuple[str, str | None, Any]]:
    """The path, name and module of every layer, parents first. The model's own path is empty."""
    own = vars(model).get("name")
    yield path, name or (own if isinstance(own, str) else None), model
    names = model._child_names()
    for label, child in model._children():
        yield from walk(child, f"{path}.{label}" if path else label, names.get(id(child)))


def _follow(layer: Any, path: str) -> Any:
    for step in path.split(".") if path else ():
        children = layer._children()
        by_position = {str(position): child for position, (_, child) in enumerate(children, 1)}
        layer = (by_position | dict(children)).get(step)
        if layer is None:
            break
    return layer


def find(model: Any, wanted: str | int) -> Any:
    if (layer := _follow(model, str(wanted))) is not None:
        return layer
    layers = list(walk(model))
    named = {id(layer): (path, layer) for path, name, layer in layers if name == wanted}
    if len(named) == 1:
        return next(iter(named.values()))[1]
    if named:
        places = printable(", ".join(path for path, _ in named.values()))
        raise LookupError(f"several layers are named {wanted!r}: give one of the paths {places}")
    names = printable(", ".join(name for _, name, _ in layers if name), 400)
    hint = f"; the names are {names}" if names else ""
    raise LookupError(f"the model has no layer {wanted!r}. Paths look like 3.1 and count from 1{hint}")


@contextmanager
def watching(layers: Iterable[Any]) -> Iterator[dict[int, list[Activity]]]:
    """Collects, under each layer's id, a copy of every output, taken before an in-place layer can change it."""
    outputs: dict[int, list[Activity]] = {}

    def watched(updateOutput: Callable[[Activity], Activity], seen: list[Activity]) -> Callable[[Activity], Activity]:
        def run(input: Activity) -> Activity:
            output = updateOutput(input)
            seen.append(map_tensors(Tensor.clone, output))
            return output

        return run

    with ExitStack() as stack:
        for layer in layers:
            if id(layer) not in outputs:
                seen = outputs[id(layer)] = []
                stack.enter_context(substituted(layer, {"updateOutput": watched(layer.updateOutput, seen)}))
        yield outputs


def features(model: Any, input: Activity, wanted: Iterable[str | int]) -> list[Activity]:
    layers = [(key, find(model, key)) for key in wanted]
    with watching(layer for _, layer in layers) as outputs:
        model.forward(input)
    for key, layer in layers:
        if len(outputs[id(layer)]) != 1:
            raise LookupError(f"layer {key!r} ran {len(outputs[id(layer)])} times by itself: take the layer around it")
    return [outputs[id(layer)][0] for _, layer in layers]
