"""Runs the model in one file on the input in another."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..files.arrays import ARRAY_SUFFIXES, check_not_read, read_input, write_arrays
from ..files.pictures import Preprocessing, image_format
from ..files.scores import Scores
from ..files.writing import FilePath, replacing
from ..nn.core.activity import Activity, describe
from .runner import Runner
from .tables import ClassTable

# The batch of dcgan's generate.lua.
_NOISE_SAMPLES = 32


class Result(NamedTuple):
    """The model's `output`, and the `scores` for classes that it holds, if it does and was not written to a file."""

    output: Activity
    scores: Scores | None


def run_file(
    file: FilePath,
    input: FilePath | None = None,
    output: FilePath | None = None,
    *,
    input_key: str | None = None,
    top: int = 5,
    **options: Any,
) -> Result:
    """Run a saved model on a saved input, without TF32, as `legacy-nn run` does.

    Args:
        file: A Torch7 file that holds a model.
        input: A .npy, .npz or .t7 file, or a picture. The dcgan preset draws noise without one.
        output: Where to write the output, as one of the same kinds of file, or its top classes as a .csv.
        input_key: Where the input is in a .t7 table.
        top: How many classes a .csv has for each sample.
        **options: Those below, and those of `load`.

    Keyword Args:
        key (str): Where the model is, if the file has several.
        layer (str): The path or name of the layer whose output is wanted, in place of the model's.
        train (bool): Run in training mode.
        seed (int): Seed PyTorch's random numbers first.
        device (str): Where to compute.
        compile (bool): Run through `model.compile()`, which pays for many inputs of one size.
        preset (str): Prepare and write pictures, and choose the mode, as this release did: see `image.preset`.
        preset_size (int): The preset's `size`.
        pictures (Preprocessing): How to prepare a picture without a preset.
        output_pictures (Preprocessing): The steps to undo for an output picture, by default those of the input.
        unbatched (bool): Pass a picture as (planes, height, width).
        residual (bool): Add the input to the output.
        labels (str): A text file with one class name on each line. By default, the checkpoint's `classes` name them.

    Returns:
        The `output`, and `scores` with `values` (samples, classes), `probabilities` and `names`, or None.
    """
    source, target = (None if path is None else Path(path) for path in (input, output))
    if target is not None:
        if target.suffix.lower() not in (*ARRAY_SUFFIXES, ".csv") and not image_format(target):
            raise ValueError(f"{target}: the output's name must end in .npy, .npz, .t7, .csv or a picture's suffix")
        check_not_read(target, file, source, options.get("labels"))
    runner = Runner(file, **options)
    x = _input(runner, source, input_key, target)
    y = runner.forward(x)
    if target is None:
        return Result(y, runner.scores(y))
    if target.suffix.lower() in ARRAY_SUFFIXES:
        write_arrays(target, y)
    elif format := image_format(target):
        with replacing(target) as written:
            runner.write_picture(written, format, y, x)
    elif scores := runner.scores(y):
        with replacing(target) as written:
            table = ClassTable(written, "sample", scores, top)
            for row in range(len(scores.values)):
                table.add(str(row + 1), scores, row)
    else:
        raise ValueError(f"the output is {describe(y)}, not class scores: write a .npy")
    return Result(y, None)


def _input(runner: Runner, path: Path | None, key: str | None, output: Path | None) -> Activity:
    takes_noise = runner.preset is not None and runner.preset.takes_noise
    if path is None:
        if not (takes_noise and runner.planes):
            raise ValueError("name an input: only a generator that starts with a convolution, as dcgan's, needs none")
        return torch.randn(_NOISE_SAMPLES, runner.planes, 1, 1)
    if image_format(path):
        return runner.input_for(runner.read(path))
    has_use = runner.preset is None or takes_noise or (output is not None and image_format(output))
    if runner.pictures != Preprocessing() or runner.unbatched or not has_use:
        raise ValueError(f"options such as `preset`, `size`, `mean` and `unbatched` are for pictures, not for {path}")
    return read_input(path, runner.model, key)
