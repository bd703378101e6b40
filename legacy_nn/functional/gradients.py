"""Functions that pass their input on, and change its gradient."""

from typing import Any

import torch
from torch import Tensor


class ScaledGradient(torch.autograd.Function):
    """`x`, with its gradient multiplied by `factor`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, factor: Tensor | float) -> Tensor:
        ctx.factor = factor
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * ctx.factor, None


class PenalizedGradient(torch.autograd.Function):
    """`x`, with the gradient of `weight * sum(|x|)` added to its own, or in its place."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: float, replace: bool) -> Tensor:
        ctx.penalty, ctx.replace = x.sign() * weight, replace
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.penalty if ctx.replace else ctx.penalty + gradient, None, None


def reverse_gradient(x: Tensor, factor: float) -> Tensor:
    return ScaledGradient.apply(x, -factor)


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def l1_penalty(x: Tensor, weight: float, average: bool, replace: bool) -> Tensor:
    return PenalizedGradient.apply(x, weight / x.numel() if average else weight, replace)
