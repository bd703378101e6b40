"""Reads a model's output as scores for classes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import nn
from ..nn.core.activity import Activity
from ..packages import cudnn
from .writing import FilePath

_SOFTMAXES = (nn.SoftMax, nn.LogSoftMax, nn.SoftMin, cudnn.SpatialSoftMax, cudnn.VolumetricSoftMax)


class Scores(NamedTuple):
    """`values` is (samples, classes). They are `probabilities` if a softmax gave them, with any logarithm undone."""

    values: Tensor
    probabilities: bool
    names: list[str] | None


def class_scores(output: Activity, model: nn.Module, checkpoint: Any, labels: FilePath | None) -> Scores | None:
    """The scores in `model`'s output, or None if it has another shape. `labels` or else `checkpoint` names them."""
    rows = output.double().cpu() if isinstance(output, Tensor) else torch.empty(0)
    while rows.dim() > 2 and rows.shape[-1] == 1:
        rows = rows[..., 0]
    if rows.dim() > 2 or not rows.numel():
        return None
    rows = torch.atleast_2d(rows)
    count = rows.shape[1]
    names = _saved_names(checkpoint, count) if labels is None else read_labels(Path(labels), count)
    if count > 1 and _ends_in_softmax(model):
        for values in (rows, rows.exp()):
            if values.min() >= 0 and (values.sum(1) - 1).abs().max() < 1e-2:
                return Scores(values, True, names)
    return Scores(rows, False, names)


def _ends_in_softmax(model: nn.Module) -> bool:
    """Layers that only reshape may follow it. Raw scores can add up to 1 by chance."""
    deciding = [layer for layer in model.listModules() if isinstance(layer, _SOFTMAXES) or layer._own_parameters()]
    return bool(deciding) and isinstance(deciding[-1], _SOFTMAXES)


def _saved_names(checkpoint: Any, count: int) -> list[str] | None:
    saved = checkpoint.get("classes") if isinstance(checkpoint, Mapping) else None
    if isinstance(saved, list) and len(saved) == count and all(isinstance(name, str | int) for name in saved):
        return list(map(str, saved))
    return None


def read_labels(path: Path, count: int) -> list[str]:
    """One name on each line. Spaces around it do not count, nor do blank lines unless they stand for classes."""
    try:
        lines = path.read_text("utf-8-sig").strip().split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, from byte {error.start}: save it as UTF-8") from None
    if any("\0" in line for line in lines):
        raise ValueError(f"{path} is UTF-16, or not text at all: save it as UTF-8")
    names = [line.strip() for line in lines if line.strip() or len(lines) == count > 1]
    if len(names) != count:
        raise ValueError(f"{path} has {len(names)} names, one on each line, but the model has {count} classes")
    return names
