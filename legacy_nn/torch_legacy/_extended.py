"""The options that PyTorch 0.4 added to Torch7's classes. These classes still count from 1."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from ..functional.class_losses import class_count, class_indices, picked_loss
from ..functional.losses import widened
from ..nn.core.base import Layer
from ..nn.core.module import Formula


class _Extended(Layer):
    # The added fields, with the values at which Torch7 computes the same.
    _additions: ClassVar[dict[str, Any]]

    def _uses_additions(self) -> bool:
        return any(vars(self).get(name, neutral) != neutral for name, neutral in self._additions.items())

    def _saved_fields(self) -> dict[str, Any]:
        if self._uses_additions():
            raise TypeError(f"Torch7's {self._typename} has no {' or '.join(self._additions)}")
        return super()._saved_fields()


def softmin_along(x: Tensor, dim: int) -> Tensor:
    return torch.softmax(-x, dim)


class _AlongDim(_Extended):
    _additions: ClassVar[dict[str, Any]] = {"dim": None}

    dim: int | None = None


class SoftMax(_AlongDim, nn.SoftMax):
    _typename = nn.SoftMax._typename

    def formula(self) -> Formula:
        return super().formula() if self.dim is None else partial(torch.softmax, dim=self.dim)


class LogSoftMax(_AlongDim, nn.LogSoftMax):
    _typename = nn.LogSoftMax._typename

    def formula(self) -> Formula:
        return super().formula() if self.dim is None else partial(torch.log_softmax, dim=self.dim)


class SoftMin(_AlongDim, nn.SoftMin):
    _typename = nn.SoftMin._typename

    def formula(self) -> Formula:
        return super().formula() if self.dim is None else partial(softmin_along, dim=self.dim)


class VolumetricAveragePooling(_Extended, nn.VolumetricAveragePooling):
    _typename = nn.VolumetricAveragePooling._typename
    _additions: ClassVar[dict[str, Any]] = {"padT": 0, "padW": 0, "padH": 0, "ceil_mode": False}

    count_include_pad: bool = True

    def formula(self) -> Formula:
        return self._mean(self._padding, bool(self.ceil_mode), bool(self.count_include_pad))


def pixel_nll(x: Tensor, labels: Tensor, weights: Tensor | None, average: bool, ignore: int) -> Tensor:
    indices = class_indices(labels, class_count(x, weights), x.device, ignore)
    return picked_loss(widened(x), indices, weights, average, ignore)


class SpatialClassNLLCriterion(_Extended, nn.SpatialClassNLLCriterion):
    _typename = nn.SpatialClassNLLCriterion._typename
    _additions: ClassVar[dict[str, Any]] = {"ignore_index": -100}

    ignore_index: int = -100

    def formula(self) -> Formula:
        return partial(pixel_nll, weights=self.weights, average=self.sizeAverage, ignore=self.ignore_index + 1)


EXTENDED: dict[str, Any] = {
    cls.__name__: cls for cls in (SoftMax, LogSoftMax, SoftMin, VolumetricAveragePooling, SpatialClassNLLCriterion)
}
