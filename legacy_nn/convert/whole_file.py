"""Converts a file: its model to source, a state dict or ONNX, and the rest to JSON and .npz."""

from __future__ import annotations

import gc
import runpy
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file

from ..checking.example_input import example_input
from ..files.arrays import read_input
from ..files.checkpoint import choose_model, find_models
from ..files.loading import Need, load_contents
from ..files.saving import save
from ..files.writing import FilePath, replacing, staged
from ..nn.core.activity import Activity, describe, map_tensors
from ..nn.core.module import Module
from ..t7.errors import printable
from ..t7.limits import check_expansion
from ..t7.reader import Contents
from .borrowing import BorrowingBuilder
from .checking import checked_error, expected_output
from .errors import ConversionError
from .onnx import export
from .plain_data import PlainData, attached_data
from .plain_nn import to_plain_nn
from .plan.lowering import Target, lower
from .recording.parts import modules_in
from .source.printing import WEIGHTS_FILE
from .source.writing import write_source

# What each format writes into a folder. Plain data has no format.
_FILES = {
    "source": ["model.py", WEIGHTS_FILE],
    "pth": ["model.pth"],
    "onnx": ["model.onnx"],
    "t7": ["model.t7"],
    None: ["data.json", "data.npz"],
}
_SUFFIXES = {".pth": "pth", ".pt": "pth", ".onnx": "onnx", ".t7": "t7", ".npz": None, ".json": None}
_TRAINING_NOTE = "load() gives the model in training mode, as it was saved: call .eval(), or pass `evaluate`"


class Converted(NamedTuple):
    """The `files` that were written, and `notes` on how the check went and on what was left out."""

    files: list[Path]
    notes: list[str]


class _Destination:
    """The folder, format and file names that an output path stands for."""

    def __init__(self, output: Path, format: str | None, force: bool, sources: list[Path]) -> None:
        if format not in _FILES:
            raise ValueError(f"`format` is one of {', '.join(filter(None, _FILES))}, not {format!r}")
        self._output, self._force, self._sources = output, force, sources
        self._suffix = "" if output.is_dir() else output.suffix.lower()
        self._is_file = self._suffix in _SUFFIXES
        self.format = format or _SUFFIXES.get(self._suffix) or "source"
        self.folder, self.data_stem = (output.parent, output.stem) if self._is_file else (output, "data")
        self.model_files = [output.name] if self._is_file else _FILES[self.format]

    def require_fitting(self, has_model: bool) -> None:
        if self._is_file and _SUFFIXES[self._suffix] != (self.format if has_model else None):
            what = f"`format` {self.format}" if has_model else "plain data"
            raise ValueError(f"{self._output} is not the kind of file that {what} gives: name a folder")

    def require_free(self, names: Iterable[str]) -> None:
        for path in (self.folder / name for name in names):
            if path.exists() and any(path.samefile(source) for source in self._sources):
                raise ValueError(f"{path} is one of the files being read: write somewhere else")
            if (path.exists() or path.is_symlink()) and not self._force:
                raise FileExistsError(f"{path} exists: `force` replaces it")

    def remarks(self, written: list[str]) -> list[str]:
        """Files that could pass for part of the result are named and not removed, since they may be the user's own."""
        usual = [name for names in _FILES.values() for name in names]
        related = [f"{self.data_stem}.json", f"{self.data_stem}.npz"] if self._is_file else usual
        stale = [str(self.folder / name) for name in related if name not in written and (self.folder / name).exists()]
        notes = [f"not from this conversion, and left in place: {', '.join(stale)}"] if stale else []
        if self._suffix and not self._is_file:
            notes.append(f"{self._output} is a folder: only {', '.join(_SUFFIXES)} name a file")
        return notes


def convert_file(
    file: FilePath,
    output: FilePath,
    *,
    format: str | None = None,
    key: str | None = None,
    input: FilePath | None = None,
    input_key: str | None = None,
    input_shape: Sequence[Sequence[int]] = (),
    evaluate: bool = False,
    lenient: bool = False,
    force: bool = False,
    **loading: Any,
) -> Converted:
    """Convert a file and check the result, as `legacy-nn convert` does. If anything fails, nothing is written.

    Args:
        file: A Torch7 file. What it holds besides a model goes to JSON and .npz.
        output: A folder, or the name of a .pth or .onnx file. A .t7 file gets everything, as `to_plain_nn` gives it.
        format: `"source"`, which is the default, `"pth"`, `"onnx"` or `"t7"`.
        key: Where the model is, if the file has several.
        input: A .npy, .npz or .t7 file, or a picture, to check on.
        input_key: Where the input is in a .t7 table.
        input_shape: The shape of each input, to check on noise. By default, likely shapes are tried.
        evaluate: Convert in evaluation mode, whatever was saved.
        lenient: As for `to_torch`.
        force: Replace files that exist.
        **loading: Options of `load`.

    Returns:
        The `files` that were written, and `notes` on how the check went and on what was left out.
    """
    if input is not None and input_shape:
        raise ValueError("give `input` or `input_shape`, not both")
    destination = _Destination(Path(output), format, force, [Path(path) for path in (file, input) if path is not None])

    def example_for(model: Module) -> Activity:
        return example_input(model, *input_shape) if input is None else read_input(Path(input), model, input_key)

    if destination.format == "t7":
        contents = load_contents(file, key=key, **loading)
        return _write_plain_nn(contents, destination, example_for if input or input_shape else None, evaluate)
    contents = load_contents(file, key=key, need=Need.WEIGHTS, **loading)
    model = choose_model(contents.part, key) if find_models(contents.part) else None
    destination.require_fitting(model is not None)
    if model is None and (format or input or input_shape):
        raise ValueError("`format`, `input` and `input_shape` are for models, but this is plain data")
    if model is not None:
        destination.require_free(destination.model_files)
        model = model.evaluate() if evaluate else model
        has_lua = any(layer._needs_recording for layer in modules_in(model))
        if not has_lua:
            _stand_in_for_gradients(model)
            # Refusals come before any time is spent on finding an input.
            lower(model)
        example = example_for(model)
        if example is None and has_lua:
            raise ValueError(
                "Lua layers need an example, and no shape that was tried fits: give `input` or `input_shape`"
            )

    with staged(destination.folder) as staging:
        notes = _write_data(contents, model, staging / destination.data_stem)
        if model is not None:
            path = staging / destination.model_files[0]
            if destination.format == "onnx":
                notes[:0] = _write_onnx(model, path, example)
            else:
                expected = None if example is None else expected_output(model, example)
                net = _write_torch(model, destination.format, path, lenient, example)
                is_training = net.training
                # The check loads the weights again, which takes the memory that these free.
                del model, contents
                gc.collect()
                weights = staging / destination.model_files[-1]
                notes[:0] = [_check_torch(net, weights, example, expected)]
                if destination.format == "source" and is_training:
                    notes.insert(1, _TRAINING_NOTE)
        written = sorted(path.name for path in staging.iterdir())
        destination.require_free(written)
    return Converted([destination.folder / name for name in written], notes + destination.remarks(written))


def _write_plain_nn(
    contents: Contents, destination: _Destination, example_for: Callable[[Module], Activity] | None, evaluate: bool
) -> Converted:
    destination.require_fitting(has_model=True)
    destination.require_free(destination.model_files)
    if len(contents.values) > 1:
        raise ValueError(f"the file holds {len(contents.values)} values: convert each of load_all's with to_plain_nn")
    models = find_models(contents.part)
    for model in models.values() if evaluate else ():
        model.evaluate()
    examples = example_for and {next(iter(models), ""): example_for(choose_model(contents.part, None))}
    with staged(destination.folder) as staging:
        mode: Any = "ascii" if contents.encoding == "ASCII" else "binary"
        save(staging / destination.model_files[0], to_plain_nn(contents.part, examples), mode)
    return Converted([destination.folder / destination.model_files[0]], [])


def _stand_in_for_gradients(model: Module) -> None:
    """Conversion uses none, but `parameters` would make those that were stripped from the file."""
    for layer in model.listModules():
        for _, gradient, weight in layer._own_parameters():
            if not isinstance(saved := vars(layer).get(gradient), torch.Tensor) or saved.numel() != weight.numel():
                vars(layer)[gradient] = weight.new_zeros(()).expand_as(weight)


def _write_data(contents: Contents, model: Module | None, stem: Path) -> list[str]:
    root = contents.part if model is None else contents.root
    if model is not None and root is model and not attached_data(model):
        return []
    data = PlainData(root, model)
    check_expansion(data.arrays.values(), "the data to convert", contents.size)
    data.write(stem)
    left_out = printable(", ".join(data.left_out), 400)
    return [f"left out, being other modules or Lua code: {left_out}"] if data.left_out else []


def _write_onnx(model: Module, path: Path, example: Activity) -> list[str]:
    if example is None:
        raise ValueError("ONNX needs an example, and no shape that was tried fits: give `input` or `input_shape`")
    single = map_tensors(lambda x: x.float() if x.is_floating_point() else x, example)
    error, shapes = export(model, path, single)
    taken = " and ".join(" x ".join(map(str, shape)) for shape in shapes)
    return [_verdict(single, error, "in ONNX Runtime "), f"the file takes {taken}"]


def _write_torch(model: Module, format: str, path: Path, lenient: bool, example: Activity) -> torch.nn.Module:
    """Gives the network that the weights belong to, on the meta device, so that the model's memory can be freed."""
    root, conversion = lower(model, lenient, example, Target.FILES)
    if format == "source":
        write_source(root, conversion, path.parent)
        build = runpy.run_path(str(path))["build"]
        with torch.device("meta"):
            return build().train(root.training)  # type: ignore[no-any-return]
    net = BorrowingBuilder(conversion).build(root)
    with replacing(path) as file:
        torch.save(net.state_dict(), file)
    return net.to("meta")


def _check_torch(net: torch.nn.Module, path: Path, example: Activity, expected: Activity) -> str:
    """Run `net` on the weights that were written to `path`, which are mapped and not copied, and say how that went."""
    if expected is None:
        return _verdict(example, None)
    is_safetensors = path.name == WEIGHTS_FILE
    stored = load_file(path) if is_safetensors else torch.load(path, weights_only=True, mmap=True)
    # safetensors holds a tied tensor under only one of its names.
    wanted = net.state_dict(keep_vars=True)
    tied = {id(blank): stored[name] for name, blank in wanted.items() if name in stored}
    net.load_state_dict(stored | {name: tied[id(blank)] for name, blank in wanted.items()}, assign=True)
    try:
        with torch.no_grad():
            output = net.eval()(map_tensors(torch.clone, example))
    except (TypeError, ValueError, RuntimeError) as error:
        message = f"the converted model rejects {describe(example)}, which the loaded one takes: {error}"
        raise ConversionError(f"{message}. `lenient` keeps Torch7's formulas for such inputs") from error
    return _verdict(example, checked_error(output, expected))


def _verdict(example: Activity, error: float | None, where: str = "") -> str:
    if example is None:
        return "could not check the result, as no input shape that was tried fits: give `input` or `input_shape`"
    if error is None:
        return "could not check the result, as the model is random even in evaluation mode"
    return f"checked {where}against the loaded model on {describe(example)}: relative error {error:.1e}"
