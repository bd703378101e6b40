"""Random layers. Each keeps its latest draw in `noise`, which backward uses."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.noise import (
    dropout,
    dropout_mask,
    normal_noise,
    plane_dropout,
    plane_mask,
    rrelu,
    rrelu_slopes,
    white_noise,
)
from ..core.arguments import default
from ..core.module import Formula
from ..core.parameterless import ShapePreserving
from ..core.registry import register

__all__ = ["Dropout", "RReLU", "SpatialDropout", "VolumetricDropout", "WhiteNoise"]


class _Random(ShapePreserving):
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("noise",)

    noise: Tensor | None = None

    def __init__(self) -> None:
        super().__init__()
        self.noise = torch.empty(0)

    def _times_noise(self, tensor: Tensor, inplace: bool = False) -> Tensor:
        noise = self.noise
        if noise is None or noise.shape != self._noise_size(tensor):
            raise ValueError("the noise was not drawn for an input of this size")
        return tensor.mul_(noise) if inplace else tensor * noise

    def _noise_size(self, input: Tensor) -> tuple[int, ...]:
        return input.shape


def _require_training(training: bool | None) -> None:
    if not training:
        raise ValueError("as in Torch7, this layer's backward is only defined after training()")


@register("nn.Dropout")
class Dropout(_Random):
    """Zeroes each element with probability `p` in training, and scales the rest by `1 / (1 - p)`.

    With `v1`, evaluation scales by `1 - p` instead. `stochasticInference` also drops in evaluation.
    `lazy` and `mono` are the rnn package's: one mask until the next backward, and one for the whole batch.

    Shape: `(...) -> (...)`.
    """

    p: float = 0.5
    v2: bool = False
    inplace: bool = False
    stochastic_inference: bool = False
    lazy: bool | None = None
    mono: bool | None = None
    # Whether a lazy layer is due to draw.
    flag: bool | None = None

    def __init__(
        self,
        p: float | None = 0.5,
        v1: bool | None = False,
        inplace: bool | None = False,
        stochasticInference: bool | None = False,
        *,
        lazy: bool | None = False,
        mono: bool | None = False,
    ) -> None:
        super().__init__()
        self.p = default(p, 0.5)
        if not 0 <= self.p < 1:
            raise ValueError(f"p must be at least 0 and below 1, not {p}")
        self.train = True
        self.v2 = not v1
        self.inplace = bool(inplace)
        self.stochastic_inference = bool(stochasticInference)
        if lazy or mono:
            self.lazy, self.mono, self.flag = bool(lazy), bool(mono), True

    def setp(self, p: float) -> None:
        self.p = p

    def formula(self) -> Formula:
        return partial(
            dropout,
            p=self.p,
            rescale=self.v2,
            inplace=self.inplace,
            training=bool(self.train),
            always=self.stochastic_inference,
            per_batch=bool(self.mono),
        )

    def _draws(self) -> bool:
        return self.p > 0 and bool(self.train or self.stochastic_inference)

    def _overwrites(self) -> bool:
        return self.inplace and (self._draws() or not self.v2)

    def _noise_size(self, input: Tensor) -> tuple[int, ...]:
        return (1, *input.shape[1:]) if self.mono else input.shape

    def _compute(self, input: Tensor) -> Tensor:
        if not self._draws():
            return super()._compute(input)
        if not self.lazy or self.flag:
            self.noise = dropout_mask(input, self._noise_size(input), self.p, self.v2)
            if self.lazy:
                self.flag = False
        return self._times_noise(input, self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self.lazy:
            self.flag = True
        if self._draws():
            return self._times_noise(gradOutput)
        return gradOutput if self.v2 else gradOutput * (1 - self.p)

    def clearState(self) -> Dropout:
        if self.lazy:
            self.flag = True
        return super().clearState()

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if self.noise is None or not self.noise.numel():
            self.flag = self.lazy or self.flag
        elif self.mono:
            self.noise = self.noise[:1]

    def _summary(self) -> str:
        return f"({self.p:.1f}, lazy)" if self.lazy else f"({self.p:f})"


class _PlaneDropout(_Random):
    _plane_dims: ClassVar[int]

    p: float = 0.5
    stochastic_inference: bool = False

    def __init__(self, p: float | None = 0.5, stochasticInference: bool | None = False) -> None:
        super().__init__()
        self.p = default(p, 0.5)
        self.train = True
        self.stochastic_inference = bool(stochasticInference)

    def setp(self, p: float) -> None:
        self.p = p

    def formula(self) -> Formula:
        always = self.stochastic_inference
        return partial(plane_dropout, p=self.p, plane_dims=self._plane_dims, training=bool(self.train), always=always)

    def _noise_size(self, input: Tensor) -> tuple[int, ...]:
        return (*input.shape[: -self._plane_dims], *[1] * self._plane_dims)

    def _compute(self, input: Tensor) -> Tensor:
        if not (self.train or self.stochastic_inference):
            return super()._compute(input)
        self.noise = plane_mask(input, self.p, self._plane_dims)
        return input * self.noise

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        _require_training(self.train)
        return self._times_noise(gradOutput)

    def _summary(self) -> str:
        return f"({self.p:f})"


@register("nn.SpatialDropout")
class SpatialDropout(_PlaneDropout):
    """Zeroes whole planes of ([N,] C, H, W) with probability `p`. Evaluation scales by `1 - p`.

    Shape: `([N,] C, H, W)`, unchanged.
    """

    _plane_dims: ClassVar[int] = 2


@register("nn.VolumetricDropout")
class VolumetricDropout(_PlaneDropout):
    """Zeroes whole volumes of ([N,] C, T, H, W) with probability `p`. Evaluation scales by `1 - p`.

    Shape: `([N,] C, T, H, W)`, unchanged.
    """

    _plane_dims: ClassVar[int] = 3


@register("nn.RReLU")
class RReLU(_Random):
    """LeakyReLU whose slopes are uniform between `l` and `u` in training, and halfway in evaluation.

    Shape: `(...) -> (...)`.
    """

    inplace: bool = False

    def __init__(self, l: float | None = 1 / 8, u: float | None = 1 / 3, ip: bool | None = False) -> None:  # noqa: E741
        super().__init__()
        self.lower = default(l, 1 / 8)
        self.upper = default(u, 1 / 3)
        if not 0 <= self.lower <= self.upper:
            raise ValueError(f"the slopes must satisfy 0 <= lower <= upper, not {self.lower} and {self.upper}")
        self.train = True
        self.inplace = bool(ip)

    def formula(self) -> Formula:
        return partial(rrelu, lower=self.lower, upper=self.upper, training=bool(self.train), inplace=self.inplace)

    def _compute(self, input: Tensor) -> Tensor:
        if not self.train:
            return super()._compute(input)
        self.noise = rrelu_slopes(input, self.lower, self.upper)
        return self._times_noise(input, self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self.train:
            return self._times_noise(gradOutput)
        return torch.where(input > 0, gradOutput, gradOutput * ((self.lower + self.upper) / 2))

    def _summary(self) -> str:
        return f" (l:{self.lower:f}, u:{self.upper:f})"


@register("nn.WhiteNoise")
class WhiteNoise(_Random):
    """Adds normal noise in training, and its mean in evaluation.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, mean: float | None = 0, std: float | None = 0.1) -> None:
        super().__init__()
        self.mean = default(mean, 0)
        self.std = default(std, 0.1)

    def formula(self) -> Formula:
        return partial(white_noise, mean=self.mean, std=self.std, training=self.train is not False)

    def _compute(self, input: Tensor) -> Tensor:
        if self.train is False:
            return super()._compute(input)
        self.noise = normal_noise(input, self.mean, self.std)
        return input + self.noise

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        _require_training(self.train is not False)
        return gradOutput

    def _summary(self) -> str:
        return f" mean: {self.mean:f}, std: {self.std:f}"
