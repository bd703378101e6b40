"""`legacy-nn run`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from torch import Tensor

from ..files.arrays import check_output_path, read_input, write_output
from ..files.checkpoint import (
    DeviceName,
    File,
    Key,
    Plugins,
    choose_model,
    import_plugins,
    read_file,
    root_of,
    usable_device,
)
from ..files.pictures import Preprocessing, image_format
from ..nn.core.activity import Activity, describe, map_tensors
from ..t7.errors import printable
from .terminal import say

_SHOWN_ROWS = 20


def _numbers(option: str, text: str, counts: tuple[int, ...]) -> tuple[float, ...]:
    try:
        values = tuple(float(word) for word in re.split(r"[x,\s]+", text.strip()))
    except ValueError:
        values = ()
    if len(values) not in counts:
        raise ValueError(f"{option} takes {' or '.join(map(str, counts))} numbers with commas between, not {text!r}")
    return values


def _range(option: str, text: str) -> tuple[float, float]:
    low, high = (0, *_numbers(option, text, (1, 2)))[-2:]
    if not low < high:
        raise ValueError(f"{option} must run from a lower number to a higher one, not {text!r}")
    return low, high


def _preprocessing(
    size: str | None, scale: float | None, crop: int | None, range: str, bgr: bool, mean: str, std: str
) -> Preprocessing:
    sides = None if size is None else tuple(map(int, _numbers("--size", size, (1, 2))))
    deviations = _numbers("--std", std, (1, 3, 4))
    if sides is not None and scale is not None:
        raise ValueError("give --size or --scale, not both")
    if min(*(sides or ()), *deviations, 1 if scale is None else scale) <= 0:
        raise ValueError("--size, --scale and --std must be above zero")
    return Preprocessing(
        sides, scale, crop, _range("--range", range), bgr, _numbers("--mean", mean, (1, 3, 4)), deviations
    )


def run(
    file: File,
    input: Annotated[Path, typer.Argument(metavar="INPUT", help="A .npy, .npz or .t7 file, or a picture.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The same kinds of file. Without it, print the top classes.")
    ] = None,
    key: Key = None,
    input_key: Annotated[str | None, typer.Option(help="Where the input is in a .t7 table.")] = None,
    layer: Annotated[str | None, typer.Option(help="Give this layer's output: a path such as 3.1, or a name.")] = None,
    train: Annotated[bool, typer.Option("--train", help="Run in training mode, as pix2pix does.")] = False,
    device: DeviceName = "cpu",
    size: Annotated[str | None, typer.Option(help="N fits and crops to N x N. WxH stretches.")] = None,
    scale: Annotated[float | None, typer.Option(help="Enlarge the picture by this factor.")] = None,
    crop: Annotated[int | None, typer.Option(min=1, help="Then keep the middle N x N.")] = None,
    range: Annotated[str, typer.Option(help="What black and white become: 0,255 or -1,1.")] = "0,1",
    bgr: Annotated[bool, typer.Option("--bgr", help="Put blue first, as Caffe does.")] = False,
    mean: Annotated[str, typer.Option(help="Subtract this, in the model's range and plane order.")] = "0",
    std: Annotated[str, typer.Option(help="Then divide by this.")] = "1",
    unbatched: Annotated[bool, typer.Option("--unbatched", help="Pass a picture without a batch dimension.")] = False,
    residual: Annotated[bool, typer.Option("--residual", help="Add the input to the model's output.")] = False,
    output_range: Annotated[
        str | None, typer.Option(help="Black and white in an output picture. By default, the input's steps are undone.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many classes to print.")] = 5,
    labels: Annotated[Path | None, typer.Option(help="A text file with one class name on each line.")] = None,
    plugin: Plugins = None,
) -> None:
    """Run a model on an array or a picture."""
    pictures = _preprocessing(size, scale, crop, range, bgr, mean, std)
    written = pictures if output_range is None else Preprocessing(range=_range("--output-range", output_range))
    if not image_format(input) and (pictures != Preprocessing() or unbatched):
        raise ValueError(f"options such as --size, --mean and --unbatched are for pictures, not for {input}")
    if output is not None:
        check_output_path(output, [file, input])
    target = usable_device(device)
    import_plugins(plugin)
    root = root_of(read_file(file))
    model = choose_model(root, key).clearState().to(target)
    model.training() if train else model.evaluate()
    x = read_input(input, model, input_key, pictures)
    x = x[0] if unbatched else x
    given = map_tensors(Tensor.clone, x) if residual else x
    # TF32 would move the result by 1e-3 from Torch7's.
    torch.backends.cudnn.allow_tf32 = False
    y = model.forward(given) if layer is None else model.features(given, layer)[0]
    if residual:
        if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x.shape == y.shape):
            raise ValueError(f"--residual needs an output like the input, {describe(x)}, but it is {describe(y)}")
        y = y + x
    if output is None:
        _print_classes(y, top, root, labels)
    else:
        write_output(output, y, written)
        say(f"wrote {describe(y)} to {output}")


def _class_names(root: Any, labels: Path | None, count: int) -> list[str] | None:
    if labels is not None:
        names = labels.read_text("utf-8-sig").strip().splitlines()
        if len(names) != count:
            raise ValueError(f"{labels} has {len(names)} lines, but the model has {count} classes")
        return names
    saved = root.get("classes") if isinstance(root, Mapping) else None
    fits = isinstance(saved, list) and len(saved) == count and all(isinstance(name, str | int) for name in saved)
    return list(map(str, saved or ())) if fits else None


def _print_classes(output: Activity, top: int, root: Any, labels: Path | None) -> None:
    scores = output.double().cpu() if isinstance(output, Tensor) else torch.empty(0)
    while scores.dim() > 2 and scores.shape[-1] == 1:
        scores = scores[..., 0]
    if scores.dim() > 2 or not scores.numel():
        say(f"the output is {describe(output)}, not class scores: name a file for it with -o")
        return
    rows = torch.atleast_2d(scores)
    names = _class_names(root, labels, rows.shape[1])
    if rows.shape[1] > 1 and rows.logsumexp(1).abs().max() < 1e-2:
        rows = rows.exp()
    probabilities = rows.shape[1] > 1 and rows.min() >= 0 and (rows.sum(1) - 1).abs().max() < 1e-2
    say(f"top classes, {'counting from 1' if names is None else 'by name'}:")
    for number, row in enumerate(rows[:_SHOWN_ROWS], 1):
        values, indices = row.topk(min(top, len(row)))
        shown = [
            f"{index + 1 if names is None else printable(names[index])} ({value:{'.1%' if probabilities else '.4g'}})"
            for value, index in zip(values.tolist(), indices.tolist(), strict=True)
        ]
        say(f"  sample {number}: {', '.join(shown)}")
    if len(rows) > _SHOWN_ROWS:
        say(f"  ... and {len(rows) - _SHOWN_ROWS:,} more samples: -o writes them all")
