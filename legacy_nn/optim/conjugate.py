"""Polak and Ribière's conjugate gradients, with the line search of Rasmussen's `minimize`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .step import Objective, Step, Table, dot, number


class _Point(NamedTuple):
    """A place on the line that is being searched."""

    length: float
    loss: float
    slope: float


def cg(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> tuple[Tensor, list[float], int]:
    """Conjugate gradients. A call goes on until maxEval evaluations, or until a line search fails.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: maxEval (1.25 maxIter); maxIter (20), the evaluations of one line search; rho (0.01) and sig (0.5), the
            Wolfe conditions; int (0.1) and ext (3), the limits of interpolation and extrapolation; and ratio (100).
        state: Unused: each call starts afresh.

    Returns:
        `x`, the first loss and that after each line search, and the number of evaluations.
    """
    step = Step(x, config, {})
    search = _Search(step, feval, x)
    losses, gradient = [search.evaluate()], search.gradient.clone()
    direction, slope = -gradient, -dot(gradient, gradient)
    length = 1 / (1 - slope)
    while search.evaluations < abs(search.budget) and slope < 0:
        origin = step.x.clone()
        found = search.along(direction, _Point(0, losses[-1], slope), length)
        if found is None:
            step.x.copy_(origin)
            break
        losses.append(found.loss)
        old, gradient = gradient, search.gradient.clone()
        direction = direction * ((dot(gradient, gradient) - dot(gradient, old)) / dot(old, old)) - gradient
        if dot(gradient, direction) > 0:
            direction = -gradient
        old_slope, slope = slope, dot(gradient, direction)
        length = found.length * min(step.option("ratio", 100), old_slope / slope if slope else math.inf)
    return x, losses, search.evaluations


class _Search:
    gradient: Tensor

    def __init__(self, step: Step, feval: Objective, x: Tensor) -> None:
        self.step, self.feval, self.x = step, feval, x
        self.fall, self.flatness = step.option("rho", 0.01), step.option("sig", 0.5)
        self.margin, self.reach = step.option("int", 0.1), step.option("ext", 3)
        self.patience = step.option("maxIter", 20)
        self.budget = step.option("maxEval", 1.25 * self.patience)
        self.evaluations = 0

    def evaluate(self) -> float:
        loss, self.gradient = self.step.evaluate_plainly(self.feval, self.x)
        self.evaluations += 1
        return number(loss)

    def along(self, direction: Tensor, start: _Point, length: float) -> _Point | None:
        """Move `x` to a point that meets the Wolfe conditions, if the evaluations suffice to find one."""

        def moved(point: _Point, distance: float) -> _Point:
            self.step.x.add_(direction, alpha=distance)
            return _Point(point.length + distance, self.evaluate(), dot(self.gradient, direction))

        behind, here, limit = start, moved(start, length), math.inf
        last = min(self.evaluations + self.patience, self.budget)
        while math.isfinite(here.length):
            too_high = here.loss > start.loss + here.length * self.fall * start.slope
            if too_high or here.slope > -self.flatness * start.slope:
                if self.evaluations >= last:
                    break
                here, limit = moved(here, self._retreat(behind, here, rose=here.loss > start.loss)), here.length
            elif here.slope > self.flatness * start.slope:
                return here
            elif self.evaluations == last:  # As in Lua, a budget that is no whole number does not stop an advance.
                break
            else:
                behind, here = here, moved(here, self._advance(behind, here, limit))
        return None

    @np.errstate(all="ignore")
    def _retreat(self, behind: _Point, here: _Point, rose: bool) -> float:
        back = np.float64(behind.length - here.length)
        if rose:
            distance = back - 0.5 * behind.slope * back**2 / (behind.slope * back + here.loss - behind.loss)
        else:
            cube, square, root = _cubic(behind, here)
            distance = (root - square) / cube
        distance = distance if np.isfinite(distance) else back / 2
        return float(max(min(distance, self.margin * back), (1 - self.margin) * back))

    @np.errstate(all="ignore")
    def _advance(self, behind: _Point, here: _Point, limit: float) -> float:
        back, room = np.float64(behind.length - here.length), limit - here.length
        _, square, root = _cubic(behind, here)
        distance = float(-here.slope * back**2 / (square + root))
        longest = room if math.isfinite(limit) else here.length * (self.reach - 1)
        if not 0 <= distance <= longest:
            return room / 2 if math.isfinite(limit) else longest
        if distance < -back * self.margin:
            return float(-back * self.margin)
        return max(distance, room * (1 - self.margin)) if math.isfinite(limit) else distance


def _cubic(behind: _Point, here: _Point) -> tuple[np.float64, np.float64, np.float64]:
    """Two scaled coefficients of the cubic through the points, and the root that places its minimum."""
    back = np.float64(behind.length - here.length)
    cube = 6 * (here.loss - behind.loss) / back + 3 * (here.slope + behind.slope)
    square = 3 * (behind.loss - here.loss) - back * (behind.slope + 2 * here.slope)
    return cube, square, np.sqrt(square**2 - cube * here.slope * back**2)
