"""Runs a saved model on every picture in a folder."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .. import image
from ..files.arrays import check_not_read
from ..files.pictures import image_format
from ..files.scores import Scores
from ..files.writing import FilePath, replacing
from ..nn.core.activity import describe
from .batches import Batches, Outcome
from .runner import Runner
from .tables import ClassTable, Table


class FolderResult(NamedTuple):
    """The `pictures` in order, the `errors` of those without a result, and the `others`, which are no pictures."""

    pictures: list[Path]
    errors: dict[Path, str]
    others: list[Path]


class Report(NamedTuple):
    """Picture `number` of `total`: its `output` and perhaps its `scores` for classes, or else its `error`."""

    path: Path
    number: int
    total: int
    output: Tensor | None
    scores: Scores | None
    error: str | None


def run_folder(
    file: FilePath,
    folder: FilePath,
    output: FilePath | None = None,
    *,
    batch_size: int | None = None,
    top: int = 5,
    each: Callable[[Report], Any] | None = None,
    **options: Any,
) -> FolderResult:
    """Run a saved model on the pictures in a folder, in name order, holding one batch in memory.

    Each picture gets what it would get alone. One that cannot be read keeps its row, and does not stop the others.

    Args:
        file: A Torch7 file that holds a model.
        folder: Hidden files and folders inside it are left out.
        output: NAME.npy for one array (pictures, ...), with NaN where there is no result, and NAME.files.csv to name
            its rows; a .csv for the top classes; or a folder, for pictures under their own names.
        batch_size: By default, it suits the size of the pictures.
        top: How many classes a .csv has for each picture.
        each: Called for each picture with its `path`, `number`, `total`, `output`, `scores` and `error`.
        **options: As for `run_file`.

    Returns:
        The `pictures`, their `errors` by path, and the `others` in the folder.
    """
    result, target = _listed(Path(folder)), None if output is None else Path(output)
    if target is not None:
        if target.suffix.lower() not in ("", ".npy", ".csv") and not target.is_dir():
            raise ValueError(f"{target}: the results for a folder go into a .npy, a .csv or another folder")
        check_not_read(target, file, folder, options.get("labels"))
    runner = Runner(file, **options)

    def reported() -> Iterator[Outcome]:
        for number, outcome in enumerate(Batches(runner, batch_size).run(result.pictures), 1):
            if outcome.error is not None:
                result.errors[outcome.path] = outcome.error
            if each is not None:
                scores = None if target is not None else _scores(runner, outcome)
                each(Report(outcome.path, number, len(result.pictures), outcome.output, scores, outcome.error))
            yield outcome

    first, outcomes = _first_with_result(reported(), Path(folder))
    if target is None:
        for _ in outcomes:
            pass
    elif target.is_dir() or not target.suffix:
        _write_pictures(target, outcomes, runner)
    elif target.suffix.lower() == ".csv":
        _write_classes(target, first, outcomes, runner, top)
    else:
        _write_array(target, first, outcomes, len(result.pictures))
    return result


def _listed(folder: Path) -> FolderResult:
    result = FolderResult([], {}, [])
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        # A link that leads nowhere is a picture that cannot be read.
        is_picture = image.is_supported(path.suffix[1:]) and (path.is_file() or not path.exists())
        (result.pictures if is_picture else result.others).append(path)
    if not result.pictures:
        raise ValueError(f"{folder} holds no pictures{': folders inside it are not searched' if result.others else ''}")
    return result


def _first_with_result(outcomes: Iterator[Outcome], folder: Path) -> tuple[Outcome, Iterator[Outcome]]:
    """The outcome that shows what the results are like, and all of them again."""
    seen = []
    for outcome in outcomes:
        seen.append(outcome)
        if outcome.error is None:
            return outcome, itertools.chain(seen, outcomes)
    raise ValueError(f"none of the pictures in {folder} gave a result")


def _scores(runner: Runner, outcome: Outcome) -> Scores | None:
    return None if outcome.output is None else runner.scores(outcome.output[None])


def _write_array(path: Path, first: Outcome, outcomes: Iterable[Outcome], count: int) -> None:
    assert first.output is not None
    missing = torch.full_like(first.output, torch.nan, dtype=torch.promote_types(first.output.dtype, torch.float16))
    header = np.lib.format.header_data_from_array_1_0(missing.contiguous().numpy())
    with replacing(path.with_suffix(".files.csv")) as names, replacing(path) as array:
        np.lib.format.write_array_header_1_0(array, header | {"shape": (count, *missing.shape)})
        table = Table(names, "file", "error")
        for outcome in outcomes:
            row = missing if outcome.output is None else outcome.output
            if row.shape != missing.shape:
                shapes = f"{outcome.path} gives {describe(row)}, but {first.path} gave {describe(first.output)}"
                raise ValueError(f"{shapes}, which one array cannot hold: make them alike with `size` or `preset`")
            array.write(row.to(missing).numpy().tobytes())
            table.write(outcome.path.name, outcome.error or "")


def _write_classes(path: Path, first: Outcome, outcomes: Iterable[Outcome], runner: Runner, top: int) -> None:
    def scores_of(outcome: Outcome) -> Scores:
        if (scores := _scores(runner, outcome)) is None:
            raise ValueError(f"{outcome.path} gives {describe(outcome.output)}, not class scores: write a .npy")
        return scores

    with replacing(path) as file:
        table = ClassTable(file, "file", scores_of(first), top)
        for outcome in outcomes:
            if outcome.error is None:
                table.add(outcome.path.name, scores_of(outcome))
            else:
                table.add_failure(outcome.path.name, outcome.error)


def _write_pictures(folder: Path, outcomes: Iterable[Outcome], runner: Runner) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for outcome in (outcome for outcome in outcomes if outcome.error is None):
        name = outcome.path.name + ("" if image_format(outcome.path) in Image.SAVE else ".png")
        check_not_read(folder / name, outcome.path)
        with replacing(folder / name) as file:
            runner.write_picture(file, str(image_format(name)), outcome.output, outcome.input)
