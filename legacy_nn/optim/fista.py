"""Beck and Teboulle's iterative shrinkage and thresholding, with backtracking."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .step import Step, Table, dot, number


def FistaLS(
    f: Callable[..., Any],
    g: Callable[[Tensor], Any],
    pl: Callable[[Tensor, float], Any],
    xinit: Tensor,
    params: Table = None,
) -> tuple[Tensor, list[dict[str, Any]]]:
    """Minimise `f + g`, starting from zero.

    Args:
        f: The smooth part. `f(x)` gives its value, and `f(x, "dx")` its value and gradient.
        g: Gives the value of the other part.
        pl: `pl(x, L)` applies the proximal operator of `g / L` to `x`, in place.
        xinit: Gives the shape, and is filled with the solution.
        params: L (0.1), the inverse of the step, which is written back; Lstep (1.5), its growth; maxiter (50); maxline
            (20); errthres (1e-4); verbose; and doFistaUpdate, without which there is no momentum, as in Lua.

    Returns:
        The solution, and for each iteration a dict: F, the sum of Fply and Gply; L; the bound Q; and nline, its trials.
    """
    step = Step(xinit, params, None)
    history: list[dict[str, Any]] = []
    y, previous, momentum = torch.zeros_like(step.x), torch.zeros_like(step.x), 1.0
    for _ in range(int(step.option("maxiter", 50))):
        point, record = _backtrack(step, f, pl, y)
        point = previous if point is None else point
        if step.option("doFistaUpdate", False):
            before, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
            y, previous = point + (before - 1) / momentum * (point - previous), point
        else:
            y = point
        smooth, rough = number(f(y)), number(g(y))
        record |= {"F": smooth + rough, "Fply": smooth, "Gply": rough}
        if step.option("verbose", False):
            print(f"iter={len(history)} L={record['L']:g} F={record['F']:g}")
            record |= {"xk": point.clone(), "y": y.clone()}
        history.append(record)
        step.state["L"] = record["L"]
        if len(history) > 1 and abs(record["F"] - history[-2]["F"]) <= step.option("errthres", 1e-4):
            break
    step.x.copy_(y)
    return y, history


def _backtrack(
    step: Step, f: Callable[..., Any], pl: Callable[[Tensor, float], Any], y: Tensor
) -> tuple[Tensor | None, dict[str, Any]]:
    """Ever shorter steps from `y`, until `f` lies below its quadratic model. The point is None if none does."""
    loss, gradient = step.evaluate_plainly(lambda point: f(point, "dx"), y)
    loss, lipschitz, trials = number(loss), step.state.get("L") or 0.1, 0
    while True:
        point, trials = y.sub(gradient, alpha=1 / lipschitz), trials + 1
        pl(point, lipschitz)
        reached, move = number(f(point)), point - y
        bound = loss + dot(gradient, move) + lipschitz / 2 * dot(move, move)
        if reached <= bound or trials > step.option("maxline", 20):
            return point if reached <= bound else None, {"nline": trials, "L": lipschitz, "Q": bound}
        lipschitz *= step.option("Lstep", 1.5)
