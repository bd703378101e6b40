"""Ways to give a value another gradient than its derivative."""

import warnings
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor


def is_differentiated(x: Tensor) -> bool:
    """Whether a gradient of `x` may be asked for. A trace has to serve later calls too."""
    return x.requires_grad or torch.jit.is_tracing()


def apply_custom(function: Any, *arguments: Any) -> Any:
    """`function.apply(*arguments)`. A trace gets only its forward, since TorchScript cannot save a Python backward."""
    if not torch.jit.is_tracing():
        return function.apply(*arguments)
    warnings.warn(f"the traced model is for inference: it lacks the backward of {function.__name__}", stacklevel=1)
    context = SimpleNamespace(save_for_backward=lambda *_: None, mark_non_differentiable=lambda *_: None)
    return function.forward(context, *arguments)


def with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    """`value`, which passes its gradient on as `surrogate` would."""
    return value.detach() + (surrogate - surrogate.detach()) if is_differentiated(surrogate) else value


def clip_passing_gradient(x: Tensor, low: float, high: float, inplace: bool) -> Tensor:
    """`clamp`, except that the gradient passes unchanged."""
    y = with_gradient_of(x.clamp(low, high), x)
    return x.copy_(y) if inplace else y


def weigh_gradient(x: Tensor, factor: Tensor | float) -> Tensor:
    """A copy of `x`, whose gradient is multiplied by `factor`."""
    return with_gradient_of(x.clone(), x * factor)
