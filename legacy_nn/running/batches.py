"""Runs pictures in batches, and gives each what it would get alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..image import PictureError
from ..nn.core.activity import describe
from ..nn.core.errors import LayerError
from .runner import Runner

# Every layer keeps its output, so a batch's memory goes with its pixels.
_BATCH_PIXELS = 16 * 224 * 224
_BATCH_PICTURES = 64


class Outcome(NamedTuple):
    """A picture's `path`, and either its `input` and `output` without a batch dimension, or the `error` it met."""

    path: Path
    input: Tensor | None = None
    output: Tensor | None = None
    error: str | None = None


class Batches:
    def __init__(self, runner: Runner, size: int | None) -> None:
        if size is not None and size < 1:
            raise ValueError(f"`batch_size` must be at least 1, not {size}")
        self._runner = runner
        # In training mode, batch normalisation would mix the pictures.
        self._size = 1 if runner.training or runner.unbatched else size
        self._has_run = self._batches_agree = False

    def run(self, paths: Iterable[Path]) -> Iterator[Outcome]:
        """An outcome for each path, in order."""
        waiting: list[tuple[Path, Tensor]] = []
        for path in paths:
            try:
                picture = self._runner.read(path)
            except (PictureError, OSError) as error:
                yield from self._emptied(waiting)
                reason = f"cannot read {path}: {error.strerror}" if isinstance(error, OSError) else str(error)
                yield Outcome(path, error=reason)
                continue
            if waiting and (picture.shape != waiting[0][1].shape or len(waiting) >= self._limit(picture)):
                yield from self._emptied(waiting)
            waiting.append((path, picture))
        yield from self._emptied(waiting)

    def _limit(self, picture: Tensor) -> int:
        return self._size or min(_BATCH_PICTURES, _BATCH_PIXELS // picture[0].numel())

    def _emptied(self, waiting: list[tuple[Path, Tensor]]) -> Iterator[Outcome]:
        outputs = self._together(waiting) if len(waiting) > 1 else None
        for index, (path, picture) in enumerate(waiting):
            yield self._alone(path, picture) if outputs is None else Outcome(path, picture, outputs[index])
        waiting.clear()

    def _together(self, waiting: list[tuple[Path, Tensor]]) -> Tensor | None:
        """The batch's outputs, or None if the pictures have to go one by one."""
        try:
            outputs = self._runner.forward(torch.stack([picture for _, picture in waiting]))
        except LayerError:
            outputs = None
        fits = isinstance(outputs, Tensor) and outputs.shape[:1] == (len(waiting),)
        outputs = outputs.to("cpu", copy=True) if fits else None
        if not self._batches_agree:
            # Old models often take one picture only, and some mix a batch without an error.
            self._batches_agree = outputs is not None and _agree(outputs[-1], self._alone(*waiting[-1]).output)
            self._size = self._size if self._batches_agree else 1
        return outputs if self._batches_agree else None

    def _alone(self, path: Path, picture: Tensor) -> Outcome:
        try:
            output = self._runner.forward(self._runner.input_for(picture))
        except LayerError as error:
            # A failure on the first picture is most likely that of the options, and would repeat for all.
            if not self._has_run:
                raise ValueError(f"the model fails on {path}: {error}") from error
            return Outcome(path, error=f"the model fails on {path}: {error}")
        if not isinstance(output, Tensor):
            raise ValueError(f"the output is {describe(output)}, not one tensor: choose a part of it with `layer`")
        self._has_run = True
        has_batch = not self._runner.unbatched and output.dim() > 1 and len(output) == 1
        return Outcome(path, picture, (output[0] if has_batch else output).to("cpu", copy=True))


def _agree(one: Tensor, other: Tensor | None) -> bool:
    if other is None or one.shape != other.shape:
        return False
    return bool((one - other).abs().max() <= 1e-4 * other.abs().max())
