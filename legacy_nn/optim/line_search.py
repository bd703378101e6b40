"""A line search for the strong Wolfe conditions: Nocedal and Wright's algorithms 3.5 and 3.6."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from .interpolation import cubic_minimum, polynomial_minimum
from .step import Objective, Step, Table, dot, number

# The share of a bracket, at each end, in which a trial gains too little.
_MARGIN = 0.1


class _Trial(NamedTuple):
    length: float
    loss: float
    slope: float
    gradient: Tensor

    @property
    def knot(self) -> tuple[float, float, float]:
        return self.length, self.loss, self.slope


def lswolfe(
    feval: Objective, x: Tensor, t: float, d: Tensor, f: float, g: Tensor, gtd: float, options: Table = None
) -> tuple[float, Tensor, Tensor, float, int]:
    """Move `x` along `d` until the loss has fallen enough and the slope is flat enough. It is for `lbfgs`.

    Args:
        feval: Gives the loss and its gradient.
        x: Where to start. It is changed in place.
        t: The first length to try.
        d: The direction, with as many elements as `x`.
        f: The loss at `x`.
        g: The gradient at `x`.
        gtd: The slope at `x`, which is `g` times `d`.
        options: c1 (1e-4) for the fall, c2 (0.9) for the slope, tolX (1e-9), maxIter (20) and verbose.

    Returns:
        The new loss and gradient, `x`, the length moved, and the number of evaluations.
    """
    step = Step(x, options, {})
    search = _Search(step, feval, x, _Trial(0, number(f), float(gtd), step.shaped("g", g)), step.shaped("d", d))
    bracket = search.bracket(t)
    best = min(bracket if len(bracket) == 1 else search.zoom(bracket), key=lambda trial: trial.loss)
    if search.exhausted() and step.option("verbose", False):
        print("<optim.lswolfe> \treached max number of iterations")
    search.move(best.length)
    return best.loss, best.gradient.view(g.shape), x, best.length, search.evaluations


class _Search:
    def __init__(self, step: Step, feval: Objective, x: Tensor, start: _Trial, direction: Tensor) -> None:
        self.step, self.feval, self.x = step, feval, x
        self.start, self.direction = start, direction
        self.origin = step.x.clone()
        self.evaluations = 0

    def move(self, length: float) -> None:
        self.step.x.copy_(self.origin).add_(self.direction, alpha=length)

    def attempt(self, length: float) -> _Trial:
        self.move(length)
        loss, gradient = self.step.evaluate_plainly(self.feval, self.x)
        self.evaluations += 1
        return _Trial(length, number(loss), dot(gradient, self.direction), gradient.clone())

    def exhausted(self) -> bool:
        return bool(self.evaluations > self.step.option("maxIter", 20))

    def too_high(self, trial: _Trial) -> bool:
        return bool(trial.loss > self.start.loss + self.step.option("c1", 1e-4) * trial.length * self.start.slope)

    def flat(self, trial: _Trial) -> bool:
        return bool(abs(trial.slope) <= -self.step.option("c2", 0.9) * self.start.slope)

    def bracket(self, length: float) -> list[_Trial]:
        """Ever longer trials, until one will do, or two have such a point between them."""
        trial = self.attempt(length)
        # Lua copies the first gradient only here, when a `feval` with one buffer has overwritten it.
        previous = self.start._replace(gradient=self.start.gradient.clone())
        while not self.exhausted():
            higher = self.too_high(trial) or (self.evaluations > 2 and trial.loss >= previous.loss)
            if not higher and self.flat(trial):
                return [trial]
            if higher or trial.slope >= 0:
                return [previous._replace(slope=dot(previous.gradient, self.direction)), trial]
            shortest = trial.length + 0.01 * (trial.length - previous.length)
            length, _ = polynomial_minimum([previous.knot, trial.knot], shortest, 10 * trial.length)
            previous, trial = trial, self.attempt(length)
        return [self.start, trial]

    def zoom(self, bracket: list[_Trial]) -> list[_Trial]:
        """Narrow the bracket until its lower end will do."""
        crept = False
        while not self.exhausted():
            low, high = (0, 1) if bracket[0].loss <= bracket[1].loss else (1, 0)
            length, crept = _next_length(bracket[0], bracket[1], crept)
            trial = self.attempt(length)
            if self.too_high(trial) or trial.loss >= bracket[low].loss:
                bracket[high] = trial
            elif self.flat(trial):
                return [trial]
            else:
                if trial.slope * (bracket[high].length - bracket[low].length) >= 0:
                    bracket[high] = bracket[low]
                bracket[low] = trial
            if abs((bracket[0].length - bracket[1].length) * trial.slope) < self.step.option("tolX", 1e-9):
                break
        return bracket


def _next_length(one: _Trial, other: _Trial, crept: bool) -> tuple[float, bool]:
    """A length between two trials, and whether it is close to one of them. That is not allowed twice running."""
    length = cubic_minimum(one.knot, other.knot)
    shortest, longest = sorted([one.length, other.length])
    margin = _MARGIN * (longest - shortest)
    if min(longest - length, length - shortest) >= margin:
        return length, False
    if not crept and shortest < length < longest:
        return length, True
    return longest - margin if longest - length < length - shortest else shortest + margin, False
