"""Finds the layers of a converted model by their paths and names in the Torch7 model."""

from __future__ import annotations

from collections import defaultdict
from contextlib import ExitStack
from typing import Any, NamedTuple

from torch import Tensor, nn

from ..nn.core.activity import Activity, map_tensors
from ..nn.core.module import Module
from ..nn.core.paths import walk
from ..t7.errors import printable


class Directory(NamedTuple):
    """Where the legacy layers went. It holds only plain values, so it is pickled and copied with the module."""

    # The name for `get_submodule`, by path.
    places: dict[str, str]
    # The path for each way to spell its last step: by label or by position.
    spellings: dict[str, str]
    named: dict[str, list[str]]


def attach_directory(net: nn.Module, model: Module, places: dict[str, str]) -> None:
    spellings, named = {}, defaultdict(list)
    for path, name, module in walk(model):
        if name:
            named[name].append(path)
        for position, (label, _) in enumerate(module._children(), 1):
            spellings[_below(path, position)] = spellings[_below(path, label)] = _below(path, label)
    vars(net)["_torch7_layers"] = tuple(Directory(places, spellings, dict(named)))


def _below(path: str, step: str | int) -> str:
    return f"{path}.{step}" if path else str(step)


def _path(directory: Directory, wanted: str) -> str:
    path: str | None = ""
    for step in wanted.split(".") if wanted else ():
        path = None if path is None else directory.spellings.get(_below(path, step))
    paths = directory.named.get(wanted, []) if path is None else [path]
    if len(paths) > 1:
        raise LookupError(f"several layers are named {wanted!r}: give one of the paths {printable(', '.join(paths))}")
    if not paths:
        hint = f"; the names are {printable(', '.join(directory.named), 400)}" if directory.named else ""
        raise LookupError(f"the model has no layer {wanted!r}. Paths look like 3.1 and count from 1{hint}")
    return paths[0]


def layer(net: nn.Module, wanted: str | int) -> nn.Module:
    """The part of `to_torch`'s result that gives the output of the legacy layer with this path or name."""
    if "_torch7_layers" not in vars(net):
        raise TypeError("layers are found by Torch7's paths only in a module that to_torch returned")
    directory = Directory(*vars(net)["_torch7_layers"])
    path = _path(directory, str(wanted))
    if path not in directory.places:
        raise LookupError(f"layer {wanted!r} became part of another module: take a layer before, after or inside it")
    return net.get_submodule(directory.places[path])


def features(net: nn.Module, input: Activity, *wanted: str | int) -> list[Activity]:
    """Run `to_torch`'s result, and give the outputs of the layers with these paths or names.

    They are differentiable, and are copied before an in-place layer can change them.
    """
    outputs: list[list[Activity]] = [[] for _ in wanted]
    with ExitStack() as hooks:
        for key, seen in zip(wanted, outputs, strict=True):

            def keep(module: nn.Module, inputs: Any, output: Activity, seen: list[Activity] = seen) -> None:
                seen.append(map_tensors(Tensor.clone, output))

            hooks.enter_context(layer(net, key).register_forward_hook(keep))
        net(input)
    for key, seen in zip(wanted, outputs, strict=True):
        if len(seen) != 1:
            raise LookupError(f"layer {key!r} ran {len(seen)} times by itself: take the layer around it")
    return [seen[0] for seen in outputs]
