"""`legacy-nn inspect`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from .options import File, Key, parse_shape, reads_files
from .terminal import say


@reads_files
def inspect(
    loading: dict[str, Any],
    file: File,
    key: Key = None,
    input_shape: Annotated[
        list[str] | None,
        typer.Option(help="List each layer's output for an input such as 1x3x224x224. Repeat for several inputs."),
    ] = None,
    graph: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the model, as .dot, or with Graphviz .svg, .png or .pdf.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a file holds. Only --input-shape reads its weights."""
    shapes = [parse_shape(text) for text in input_shape or ()]
    from .. import summarize_file, survey
    from ..t7.errors import printable

    layers = summarize_file(file, key=key, input_shape=shapes, **loading) if shapes or graph else None
    if layers and graph:
        layers.draw(graph)
    if as_json:
        rows = {"summary": [row._asdict() for row in layers.rows]} if layers else {}
        typer.echo(json.dumps(survey(file, key=key, **loading) | rows, indent=1))
        return
    if shapes:
        say(str(layers))
    else:
        say("\n".join(printable(line, 1000) for line in _lines(survey(file, key=key, **loading))))
    if graph:
        say(f"wrote {graph}")


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"{report['file']}: {decimal(report['bytes'])}, {report['encoding']}"
    yield ""
    yield from _tree(report["tree"], "", "")
    for model in report["models"]:
        yield ""
        place = f" at {model['key']}" if model["key"] else ""
        yield f"Model{place}: {model['class']}, {model['layers']:,} layers, {model['parameters']:,} parameters"
        yield (
            f"  weights {decimal(model['weight_bytes'])}, gradients {decimal(model['gradient_bytes'])}, "
            f"stale buffers {decimal(model['buffer_bytes'])}"
        )
    if not report["models"]:
        yield from ("", "The file holds no model.")
    if report["unknown_classes"]:
        yield from ("", "Classes that legacy_nn lacks:")
        yield from (f"  {name}" for name in report["unknown_classes"])


def _tree(node: dict[str, Any], lead: str, indent: str) -> Iterator[str]:
    key = f"{node['key']}: " if "key" in node else ""
    name = f' "{node["name"]}"' if "name" in node else ""
    count = f"  [{node['parameters']:,} parameters]" if node.get("parameters") else ""
    children, omitted = node.get("children", []), node.get("omitted", 0)
    plain = (c["kind"] in ("scalar", "string") and c["key"] == str(at) for at, c in enumerate(children, 1))
    if node["kind"] == "table" and all(plain):
        shown = [child["text"] for child in children] + [f"... {omitted:,} more"] * bool(omitted)
        yield f"{lead}{key}{{{', '.join(shown)}}}"
        return
    yield f"{lead}{key}{node['text']}{name}{count}"
    for position, child in enumerate(children, 1):
        last = position == len(children) and not omitted
        yield from _tree(child, indent + ("`- " if last else "|- "), indent + ("   " if last else "|  "))
    if omitted:
        yield f"{indent}`- ... {omitted:,} more"
