"""torch-rnn's criterion."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ...nn.core.criterion import Criterion
from ...nn.core.module import Formula
from ...nn.core.registry import register

__all__ = ["TemporalCrossEntropyCriterion"]


def _temporal_cross_entropy(scores: Tensor, target: Tensor, batch_average: bool, time_average: bool) -> Tensor:
    if scores.dim() != 3 or target.shape != scores.shape[:2]:
        raise ValueError("expected scores of N x T x C and a target of N x T")
    batch, steps, classes = scores.shape
    labels = target.to(scores.device, torch.int64).flatten()
    if ((labels < 0) | (labels > classes)).any():
        raise ValueError(f"the targets must be classes from 1 to {classes}, or 0 for steps to leave out")
    loss = F.cross_entropy(scores.flatten(0, 1), labels - 1, ignore_index=-1, reduction="sum")
    return loss / ((batch if batch_average else 1) * (steps if time_average else 1))


@register("nn.TemporalCrossEntropyCriterion")
class TemporalCrossEntropyCriterion(Criterion):
    """The cross entropy of scores (N, T, C) and classes (N, T), summed over the steps whose class is not 0.

    `batch_average` divides it by N, and `time_average` by T.

    Shape: `(N, T, C), (N, T) -> loss`.
    """

    batch_average: bool = True
    time_average: bool = False

    def formula(self) -> Formula:
        return partial(_temporal_cross_entropy, batch_average=self.batch_average, time_average=self.time_average)

    def _saved_fields(self) -> dict[str, Any]:
        lsm = nn.Sequential().add(nn.View(1, 1, -1).setNumInputDims(3)).add(nn.LogSoftMax())
        lsm.add(nn.View(1, -1).setNumInputDims(2)).to(self._empty())
        return {"lsm": lsm, "grad_logprobs": self._empty(), "losses": self._empty()} | super()._saved_fields()
