"""Finds the layers inside a model by path or name, and watches what they give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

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
        yield from walk(child, _below(path, label), names.get(id(child)))


def _below(path: str, step: str | int) -> str:
    return f"{path}.{step}" if path else str(step)


class Index(NamedTuple):
    """All ways to name the layers of a model. It holds only plain values, so a converted model can keep it."""

    # The path for each way to spell its last step: by label or by position.
    spellings: dict[str, str]
    named: dict[str, list[str]]

    @classmethod
    def of(cls, layers: Iterable[tuple[str, str | None, Any]]) -> Index:
        """The index of what `walk` gives."""
        index = cls({}, {})
        for path, name, layer in layers:
            if name:
                index.named.setdefault(name, []).append(path)
            labelled = [_below(path, label) for label, _ in layer._children()]
            index.spellings.update((_below(path, position), child) for position, child in enumerate(labelled, 1))
            index.spellings.update(zip(labelled, labelled, strict=True))
        return index

    def path(self, wanted: str | int) -> str:
        """The path of the one layer that `wanted` spells or names."""
        path: str | None = ""
        for step in str(wanted).split(".") if wanted != "" else ():
            path = None if path is None else self.spellings.get(_below(path, step))
        paths = self.named.get(str(wanted), []) if path is None else [path]
        if len(paths) > 1:
            places = printable(", ".join(paths))
            raise LookupError(f"several layers are named {wanted!r}: give one of the paths {places}")
        if not paths:
            hint = f"; the names are {printable(', '.join(self.named), 400)}" if self.named else ""
            raise LookupError(f"the model has no layer {wanted!r}. Paths look like 3.1 and count from 1{hint}")
        return paths[0]


def find(model: Any, wanted: str | int) -> Any:
    layers = list(walk(model))
    index, at = Index.of(layers), {path: layer for path, _, layer in layers}
    for paths in index.named.values():
        # One module in several places is no ambiguity.
        paths[:] = {id(at[path]): path for path in paths}.values()
    return at[index.path(wanted)]


def only_output(wanted: str | int, outputs: list[Activity]) -> Activity:
    if len(outputs) != 1:
        raise LookupError(f"layer {wanted!r} ran {len(outputs)} times by itself: take the layer around it")
    return outputs[0]


def _copy(activity: Activity) -> Activity:
    return map_tensors(Tensor.clone, activity)


@contextmanager
def watching(layers: Iterable[Any], keep: Callable[[Activity], Any] = _copy) -> Iterator[dict[int, list[Any]]]:
    """Collects, under each layer's id, `keep` of every output, taken before an in-place layer can change it."""
    outputs: dict[int, list[Activity]] = {}

    def watched(updateOutput: Callable[[Activity], Activity], seen: list[Activity]) -> Callable[[Activity], Activity]:
        def run(input: Activity) -> Activity:
            output = updateOutput(input)
            seen.append(keep(output))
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
    return [only_output(key, outputs[id(layer)]) for key, layer in layers]
