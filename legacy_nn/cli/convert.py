"""`legacy-nn convert`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import File, InputKey, Key, parse_shape, reads_files
from .terminal import say, with_flags


class Format(str, Enum):
    source = "source"
    pth = "pth"
    onnx = "onnx"
    t7 = "t7"


@reads_files
def convert(
    loading: dict[str, Any],
    file: File,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="A folder, or a .pth, .onnx or .t7 file."),
    ],
    format: Annotated[
        Format | None, typer.Option(help="source (the default) is model.py and its weights; pth is a state dict.")
    ] = None,
    key: Key = None,
    input: Annotated[Path | None, typer.Option(help="Check on this .npy, .npz or .t7 file, or picture.")] = None,
    input_key: InputKey = None,
    input_shape: Annotated[
        list[str] | None, typer.Option(help="Check on noise of this shape: 1x3x224x224. Repeat for several inputs.")
    ] = None,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Load in evaluation mode, whatever was saved.")] = False,
    lenient: Annotated[
        bool, typer.Option("--lenient", help="Keep Torch7's formulas where PyTorch's layers reject unusual inputs.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Convert a model to PyTorch source, a state dict, ONNX or a .t7 for CPUs, and plain data to .npz and JSON."""
    shapes = [parse_shape(text) for text in input_shape or ()]
    from .. import convert_file

    files, notes = convert_file(
        file,
        output,
        format=None if format is None else format.value,
        key=key,
        input=input,
        input_key=input_key,
        input_shape=shapes,
        evaluate=evaluate,
        lenient=lenient,
        force=force,
        **loading,
    )
    say(f"wrote {', '.join(map(str, files))}")
    for note in notes:
        say(with_flags(note, ("input", "input_shape", "evaluate")))
