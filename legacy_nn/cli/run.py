"""`legacy-nn run`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import DeviceName, File, InputKey, Key, reads_files
from .terminal import CountingBar, complain, say

if TYPE_CHECKING:
    from ..files.pictures import Preprocessing
    from ..files.scores import Scores
    from ..running.folder import Report

_SHOWN_ROWS = 20
_PRESETS = "fb.resnet, fast-neural-style, openface, pix2pix, pix2pix-AtoB, pix2pix-BtoA, cyclegan, adain, vdsr, dcgan"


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
    input: Annotated[
        Path | None, typer.Argument(metavar="INPUT", help="A .npy, .npz or .t7 file, a picture, or a folder of them.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The same, or a .csv. Without it, print the top classes.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help=f"Treat pictures as this release did: {_PRESETS}.")] = None,
    key: Key = None,
    input_key: InputKey = None,
    layer: Annotated[str | None, typer.Option(help="Give this layer's output: a path such as 3.1, or a name.")] = None,
    train: Annotated[bool, typer.Option("--train", help="Run in training mode, as pix2pix does.")] = False,
    seed: Annotated[int | None, typer.Option(help="Make noise and dropout repeatable.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="How many of a folder's pictures run at once.")] = None,
    device: DeviceName = "cpu",
    compile: Annotated[bool, typer.Option("--compile", help="Compile first. It pays for a large folder.")] = False,
    size: Annotated[
        str | None, typer.Option(help="N fits and crops to N x N. WxH stretches. Or the size of a preset.")
    ] = None,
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
    top: Annotated[int, typer.Option(min=1, help="How many classes to give.")] = 5,
    labels: Annotated[Path | None, typer.Option(help="A text file with one class name on each line.")] = None,
) -> None:
    """Run a model on an array, a picture or a folder of pictures."""
    from ..files.pictures import Preprocessing

    if preset is not None and size is not None and not size.isdecimal():
        raise ValueError(f"with --preset, --size is one whole number, not {size!r}")
    options = loading | {
        "key": key,
        "layer": layer,
        "train": train,
        "seed": seed,
        "device": device,
        "compile": compile,
        "preset": preset,
        "preset_size": None if preset is None or size is None else int(size),
        "pictures": _preprocessing(size if preset is None else None, scale, crop, range, bgr, mean, std),
        "output_pictures": output_range and Preprocessing(range=_range("--output-range", output_range)),
        "unbatched": unbatched,
        "residual": residual,
        "labels": labels,
    }
    if input is not None and input.is_dir():
        _run_folder(file, input, output, top, batch_size=batch_size, **options)
    else:
        _run_file(file, input, output, top, input_key=input_key, **options)


def _run_file(file: Path, input: Path | None, output: Path | None, top: int, **options: Any) -> None:
    from .. import run_file
    from ..nn.core.activity import describe

    result = run_file(file, input, output, top=top, **options)
    if output is not None:
        say(f"wrote {describe(result.output)} to {output}")
    elif result.scores is None:
        say(_not_scores(result.output))
    else:
        count = len(result.scores.values)
        say(_heading(result.scores))
        for row in range(min(count, _SHOWN_ROWS)):
            say(f"  sample {row + 1}: {_classes(result.scores, row, top)}")
        if count > _SHOWN_ROWS:
            say(f"  ... and {count - _SHOWN_ROWS:,} more samples: -o writes them all")


def _run_folder(file: Path, folder: Path, output: Path | None, top: int, **options: Any) -> None:
    from .. import run_folder
    from ..t7.errors import printable

    has_heading = False

    def show(report: Report) -> None:
        nonlocal has_heading
        if report.error is not None:
            bar.close()
            complain("error", report.error)
        elif output is not None:
            bar.show(report.number, report.total)
        elif report.scores is None:
            raise ValueError(_not_scores(report.output))
        else:
            if not has_heading:
                say(_heading(report.scores))
                has_heading = True
            say(f"  {printable(report.path.name, 1000)}: {_classes(report.scores, 0, top)}")

    with CountingBar() as bar:
        pictures, errors, others = run_folder(file, folder, output, top=top, each=show, **options)
    if others:
        complain("warning", f"left out what is no picture: {printable(', '.join(path.name for path in others))}")
    if output is not None:
        say(f"wrote the results for {len(pictures) - len(errors):,} of {len(pictures):,} pictures to {output}")
    if errors:
        raise ValueError(f"{len(errors):,} of {len(pictures):,} pictures gave no result")


def _not_scores(output: Any) -> str:
    from ..nn.core.activity import describe

    return f"the output is {describe(output)}, not class scores: name a file for it with -o"


def _heading(scores: Scores) -> str:
    return f"top classes, {'counting from 1' if scores.names is None else 'by name'}:"


def _classes(scores: Scores, row: int, top: int) -> str:
    from ..running.tables import top_classes
    from ..t7.errors import printable

    unit = ".1%" if scores.probabilities else ".4g"
    return ", ".join(f"{printable(name)} ({value:{unit}})" for name, value in top_classes(scores, row, top))
