"""Finds the layers of a converted model by their paths and names in the Torch7 model."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn

from ..nn.core.activity import Activity, map_tensors
from ..nn.core.module import Module
from ..nn.core.paths import Index, only_output, walk


def attach_directory(net: nn.Module, model: Module, places: dict[str, str]) -> None:
    """`places` has the name for `get_submodule` of each path. Plain values are pickled and copied with the module."""
    vars(net)["_torch7_layers"] = (places, *Index.of(walk(model)))


def layer(net: nn.Module, wanted: str | int) -> nn.Module:
    """The part of a converted model that gives the output of one legacy layer.

    Args:
        net: What `to_torch` returned.
        wanted: The layer's path, such as "3.1", counting from 1, or its name.
    """
    if "_torch7_layers" not in vars(net):
        raise TypeError("layers are found by Torch7's paths only in a module that to_torch returned")
    places, *index = vars(net)["_torch7_layers"]
    path = Index(*index).path(wanted)
    if path not in places:
        raise LookupError(f"layer {wanted!r} became part of another module: take a layer before, after or inside it")
    return net.get_submodule(places[path])


def features(net: nn.Module, input: Activity, *wanted: str | int) -> list[Activity]:
    """Run a converted model, and list the outputs of some of its layers.

    They are differentiable, and are copied before an in-place layer can change them.

    Args:
        net: What `to_torch` returned.
        input: A tensor or a list of them, as `net` takes it.
        *wanted: Paths such as "3.1", counting from 1, or names.
    """
    outputs: list[list[Activity]] = [[] for _ in wanted]
    with ExitStack() as hooks:
        for key, seen in zip(wanted, outputs, strict=True):

            def keep(module: nn.Module, inputs: Any, output: Activity, seen: list[Activity] = seen) -> None:
                seen.append(map_tensors(Tensor.clone, output))

            hooks.enter_context(layer(net, key).register_forward_hook(keep))
        net(input)
    return list(map(only_output, wanted, outputs))
