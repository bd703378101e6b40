"""Batch normalisation of vectors, images and volumes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional import old_releases
from ...functional.batch_norm import as_batch, batch_norm
from ...t7.assumptions import AssumptionWarning
from ..core.arguments import default
from ..core.module import Formula, Module, Pass
from ..core.private import private
from ..core.registry import register
from .window import checked_gradient

__all__ = ["BatchNormalization", "SpatialBatchNormalization", "VolumetricBatchNormalization"]

# What torch.batch_norm and its gradient run. They choose the fastest kernel, and hand over the batch's statistics.
forward_kernel = private("_batch_norm_impl_index")
backward_kernel = private("ops.aten._batch_norm_impl_index_backward.default")
HAS_KERNELS = None not in (forward_kernel, backward_kernel)

# From this day on, nn's batch normalisation used its running statistics when it trained on one image.
ONE_IMAGE_CHANGED = "2017-08-03"
_as_last_release = ContextVar("as the last release", default=False)


@contextmanager
def as_last_release(wanted: bool) -> Iterator[None]:
    """Inside this block, whether nn's layers treat one image as its last release did. `th` is that release."""
    outer = _as_last_release.set(wanted)
    try:
        yield
    finally:
        _as_last_release.reset(outer)


@register("nn.BatchNormalization")
class BatchNormalization(Module):
    """`(x - mean) / sqrt(var + eps) * weight + bias` for each feature of (batch, nOutput).

    Training uses the batch's statistics and updates `running_mean` and `running_var`, which evaluation uses.

    Shape: `(N, nOutput)`, unchanged.
    """

    _version: ClassVar[int] = 2
    _output_is_scratch: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_py_input", "_py_statistics", "save_mean", "save_std", "_input", "_gradOutput"),
        *("buffer", "buffer2", "centered", "std", "normalized"),
    )
    _running_fields: ClassVar[tuple[str, ...]] = ("running_mean", "running_var")
    # A smaller batch uses the running statistics even in training.
    _smallest_batch: ClassVar[int] = 2
    _changed_in_last_release: ClassVar[bool] = True
    nDim: ClassVar[int] = 2

    running_mean: Tensor
    running_var: Tensor
    weight: Tensor | None = None
    bias: Tensor | None = None
    gradWeight: Tensor | None = None
    gradBias: Tensor | None = None
    affine: bool = True
    eps: float = 1e-5
    momentum: float = 0.1

    # The last input, and the mode and kernel's results that its backward needs.
    _py_input: Tensor | None = None
    _py_statistics: list[Any] | None = None

    def __init__(
        self, nOutput: int, eps: float | None = 1e-5, momentum: float | None = 0.1, affine: bool | None = True
    ) -> None:
        super().__init__()
        if nOutput < 1:
            raise ValueError("nOutput must be positive: for a layer without parameters, pass affine=False")
        self.eps, self.momentum, self.affine = default(eps, 1e-5), default(momentum, 0.1), affine is not False
        self.train = True
        self.running_mean, self.running_var = torch.empty(int(nOutput)), torch.empty(int(nOutput))
        if self.affine:
            self.weight, self.bias, self.gradWeight, self.gradBias = (torch.zeros(int(nOutput)) for _ in range(4))
        self.reset()

    def reset(self, stdv: float | None = None) -> BatchNormalization:
        if self.weight is not None:
            self.weight.uniform_()
        if self.bias is not None:
            self.bias.zero_()
        self.running_mean.zero_()
        self.running_var.fill_(1)
        return self

    def formula(self) -> Formula:
        if not self.running_mean.numel():
            return partial(old_releases.batch_norm_of_batch, eps=self.eps, training=bool(self.train))
        return partial(
            batch_norm,
            running_mean=self.running_mean,
            running_var=self.running_var,
            weight=self.weight,
            bias=self.bias,
            momentum=self.momentum,
            eps=self.eps,
            rank=self.nDim,
            smallest_batch=self._smallest_now(),
            training=bool(self.train),
        )

    def _batch(self, input: Tensor) -> tuple[Tensor, bool]:
        """The input as a batch, and whether it is normalised by its own statistics."""
        training = bool(self.train)
        x = as_batch(input, self.nDim, training).contiguous()
        if training and self._smallest_batch <= len(x) < self._smallest_now():
            warnings.warn(
                "as in the last nn, batch normalisation that trains on one image uses its running statistics. "
                "For the image's own, which pix2pix was written for, name an earlier release: th --release 2016",
                AssumptionWarning,
                stacklevel=1,
            )
        return x, training and len(x) >= self._smallest_now()

    def _smallest_now(self) -> int:
        return 2 if self._changed_in_last_release and _as_last_release.get() else self._smallest_batch

    def _normalise(self, x: Tensor, training: bool, record: bool) -> tuple[Any, ...]:
        if training and (not record or x.numel() == x.shape[1]):
            mean = var = None
        else:
            mean, var = self.running_mean, self.running_var
        return forward_kernel(x, self.weight, self.bias, mean, var, training, self.momentum, self.eps, True)

    def _start_statistics(self, like: Tensor, count: int) -> None:
        with torch.inference_mode(False):
            self.running_mean, self.running_var = like.new_zeros(count), like.new_ones(count)

    def _compute(self, input: Tensor) -> Tensor:
        if not self.running_mean.numel():
            if not self.train:
                raise ValueError("it has no statistics yet: run a batch in training mode first")
            self._start_statistics(input, as_batch(input, self.nDim, True).shape[1])
        if not HAS_KERNELS:
            return super()._compute(input)
        x, training = self._batch(input)
        output, *statistics = self._normalise(x, training, record=True)
        self._py_input, self._py_statistics = input, [training, *statistics]
        return output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if not HAS_KERNELS:
            return super()._backward(input, gradOutput, step)
        weight, bias, learns = self.weight, self.bias, step.scale is not None
        wanted = (step.wants_input, learns and weight is not None, learns and bias is not None)
        if not any(wanted):
            return None
        x, training = self._batch(input)
        gradOutput = checked_gradient(gradOutput, x.shape)
        kept = self._py_statistics
        fresh = input is self._py_input and kept and kept[0] == training
        mean, spread, reserve, kernel = kept[1:] if fresh and kept else self._normalise(x, training, record=False)[1:]
        statistics = (self.running_mean, self.running_var, mean, spread)
        # Without a weight, the kernel cannot give the gradient of a bias.
        mask = (wanted[0], wanted[1], wanted[2] and weight is not None)
        gradInput, of_weight, of_bias = backward_kernel(
            kernel, x, gradOutput, weight, *statistics, training, self.eps, mask, reserve
        )
        if step.scale is not None and weight is not None:
            self._gradient("gradWeight", weight).add_(of_weight, alpha=step.scale)
        if step.scale is not None and bias is not None:
            of_bias = of_bias if mask[2] else gradOutput.sum([0, *range(2, x.dim())])
            self._gradient("gradBias", bias).add_(of_bias, alpha=step.scale)
        return gradInput

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        own = vars(self)
        # Old releases kept 1 / sqrt(var + eps).
        if "running_std" in own and (version < 2 or "running_var" not in own):
            self.running_var = own.pop("running_std").pow(-2) - self.eps
        # The first releases made their statistics at the first batch.
        if "running_mean" not in own or not self.running_mean.numel():
            self._start_statistics(self._empty(), 0 if self.weight is None else len(self.weight))

    def _summary(self) -> str:
        return f" ({self.nDim}D) ({self.running_mean.numel()})"


@register("nn.SpatialBatchNormalization")
class SpatialBatchNormalization(BatchNormalization):
    """Batch normalisation of each plane of (batch, nOutput, height, width). One image is a batch too.

    Shape: `([N,] nOutput, H, W)`, unchanged.
    """

    _smallest_batch: ClassVar[int] = 1
    nDim: ClassVar[int] = 4


@register("nn.VolumetricBatchNormalization")
class VolumetricBatchNormalization(BatchNormalization):
    """Batch normalisation of each plane of (batch, nOutput, time, height, width). One volume is a batch too.

    Shape: `([N,] nOutput, T, H, W)`, unchanged.
    """

    _version: ClassVar[int] = 1
    _smallest_batch: ClassVar[int] = 1
    nDim: ClassVar[int] = 5
