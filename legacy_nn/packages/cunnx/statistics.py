"""Layers that follow the activity of a gater's units."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.conditional import above_threshold, check_matrix, noisy_relu
from ...functional.noise import white_noise
from ...functional.shape import identity
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register

__all__ = ["MultinomialStatistics", "NoisyReLU"]


@register("nn.NoisyReLU")
class NoisyReLU(Module):
    """`z * [z > threshold] - threshold`, where z is the input, plus normal noise in training.

    Each forward updates `mean_sparsity`, the share of samples for which each unit is active, and each backward moves
    the thresholds to bring that to `sparsityFactor`. `alpha_range` is the first weight of a batch in that mean, the
    number of batches over which it falls, and the last weight.

    Shape: `(N, D) -> (N, D)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("noise", "activated", "sparsity")

    threshold: Tensor
    mean_sparsity: Tensor
    activated: Tensor | None = None
    train: bool | None = True

    def __init__(
        self,
        sparsityFactor: float | None = 0.1,
        threshold_lr: float | None = 0.1,
        alpha_range: Sequence[float] | None = (0.5, 1000, 0.1),
        std: float | None = 1,
    ) -> None:
        super().__init__()
        self.sparsityFactor, self.threshold_lr = default(sparsityFactor, 0.1), default(threshold_lr, 0.1)
        self.std = default(std, 1)
        self.alpha, batches, last = self.alpha_range = list(default(alpha_range, (0.5, 1000, 0.1)))
        if not (0 <= last <= self.alpha and 0 < self.alpha < 1 and batches > 0 and batches % 1 == 0):
            raise ValueError(
                f"alpha_range must be (first, batches, last) with 0 <= last <= first < 1, not {alpha_range}"
            )
        if not 0 <= self.sparsityFactor <= 1 or self.std < 0:
            raise ValueError("sparsityFactor must be between 0 and 1, and std must not be negative")
        self.decrement = (self.alpha - last) / batches
        self.threshold, self.mean_sparsity, self.threshold_delta = torch.empty(0), torch.empty(0), torch.empty(0)
        self.batchSize = 0  # While it differs from the batch's, Lua resizes its buffers.

    def formula(self) -> Formula:
        threshold = self.threshold if self.threshold.numel() else self.threshold.new_zeros(1, 1)
        return partial(noisy_relu, threshold=threshold, std=self.std, training=bool(self.train))

    def _compute(self, input: Tensor) -> Tensor:
        check_matrix(input)
        if not self.threshold.numel():
            self.threshold, self._setup = input.new_zeros(1, input.shape[1]), True
        if self.threshold.shape != (1, input.shape[1]):
            raise ValueError(f"the input must have {self.threshold.numel()} columns, as it had before")
        output, self.activated = above_threshold(white_noise(input, 0, self.std, bool(self.train)), self.threshold)
        self.sparsity = self.activated.mean(0, keepdim=True)
        if self.mean_sparsity.numel():
            self.alpha = max(self.alpha - self.decrement, self.alpha_range[2])
            self.mean_sparsity = self.mean_sparsity.lerp(self.sparsity[0], self.alpha)
        else:
            self.mean_sparsity = self.sparsity[0].clone()
        self.threshold_delta = self.mean_sparsity - self.sparsityFactor
        self.batchSize = 0
        return output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        if self.activated is None or not input.shape == gradOutput.shape == self.activated.shape:
            raise ValueError("the input and gradOutput must have the shape of the last forward's input")
        self.threshold = self.threshold + self.threshold_lr * (self.mean_sparsity - self.sparsityFactor)
        return gradOutput * self.activated


@register("nn.MultinomialStatistics")
class MultinomialStatistics(Module):
    """The identity. It keeps in `prob` (1, columns) the normalised column sums of the last `nBatch` batches.

    Shape: `(N, D) -> (N, D)`.
    """

    def __init__(self, nBatch: int | None = 10) -> None:
        super().__init__()
        self.nBatch = default(nBatch, 10)
        self.inputCache, self.prob = torch.empty(0), torch.empty(0)
        self.batchSize, self.startIdx = 0, 1

    def formula(self) -> Formula:
        return partial(identity)

    def _compute(self, input: Tensor) -> Tensor:
        check_matrix(input)
        rows, columns = input.shape
        if self.inputCache.shape != (rows * self.nBatch, columns):
            with torch.inference_mode(False):
                self.inputCache = input.new_zeros(rows * self.nBatch, columns)
            self.batchSize, self.startIdx = rows, 1
        self.inputCache.narrow(0, self.startIdx - 1, rows).copy_(input)
        self.startIdx = self.startIdx + rows if self.startIdx + rows <= len(self.inputCache) else 1
        sums = self.inputCache.sum(0, keepdim=True)
        self.prob = sums / sums.sum()
        return input

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        return gradOutput
