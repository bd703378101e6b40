"""Lists a model's layers, with their output shapes and parameters."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..files.arrays import for_model
from ..files.counting import parameter_count
from ..nn.core.activity import Activity, map_tensors
from ..nn.core.module import Module
from ..nn.core.paths import walk, watching
from ..packages.nngraph import gModule
from ..t7.errors import printable
from . import drawing
from .wiring import Source, Wiring


class Row(NamedTuple):
    path: str
    name: str | None
    layer: str
    # Empty without an example, and for a layer that its container never runs by itself.
    output: str
    parameters: int
    # In a graph, the paths of the layers that feed this one.
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    """What `summary` gives. Its `str` is a table.

    Attributes:
        rows: Each layer's `path`, `name`, `layer` (class and settings), `output` (shape), `parameters` (with those
            inside it) and, in a graph, `inputs`. Parents come first.
        input: The example's shape, such as "1x3x224x224".
    """

    rows: tuple[Row, ...]
    input: str
    _wiring: Wiring

    @property
    def parameters(self) -> int:
        """The model's number of parameters. Shared ones count once."""
        return self.rows[0].parameters

    def dot(self) -> str:
        """The layers and the flow of data between them, in Graphviz's DOT language."""
        return str(drawing.graph_of(self.rows, self.input, self._wiring).source)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Write the drawing to `path`, which ends in .dot, or in .svg, .png or .pdf if Graphviz is installed."""
        drawing.write(drawing.graph_of(self.rows, self.input, self._wiring), path)

    def __str__(self) -> str:
        columns = {
            "Path": [printable(row.path) for row in self.rows],
            "Layer": [_indented_title(row) for row in self.rows],
            "Inputs": [printable(", ".join(row.inputs), 400) for row in self.rows],
            "Output": [row.output for row in self.rows],
            "Parameters": [f"{row.parameters:,}".rjust(10) if row.parameters else "" for row in self.rows],
        }
        filled = [[title, *cells] for title, cells in columns.items() if any(cells)]
        padded = [[cell.ljust(width) for cell in cells] for cells in filled for width in [max(map(len, cells))]]
        lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
        return "\n".join([*lines, f"{self.parameters:,} parameters" + f", input {self.input}" * bool(self.input)])

    __repr__ = __str__


def _indented_title(row: Row) -> str:
    depth = row.path.count(".") + bool(row.path)
    named = row.name and not row.path.endswith(row.name)
    return "  " * depth + row.layer + (f" [{printable(row.name)}]" if named else "")


def summary(model: Module, example: Activity = None) -> Summary:
    """Each layer's output shape and parameters, and a graph's wiring.

    Args:
        model: A legacy module. It is left as it is: a copy runs, in the model's mode.
        example: An input that the model takes. Without one there are no shapes.
    """
    if not isinstance(model, Module):
        raise TypeError(f"summary takes a legacy_nn.nn.Module, not a {type(model).__name__}")
    model = model if example is None else model.clone()
    layers = list(walk(model))
    with watching((layer for _, _, layer in layers), keep=_shape) as shapes, torch.random.fork_rng([]):
        if example is not None:
            model.forward(map_tensors(torch.clone, for_model(example, model)))
    wiring = Wiring(model)
    is_graph = any(isinstance(layer, gModule) for _, _, layer in layers)
    uses: Counter[int] = Counter()
    rows = []
    for path, name, layer in layers:
        seen = shapes[id(layer)] or [""]
        output = seen[min(uses[id(layer)], len(seen) - 1)]
        uses[id(layer)] += 1
        inputs = tuple(map(_source_text, wiring.sources.get(path, ()) if is_graph else ()))
        rows.append(Row(path, name, layer._heading(), output, parameter_count(layer), inputs))
    return Summary(tuple(rows), "" if example is None else _shape(example), wiring)


def _source_text(source: Source) -> str:
    return ("input" if source.path is None else source.path) + source.entry


def _shape(activity: Activity) -> str:
    if isinstance(activity, Tensor):
        return "x".join(map(str, activity.shape)) or "scalar"
    if isinstance(activity, list | tuple | Mapping):
        parts = [_shape(item) for item in (activity.values() if isinstance(activity, Mapping) else activity)]
        return (
            f"{{{len(parts)} of {parts[0]}}}" if len(parts) > 2 and len(set(parts)) == 1 else f"{{{', '.join(parts)}}}"
        )
    return "number" if isinstance(activity, int | float) else "nothing"
