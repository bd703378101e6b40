"""Limited-memory BFGS."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..t7.values import LuaFunction, table_items
from .step import Objective, Step, Table, dot, number

_LEAST_CURVATURE = 1e-10


def lbfgs(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> tuple[Tensor, list[float], int]:
    """L-BFGS. One call takes up to maxIter steps.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: maxIter (20), maxEval (1.25 maxIter), tolFun (1e-5), tolX (1e-9), nCorrection (100), learningRate (1),
            verbose, and lineSearch, such as `lswolfe`, with its lineSearchOptions.
        state: Keeps what was learnt of the curvature, for the next call. By default, `config` does.

    Returns:
        `x`, the losses from the first to the last, and the number of evaluations.
    """
    step = Step(x, config, state)
    search, steps = _line_search(step), step.option("maxIter", 20)
    loss, gradient = step.evaluate_plainly(feval, x)
    losses, evaluations = [number(loss)], 1
    step.count("funcEval")
    step.state["nIter"] = step.state.get("nIter") or 0
    if _size(gradient) <= step.option("tolFun", 1e-5):
        _report(step, "optimality condition below tolFun")
        return x, losses, evaluations

    curvature = _Curvature(step)
    for iteration in range(1, int(steps) + 1):
        length = step.option("learningRate", 1)
        if step.count("nIter") == 0:
            length *= min(1, 1 / _size(gradient))
        else:
            curvature.learn(step.buffer("d") * (step.state.get("t") or 0), gradient - step.buffer("g_old"))
        direction = step.state["d"] = curvature.direction(gradient)
        step.buffer("g_old").copy_(gradient)
        before = step.state["f_old"] = losses[-1]
        slope = dot(gradient, direction)
        if slope > -step.option("tolX", 1e-9):
            break

        used = 0
        if search is not None:
            options = step.option("lineSearchOptions", None)
            loss, gradient, _, length, used = search(feval, x, length, direction, before, gradient, slope, options)
            losses.append(number(loss))
        else:
            step.x.add_(direction, alpha=length)
            # After the last step, the caller may have another batch to evaluate on.
            if iteration < steps:
                (loss, gradient), used = step.evaluate_plainly(feval, x), 1
                losses.append(number(loss))
        step.state["t"] = length
        step.state["funcEval"] += used
        evaluations += used
        if reason := _reason_to_stop(step, iteration, evaluations, gradient, losses[-1] - before):
            _report(step, reason)
            break
    return x, losses, evaluations


class _Curvature:
    """The latest moves, and how each changed the gradient. They stand for the inverse of the Hessian."""

    def __init__(self, step: Step) -> None:
        self.state = step.state
        moves, changes = (
            [
                step.shaped(f"the state's {name}", vector)
                for _, vector in sorted(table_items(self.state.get(name) or []))
            ]
            for name in ("old_dirs", "old_stps")
        )
        triples = [(move, change, dot(move, change)) for move, change in zip(moves, changes, strict=True)]
        self.history = deque(triples, maxlen=int(step.option("nCorrection", 100)))
        # Torch7's pools of spare vectors, which it makes again when they are missing.
        for name in ("dir_bufs", "stp_bufs"):
            self.state.pop(name, None)
        self._store(self.state.get("Hdiag") or 1)

    def _store(self, scale: float) -> None:
        self.state["old_dirs"] = [move for move, _, _ in self.history]
        self.state["old_stps"] = [change for _, change, _ in self.history]
        self.state["Hdiag"] = scale

    def learn(self, move: Tensor, change: Tensor) -> None:
        if (product := dot(move, change)) > _LEAST_CURVATURE:
            self.history.append((move, change, product))
            self._store(product / dot(change, change))

    def direction(self, gradient: Tensor) -> Tensor:
        """The two-loop recursion: Nocedal and Wright's algorithm 7.4."""
        direction, shares = -gradient, []
        for move, change, product in reversed(self.history):
            shares.append(dot(move, direction) / product)
            direction.sub_(change, alpha=shares[-1])
        direction.mul_(self.state["Hdiag"])
        for move, change, product in self.history:
            direction.add_(move, alpha=shares.pop() - dot(change, direction) / product)
        return direction


def _line_search(step: Step) -> Callable[..., Any] | None:
    search = step.option("lineSearch", None)
    if isinstance(search, LuaFunction):
        raise TypeError("the config's lineSearch is a Lua function from a file: put optim.lswolfe in its place")
    return search if callable(search) else None


def _size(vector: Tensor) -> float:
    return float(vector.abs().sum())


def _reason_to_stop(step: Step, iteration: int, evaluations: int, gradient: Tensor, change: float) -> str | None:
    steps, tolerance = step.option("maxIter", 20), step.option("tolX", 1e-9)
    if iteration == steps:
        return "reached max number of iterations"
    if evaluations >= step.option("maxEval", 1.25 * steps):
        return "max nb of function evals"
    if _size(gradient) <= step.option("tolFun", 1e-5):
        return "optimality condition below tolFun"
    if _size(step.state["d"]) * abs(step.state["t"]) <= tolerance:
        return "step size below tolX"
    return "function value changing less than tolX" if abs(change) < tolerance else None


def _report(step: Step, message: str) -> None:
    if step.option("verbose", False):
        print(f"<optim.lbfgs> \t{message}")
