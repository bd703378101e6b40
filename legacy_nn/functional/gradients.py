"""Functions that pass their input on, and change its gradient. As in Torch7, the output is the input's memory."""

from typing import Any

import torch
from torch import Tensor

from .surrogate import apply_custom, weigh_gradient


class ScaledGradient(torch.autograd.Function):
    """`x`, with its gradient multiplied by `factor`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, factor: Tensor | float) -> Tensor:
        ctx.factor = factor
        # Autograd would forbid an in-place layer on a view.
        return x.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * ctx.factor, None


class AddedGradient(torch.autograd.Function):
    """`x`, with `extra` added to its gradient, or in its place."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, extra: Tensor, replace: bool) -> Tensor:
        ctx.extra, ctx.replace = extra, replace
        return x if torch.jit.is_tracing() else x.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.extra if ctx.replace else ctx.extra + gradient, None, None


def scale_gradient(x: Tensor, factor: Tensor | float) -> Tensor:
    # TorchScript cannot save a Python backward.
    return weigh_gradient(x, factor) if torch.jit.is_tracing() else ScaledGradient.apply(x, factor)


def add_gradient(x: Tensor, extra: Tensor, replace: bool = False) -> Tensor:
    return apply_custom(AddedGradient, x, extra, replace)


def reverse_gradient(x: Tensor, factor: float) -> Tensor:
    return scale_gradient(x, -factor)


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def l1_penalty(x: Tensor, weight: float, average: bool, replace: bool) -> Tensor:
    """The identity. Backward adds the gradient of `weight * sum(|x|)`, or of the mean."""
    return add_gradient(x, x.detach().sign() * (weight / x.numel() if average else weight), replace)
