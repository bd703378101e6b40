"""Checking a gradient."""

from __future__ import annotations

import torch
from torch import Tensor

from ..functional.differences import central_differences
from .step import Objective, Step, number


def checkgrad(feval: Objective, x: Tensor, eps: float | None = None) -> tuple[float, Tensor, Tensor]:
    """Compare the gradient that `feval` gives with central differences of its loss.

    Args:
        feval: Gives the loss and its gradient.
        x: Where to compare. Each element is moved in place, and put back.
        eps: How far. By default, 1e-7 for doubles, and 1e-3 for other types, in which that would be lost.

    Returns:
        |given - estimated| / |given + estimated|, and those two gradients in the shape of `x`.
    """
    given = Step(x, None, None).evaluate_plainly(feval, x)[1].clone()
    eps = eps or (1e-7 if x.dtype == torch.float64 else 1e-3)
    slopes = central_differences(lambda: torch.tensor(number(feval(x)), dtype=torch.float64), x, eps)
    estimated = slopes.view(x.shape).to(given)
    return float((given - estimated).norm() / (given + estimated).norm()), given, estimated
