"""Draws a model's wiring with Graphviz."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import graphviz

from ..files.writing import replacing
from ..t7.errors import printable
from .wiring import Source, Wiring

if TYPE_CHECKING:
    from .summary import Row

FORMATS = ("dot", "svg", "png", "pdf")
_WITH_PARAMETERS, _WITHOUT, _ENDS = "#cfe2f7", "#f4f4f4", "#fbeec1"


def _label(*lines: str | None) -> str:
    """Text from a file stays text: Graphviz would read its backslashes, entities and angle brackets."""
    escaped = (graphviz.escape(printable(line)).replace("&", "&amp;") for line in lines if line)
    return str(graphviz.nohtml("\\n".join(escaped)))


def graph_of(rows: Sequence[Row], input_shape: str, wiring: Wiring) -> graphviz.Digraph:
    font = {"fontname": "Helvetica", "fontsize": "10"}
    graph = graphviz.Digraph(
        graph_attr={"ranksep": "0.25", "nodesep": "0.2"},
        node_attr={"shape": "box", "style": "rounded,filled", "height": "0.3", "margin": "0.1,0.05", **font},
        edge_attr={"arrowsize": "0.6", **font},
    )
    nodes: dict[str | None, str] = {path: f"layer{number}" for number, path in enumerate(wiring.sources, 1)}
    nodes[None] = "input"

    def connect(sources: list[Source], target: str, style: str | None = None) -> None:
        for position, source in enumerate(sources, 1):
            order = str(position) if len(sources) > 1 and style is None else None
            graph.edge(nodes[source.path], target, source.entry or None, style=style, tooltip=order)

    graph.node("input", _label("input", input_shape), fillcolor=_ENDS)
    for row in rows:
        if row.path in wiring.sources:
            place = row.path if not row.name or row.path.endswith(row.name) else f"{row.path} {row.name}"
            count = f"{row.parameters:,} parameters" if row.parameters else ""
            details = "  |  ".join(filter(None, [place, row.output, count]))
            graph.node(nodes[row.path], _label(row.layer, details), fillcolor=_WITH_PARAMETERS if count else _WITHOUT)
            connect(wiring.sources[row.path], nodes[row.path], "dashed" if row.path in wiring.approximate else None)
    graph.node("output", _label("output", rows[0].output), fillcolor=_ENDS)
    connect(wiring.output, "output")
    return graph


def write(graph: graphviz.Digraph, path: str | os.PathLike[str]) -> None:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise ValueError(f"cannot draw {path}: its name must end in .{', .'.join(FORMATS)}")
    try:
        contents = graph.source.encode() if format == "dot" else graph.pipe(format)
    except graphviz.ExecutableNotFound:
        raise FileNotFoundError(f"drawing {path} needs Graphviz's `dot`: install it, or write a .dot file") from None
    with replacing(path) as file:
        file.write(contents)
