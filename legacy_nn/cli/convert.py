"""`legacy-nn convert`."""

from __future__ import annotations

import runpy
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from ..checking.example_input import blank, inferred_input, parse_shape, random_input
from ..convert import to_source, to_torch
from ..convert.checking import checked_error, expected_output
from ..convert.onnx import export
from ..convert.plan.lowering import lower
from ..convert.source.printing import WEIGHTS_FILE
from ..convert.source.writing import staged
from ..files.arrays import read_input
from ..files.checkpoint import File, Key, Plugins, choose_model, import_plugins, models_in, read_file, root_of, value_at
from ..files.plain_data import PlainData, attached_data
from ..nn.core.activity import Activity, describe, map_tensors
from ..nn.core.module import Module
from ..t7.errors import printable
from .terminal import say


class Format(str, Enum):
    source = "source"
    pth = "pth"
    onnx = "onnx"


_SUFFIXES = {".pth": Format.pth, ".pt": Format.pth, ".onnx": Format.onnx, ".npz": None, ".json": None}


def convert(
    file: File,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="A folder, or the name of a .pth or .onnx file.")
    ],
    format: Annotated[
        Format | None, typer.Option(help="source (the default) is model.py and its weights; pth is a state dict.")
    ] = None,
    key: Key = None,
    input: Annotated[Path | None, typer.Option(help="Check on this .npy, .npz or .t7 file, or picture.")] = None,
    input_key: Annotated[str | None, typer.Option(help="Where the input is in a .t7 table.")] = None,
    input_shape: Annotated[
        list[str] | None, typer.Option(help="Check on noise of this shape: 1x3x224x224. Repeat for several inputs.")
    ] = None,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Load in evaluation mode, whatever was saved.")] = False,
    lenient: Annotated[
        bool, typer.Option("--lenient", help="Keep Torch7's formulas where PyTorch's layers reject unusual inputs.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    plugin: Plugins = None,
) -> None:
    """Convert a model to PyTorch source, a state dict or ONNX, and plain data to .npz and JSON."""
    if input is not None and input_shape:
        raise ValueError("give --input or --input-shape, not both")
    shapes = [parse_shape(text) for text in input_shape or ()]
    names_file = output.suffix in _SUFFIXES and not output.is_dir()
    chosen = format or (_SUFFIXES[output.suffix] if names_file else None) or Format.source
    folder, data_stem = (output.parent, output.stem) if names_file else (output, "data")
    sources = [path for path in (file, input, *(plugin or ())) if path is not None]
    import_plugins(plugin)
    root = root_of(read_file(file))
    selected = value_at(root, key or "")
    model = choose_model(root, key) if models_in(selected) else None
    if names_file and _SUFFIXES[output.suffix] is not (None if model is None else chosen):
        what = "plain data" if model is None else f"--format {chosen.value}"
        raise ValueError(f"{output} is not the kind of file that {what} gives: name a folder")
    if model is None and (format or input or shapes):
        raise ValueError("--format, --input and --input-shape are for models, but this is plain data")

    notes = []
    with staged(folder) as staging:
        if model is not None:
            name = output.name if names_file else f"model.{chosen.value}"
            names = ["model.py", WEIGHTS_FILE] if chosen is Format.source else [name]
            _require_free(folder, names, force, sources)
            # Refusals come before any time is spent on finding an input.
            lower(model)
            example = _example(model.evaluate() if evaluate else model, input, input_key, shapes)
            notes = _write_model(model, chosen, staging / names[0], example, lenient)
        if model is None or root is not model or attached_data(model):
            data = PlainData(selected if model is None else root, model)
            data.write(staging / data_stem)
            if data.left_out:
                notes.append(f"left out, being other modules or Lua code: {printable(', '.join(data.left_out), 400)}")
        written = sorted(path.name for path in staging.iterdir())
        _require_free(folder, written, force, sources)
    say(f"wrote {', '.join(str(folder / name) for name in written)}")
    for note in notes:
        say(note)


def _require_free(folder: Path, names: Iterable[str], force: bool, sources: list[Path]) -> None:
    for path in (folder / name for name in names):
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"{path} is one of the files being read: write somewhere else")
        if (path.exists() or path.is_symlink()) and not force:
            raise FileExistsError(f"{path} exists: --force replaces it")


def _example(model: Module, path: Path | None, key: str | None, shapes: list[tuple[int, ...]]) -> Activity:
    if path is not None:
        return read_input(path, model, key)
    blanks = list(map(blank, shapes))
    return random_input(model, blanks if len(blanks) > 1 else blanks[0]) if blanks else inferred_input(model)


def _write_model(model: Module, format: Format, path: Path, example: Activity, lenient: bool) -> list[str]:
    """Write the model, run what was written, and say how that went."""
    if format is Format.onnx:
        if example is None:
            raise ValueError("ONNX needs an example, and no shape that was tried fits: give --input or --input-shape")
        single = map_tensors(lambda x: x.float() if x.is_floating_point() else x, example)
        error, shapes = export(model, path, single)
        taken = " and ".join(" x ".join(map(str, shape)) for shape in shapes)
        return [_verdict(single, error, "in ONNX Runtime "), f"the file takes {taken}"]
    net: Any
    if format is Format.source:
        to_source(model, path.parent, lenient=lenient)
        net = runpy.run_path(str(path))["load"]()
    else:
        net = to_torch(model, lenient=lenient)
        torch.save(net.state_dict(), path)
        net.load_state_dict(torch.load(path, weights_only=True))
    notes = []
    if format is Format.source and net.training:
        notes.append("load() gives the model in training mode, as it was saved: call .eval(), or pass --evaluate")
    expected = None if example is None else expected_output(model, example)
    with torch.no_grad():
        error = None if expected is None else checked_error(net.eval()(map_tensors(torch.clone, example)), expected)
    return [_verdict(example, error), *notes]


def _verdict(example: Activity, error: float | None, where: str = "") -> str:
    if example is None:
        return "could not check the result, as no input shape that was tried fits: give --input or --input-shape"
    if error is None:
        return "could not check the result, as the model is random even in evaluation mode"
    return f"checked {where}against the loaded model on {describe(example)}: relative error {error:.1e}"
