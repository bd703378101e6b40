"""`legacy-nn run`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import DeviceName, File, InputKey, Key, reads_files
from .terminal import say

if TYPE_CHECKING:
    from ..files.pictures import Preprocessing
    from ..files.scores import Scores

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
    from ..files.pictures import Preprocessing

    sides = None if size is None else tuple(map(int, _numbers("--size", size, (1, 2))))
    deviations = _numbers("--std", std, (1, 3, 4))
    if sides is not None and scale is not None:
        raise ValueError("give --size or --scale, not both")
    if min(*(sides or ()), *deviations, 1 if scale is None else scale) <= 0:
        raise ValueError("--size, --scale and --std must be above zero")
    return Preprocessing(
        sides, scale, crop, _range("--range", range), bgr, _numbers("--mean", mean, (1, 3, 4)), deviations
    )


@reads_files
def run(
    loading: dict[str, Any],
    file: File,
    input: Annotated[Path, typer.Argument(metavar="INPUT", help="A .npy, .npz or .t7 file, or a picture.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The same kinds of file. Without it, print the top classes.")
    ] = None,
    key: Key = None,
    input_key: InputKey = None,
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
) -> None:
    """Run a model on an array or a picture."""
    from .. import run_file
    from ..files.pictures import Preprocessing
    from ..nn.core.activity import describe

    result = run_file(
        file,
        input,
        output,
        key=key,
        input_key=input_key,
        layer=layer,
        train=train,
        device=device,
        pictures=_preprocessing(size, scale, crop, range, bgr, mean, std),
        output_pictures=None if output_range is None else Preprocessing(range=_range("--output-range", output_range)),
        unbatched=unbatched,
        residual=residual,
        labels=labels,
        **loading,
    )
    if output is not None:
        say(f"wrote {describe(result.output)} to {output}")
    elif result.scores is None:
        say(f"the output is {describe(result.output)}, not class scores: name a file for it with -o")
    else:
        _print_classes(result.scores, top)


def _print_classes(scores: Scores, top: int) -> None:
    from ..t7.errors import printable

    rows, probabilities, names = scores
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
