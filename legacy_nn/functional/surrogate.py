"""Ways to give a value another gradient than its derivative."""

from typing import Any

import torch
from torch import Tensor


def with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    """`value`, which passes its gradient on as `surrogate` would."""
    return value.detach() + (surrogate - surrogate.detach()) if surrogate.requires_grad else value


class AddedGradient(torch.autograd.Function):
    """Copies `x`, and adds `extra` to its gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, extra: Tensor) -> Tensor:
        ctx.save_for_backward(extra)
        return x.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient + ctx.saved_tensors[0], None


def clip_passing_gradient(x: Tensor, low: float, high: float, inplace: bool) -> Tensor:
    """`clamp`, except that the gradient passes unchanged."""
    y = with_gradient_of(x.clamp(low, high), x)
    return x.copy_(y) if inplace else y


def weigh_gradient(x: Tensor, factor: float) -> Tensor:
    """A copy of `x`, whose gradient is multiplied by `factor`."""
    return with_gradient_of(x.clone(), x * factor)
