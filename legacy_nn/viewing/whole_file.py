"""Summarises the model in a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..checking.example_input import example_input
from ..files.checkpoint import choose_model
from ..files.loading import Need, load_contents
from ..files.writing import FilePath
from .summary import Summary, summary


def summarize_file(
    file: FilePath, *, key: str | None = None, input_shape: Sequence[Sequence[int]] = (), **loading: Any
) -> Summary:
    """The `summary` of a file's model, as `legacy-nn inspect --input-shape` and `--graph` show it.

    Args:
        file: A Torch7 file.
        key: Where the model is, if the file has several.
        input_shape: The shape of each input. Without it there are no shapes, and the weights are not read.
        **loading: Options of `load`.
    """
    contents = load_contents(file, key=key, need=Need.WEIGHTS if input_shape else Need.SHAPES, **loading)
    model = choose_model(contents.part, key)
    return summary(model.evaluate(), example_input(model, *input_shape) if input_shape else None)
