"""Activations, applied to each element. With `inplace`, forward overwrites its input."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ...functional import old_releases
from ...functional.activation import prelu
from ...functional.shape import shaped
from ..core.arguments import default, flag, from_one
from ..core.changed import Changed, ChangedForSomeInputs
from ..core.module import Formula, Module, Pass
from ..core.parameterless import ShapePreserving
from ..core.private import private
from ..core.registry import register

__all__ = [
    "ELU",
    "Clamp",
    "GatedLinearUnit",
    "HardShrink",
    "HardTanh",
    "LeakyReLU",
    "LogSigmoid",
    "PReLU",
    "ReLU",
    "ReLU6",
    "Sigmoid",
    "SoftPlus",
    "SoftShrink",
    "SoftSign",
    "Tanh",
    "TanhShrink",
    "Threshold",
]

_aten = torch.ops.aten
_prelu_backward = private("ops.aten._prelu_kernel_backward.default")


@register("nn.Threshold")
class Threshold(ShapePreserving):
    """`x` where it is above `threshold`, and elsewhere `val`.

    Shape: `(...) -> (...)`.
    """

    threshold: float = 1e-6
    val: float = 0
    inplace: bool = False

    def __init__(self, th: float | None = 1e-6, v: float | None = 0, ip: bool | None = False) -> None:
        super().__init__()
        if th is True or v is True:
            raise TypeError("the arguments are the threshold, the value and the in-place flag")
        self.threshold = default(th, 1e-6)
        self.val = default(v, 0)
        self.inplace = flag(ip)
        self.validateParameters()

    def validateParameters(self) -> None:
        if self.inplace and self.val > self.threshold:
            raise ValueError(f"in place, the value ({self.val}) must not exceed the threshold ({self.threshold})")

    def formula(self) -> Formula:
        if self.threshold == 0 and self.val == 0:
            return partial(F.relu, inplace=self.inplace)
        self.validateParameters()
        return partial(F.threshold, threshold=self.threshold, value=self.val, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.threshold_backward.default(gradOutput, input, self.threshold)


@register("nn.ReLU")
class ReLU(Threshold):
    """`max(x, 0)`.

    Shape: `(...) -> (...)`.
    """

    threshold: float = 0

    def __init__(self, p: bool | None = False) -> None:
        super().__init__(0, 0, p)


@register("nn.LeakyReLU")
class LeakyReLU(ShapePreserving):
    """`x` where it is positive, and elsewhere `negval * x`.

    Shape: `(...) -> (...)`.
    """

    negval: float = 0.01
    inplace: bool = False

    def __init__(self, negval: float | None = 0.01, ip: bool | None = False) -> None:
        super().__init__()
        # Lua accepts a flag in the first place, and then ignores it.
        self.negval = 0.01 if isinstance(negval, bool | None) else negval
        self.inplace = bool(ip) and self.negval >= 0

    def formula(self) -> Formula:
        return partial(F.leaky_relu, negative_slope=self.negval, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.leaky_relu_backward.default(gradOutput, input, self.negval, False)

    def _summary(self) -> str:
        return f"({self.negval:g})"


@register("nn.PReLU")
class PReLU(ChangedForSomeInputs):
    """LeakyReLU with a learned slope: one in all, or one for each of `nOutputPlane`.

    The planes are a vector's entries, and otherwise dimension 2, so an image has to come in a batch.
    Old releases read a 3D input as one image.

    Shape: `(nOutputPlane) or (N, nOutputPlane, ...)`, unchanged.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("gradWeightBuf", "gradWeightBuf2")

    nOutputPlane: int = 0

    def __init__(self, nOutputPlane: int | None = None) -> None:
        super().__init__()
        self.nOutputPlane = nOutputPlane or 0
        self.weight = torch.full((nOutputPlane or 1,), 0.25)
        self.gradWeight = torch.zeros_like(self.weight)

    def formula(self) -> Formula:
        if self.weight.shape != (self.nOutputPlane or 1,):
            raise ValueError(f"nOutputPlane is {self.nOutputPlane}, but there are {self.weight.numel()} weights")
        if self.oldMaths is None:
            return partial(old_releases.prelu_by_fit, weight=self.weight)
        return partial(old_releases.prelu_of_images if self.oldMaths else prelu, weight=self.weight)

    def _plane_dim(self, input: Tensor) -> int:
        if self.oldMaths is None:
            is_image = old_releases.fits_only_as_image(input, self.nOutputPlane)
        else:
            is_image = self.oldMaths and input.dim() == 3
        return 0 if is_image or input.dim() == 1 else 1

    def _releases_differ(self, input: Tensor) -> bool:
        return input.dim() == 3 and input.shape[0] == input.shape[1]

    def _compute(self, input: Tensor) -> Tensor:
        if self.nOutputPlane and (planes := input.shape[self._plane_dim(input)]) != self.nOutputPlane:
            raise ValueError(f"expected {self.nOutputPlane} planes, not {planes}")
        return super()._compute(input)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor:
        if _prelu_backward is None:
            return super()._backward(input, gradOutput, step)
        slopes = self.weight.view(-1, *[1] * (input.dim() - 1 - self._plane_dim(input)))
        gradInput, gradSlopes = _prelu_backward(shaped(gradOutput, input.shape), input, slopes)
        if step.scale is not None:
            gradWeight = gradSlopes.sum_to_size(slopes.shape).view(-1)
            self._gradient("gradWeight", self.weight).add_(gradWeight, alpha=step.scale)
        return gradInput


@register("nn.ELU")
class ELU(ShapePreserving):
    """`x` where it is positive, and elsewhere `alpha * (exp(x) - 1)`.

    Shape: `(...) -> (...)`.
    """

    alpha: float = 1
    inplace: bool = False

    def __init__(self, alpha: float | None = 1, inplace: bool | None = False) -> None:
        super().__init__()
        if alpha is True:
            raise TypeError("the arguments are alpha and the in-place flag")
        self.alpha = default(alpha, 1)
        self.inplace = flag(inplace)

    def formula(self) -> Formula:
        return partial(F.elu, alpha=self.alpha, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.elu_backward.default(gradOutput, self.alpha, 1, 1, True, self._latest_output(input))

    def _summary(self) -> str:
        return f" (alpha:{self.alpha:f})"


@register("nn.HardTanh")
class HardTanh(Changed, ShapePreserving):
    """`x` clamped between two bounds. The slope on a bound is 0, or 1 in old releases.

    Shape: `(...) -> (...)`.
    """

    min_val: float = -1
    max_val: float = 1
    inplace: bool = False

    def __init__(self, min_value: float | None = -1, max_value: float | None = 1, inplace: bool | None = False) -> None:
        super().__init__()
        self.min_val = default(min_value, -1)
        self.max_val = default(max_value, 1)
        self.inplace = flag(inplace)
        if self.max_val <= self.min_val:
            raise ValueError("max_value must be larger than min_value")

    def formula(self) -> Formula:
        if self.oldMaths and not self.inplace:
            return partial(old_releases.clamp_inclusive, low=self.min_val, high=self.max_val)
        return partial(F.hardtanh, min_val=self.min_val, max_val=self.max_val, inplace=self.inplace)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self.oldMaths and not self.inplace:
            return gradOutput.masked_fill((input < self.min_val) | (input > self.max_val), 0)
        return _aten.hardtanh_backward.default(gradOutput, input, self.min_val, self.max_val)


@register("nn.Clamp")
class Clamp(HardTanh):
    """HardTanh under another name.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, min_value: float | None = -1, max_value: float | None = 1) -> None:
        super().__init__(min_value, max_value)


@register("nn.ReLU6")
class ReLU6(HardTanh):
    """`x` clamped between 0 and 6.

    Shape: `(...) -> (...)`.
    """

    min_val: float = 0
    max_val: float = 6

    def __init__(self, inplace: bool | None = False) -> None:
        super().__init__(0, 6, inplace)


@register("nn.Tanh")
class Tanh(ShapePreserving):
    """`tanh(x)`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(torch.tanh)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.tanh_backward.default(gradOutput, self._latest_output(input))


@register("nn.Sigmoid")
class Sigmoid(ShapePreserving):
    """`1 / (1 + exp(-x))`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(torch.sigmoid)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.sigmoid_backward.default(gradOutput, self._latest_output(input))


@register("nn.LogSigmoid")
class LogSigmoid(ShapePreserving):
    """`-log(1 + exp(-x))`.

    Shape: `(...) -> (...)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("buffer",)

    def formula(self) -> Formula:
        return partial(F.logsigmoid)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput * torch.sigmoid(-input)


@register("nn.SoftPlus")
class SoftPlus(ShapePreserving):
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`.

    Shape: `(...) -> (...)`.
    """

    beta: float = 1
    threshold: float = 20

    def __init__(self, beta: float | None = 1) -> None:
        super().__init__()
        self.beta = default(beta, 1)
        self.threshold = 20

    def formula(self) -> Formula:
        return partial(F.softplus, beta=self.beta, threshold=self.threshold)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return _aten.softplus_backward.default(gradOutput, input, self.beta, self.threshold)


@register("nn.SoftSign")
class SoftSign(Module):
    """`x / (1 + |x|)`.

    Shape: `(...) -> (...)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("temp", "tempgrad")

    def formula(self) -> Formula:
        return partial(F.softsign)


@register("nn.TanhShrink")
class TanhShrink(Module):
    """`x - tanh(x)`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(F.tanhshrink)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"tanh": Tanh().to(self._empty())}


class _Shrink(Module):
    """Its field `lambda` is a keyword in Python, so read it with `getattr`."""

    def __init__(self, lam: float | None = 0.5) -> None:
        super().__init__()
        vars(self)["lambda"] = default(lam, 0.5)


@register("nn.HardShrink")
class HardShrink(_Shrink):
    """`x` where `|x|` is above `lambda`, and elsewhere 0.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(F.hardshrink, lambd=getattr(self, "lambda"))


@register("nn.SoftShrink")
class SoftShrink(_Shrink):
    """`x` moved towards 0 by at most `lambda`.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(F.softshrink, lambd=getattr(self, "lambda"))


@register("nn.GatedLinearUnit")
class GatedLinearUnit(Module):
    """`a * sigmoid(b)`, for the two halves of the input along `dim`, by default the last.

    Shape: `(..., 2 * n, ...) -> (..., n, ...)`.
    """

    dim: int | None = None

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def formula(self) -> Formula:
        return partial(F.glu, dim=from_one(default(self.dim, -1)))
