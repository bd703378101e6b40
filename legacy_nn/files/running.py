"""Runs the model in one file on the input in another."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from ..nn.core.activity import Activity, describe, map_tensors
from ..nn.core.base import Device
from .arrays import check_output_path, read_input, write_output
from .checkpoint import choose_model
from .devices import usable_device, without_tf32
from .loading import Need, load_contents
from .pictures import Preprocessing, image_format
from .scores import Scores, class_scores
from .writing import FilePath


class Result(NamedTuple):
    """The model's `output`, and the `scores` for classes that it holds, if it does and was not written to a file."""

    output: Activity
    scores: Scores | None


def run_file(
    file: FilePath,
    input: FilePath,
    output: FilePath | None = None,
    *,
    key: str | None = None,
    input_key: str | None = None,
    layer: str | None = None,
    train: bool = False,
    device: Device = "cpu",
    pictures: Preprocessing | None = None,
    output_pictures: Preprocessing | None = None,
    unbatched: bool = False,
    residual: bool = False,
    labels: FilePath | None = None,
    **loading: Any,
) -> Result:
    """Run a saved model on a saved input, without TF32, as `legacy-nn run` does.

    Args:
        file: A Torch7 file that holds a model.
        input: A .npy, .npz or .t7 file, or a picture.
        output: Where to write the output, as one of the same kinds of file.
        key: Where the model is, if the file has several.
        input_key: Where the input is in a .t7 table.
        layer: The path or name of the layer whose output is wanted, in place of the model's.
        train: Run in training mode.
        device: Where to compute.
        pictures: How to prepare a picture.
        output_pictures: The steps to undo for an output picture, by default those of `pictures`.
        unbatched: Pass a picture as (planes, height, width).
        residual: Add the input to the output.
        labels: A text file with one class name on each line. By default, the checkpoint's `classes` name them.
        **loading: Options of `load`.

    Returns:
        The `output`, and `scores` with `values` (samples, classes), `probabilities` and `names`, or None.
    """
    input, pictures = Path(input), pictures or Preprocessing()
    if not image_format(input) and (pictures != Preprocessing() or unbatched):
        raise ValueError(f"options such as `size`, `mean` and `unbatched` are for pictures, not for {input}")
    if output is not None:
        check_output_path(Path(output), [Path(file), input])
    target = usable_device(device)
    contents = load_contents(file, key=key, need=Need.FORWARD, **loading)
    model = choose_model(contents.part, key).clearState().to(target)
    model.training() if train else model.evaluate()
    x = read_input(input, model, input_key, pictures)
    x = x[0] if unbatched else x
    given = map_tensors(Tensor.clone, x) if residual else x
    with without_tf32():
        y = model.forward(given) if layer is None else model.features(given, layer)[0]
    if residual:
        if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x.shape == y.shape):
            raise ValueError(f"`residual` needs an output like the input, {describe(x)}, but it is {describe(y)}")
        y = y + x
    if output is None:
        return Result(y, class_scores(y, model if layer is None else model.layer(layer), contents.root, labels))
    write_output(Path(output), y, output_pictures or pictures)
    return Result(y, None)
