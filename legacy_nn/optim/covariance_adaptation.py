"""CMA-ES, in the notation of Hansen's "The CMA Evolution Strategy: A Tutorial"."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from .step import Step, Table, number

_Array = NDArray[np.float64]


def cmaes(
    feval: Callable[[Tensor], Any],
    x: Tensor,
    config: Table = None,
    state: Table = None,
    *,
    normal: Callable[[int], ArrayLike] = torch.randn,
) -> tuple[Tensor, list[float], int]:
    """The covariance matrix adaptation evolution strategy, which needs no gradient and leaves `x` as it is.

    Args:
        feval: Gives the loss. A gradient after it is ignored.
        x: The middle of the first generation.
        config: sigma, its spread, which is required; popsize (4 + 3 ln n); maxEval (1000 n²); ftarget, a loss that is
            low enough; min_iterations (1); and verb_disp (0), the generations between two printed lines.
        state: As in Lua, it takes the place of `config`.
        normal: Gives that many draws from the standard normal distribution.

    Returns:
        The best point, flat; the losses of `x`, of each generation's best and of that point; and the evaluations.
    """
    step = Step(x, state or config, {})
    size, every = x.numel(), step.option("verb_disp", 0)
    count = int(step.option("popsize", 4 + math.floor(3 * math.log(size))))
    if count < 2:
        raise ValueError(f"popsize must be at least 2, not {count}")
    strategy = _Strategy(np.array(step.x.flatten().tolist()), step.required("sigma"), count)
    history, best, lowest = [number(feval(x))], step.x, math.inf
    while True:
        candidates = strategy.ask(np.asarray(normal(count * size)).reshape(count, size))
        losses = np.array([number(feval(step.x.new_tensor(candidate).view(x.shape))) for candidate in candidates])
        order = losses.argsort(kind="stable")
        strategy.tell(candidates[order])
        history.append(float(losses[order[0]]))
        if math.isnan(history[-1]):
            raise ValueError(f"the loss is NaN for all of generation {strategy.generations}")
        if history[-1] <= lowest:
            best, lowest = step.x.new_tensor(candidates[order[0]]), history[-1]
        if every and (strategy.generations <= 2 or strategy.generations % every == 0):
            print(f"{strategy.generations * count} evaluations: sigma {strategy.sigma:.1e}, loss {history[-1]:.14g}")
        finished = (
            strategy.generations * count >= step.option("maxEval", 1000 * size**2)
            or history[-1] <= step.option("ftarget", -math.inf)
            or np.ptp(losses) < 1e-12
            or strategy.collapsed()
        )
        if finished and strategy.generations >= step.option("min_iterations", 1):
            return best, [*history, lowest], strategy.generations * count


class _Strategy:
    """The distribution N(mean, sigma² C), and how it learns from each generation."""

    def __init__(self, mean: _Array, sigma: float, count: int) -> None:
        n = len(mean)
        weights = math.log(count / 2 + 0.5) - np.log(np.arange(1, count // 2 + 1))
        self.weights = weights / weights.sum()
        self.mu_eff = mu_eff = 1 / np.square(self.weights).sum()
        self.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
        self.c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
        self.c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
        self.c_mu = min(1 - self.c_1, 2 * (mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
        self.damping = 2 * mu_eff / count + 0.3 + self.c_sigma

        self.mean, self.sigma = mean, sigma
        self.covariance, self.axes, self.spreads = np.eye(n), np.eye(n), np.ones(n)
        self.covariance_path, self.sigma_path = np.zeros(n), np.zeros(n)
        self.generations = self.decomposed_at = 0

    def ask(self, draws: _Array) -> _Array:
        """A candidate for each row of standard normal `draws`."""
        # Decomposing costs n³, so it waits until the covariance has had time to change.
        if self.generations - self.decomposed_at > 1 / (self.c_1 + self.c_mu) / len(self.mean) / 10:
            variances, self.axes = np.linalg.eigh(self.covariance, UPLO="U")
            self.spreads, self.decomposed_at = np.sqrt(variances), self.generations
        return self.mean + self.sigma * (draws * self.spreads) @ self.axes.T

    def tell(self, ranked: _Array) -> None:
        """Learn from the candidates, best first."""
        n, self.generations = len(self.mean), self.generations + 1
        moves = (ranked[: len(self.weights)] - self.mean) / self.sigma
        move = self.weights @ moves
        self.mean = self.mean + self.sigma * move

        whitened = self.axes @ (move @ self.axes / self.spreads)
        self.sigma_path = self._extended(self.sigma_path, whitened, self.c_sigma)
        travel = np.square(self.sigma_path).sum() / n
        steady = travel / (1 - (1 - self.c_sigma) ** (2 * self.generations)) < 2 + 4 / (n + 1)
        self.covariance_path = self._extended(self.covariance_path, move * steady, self.c_c)

        forgotten = self.c_mu + self.c_1 * (1 if steady else 1 - self.c_c * (2 - self.c_c))
        rank_one, rank_mu = np.outer(self.covariance_path, self.covariance_path), moves.T * self.weights @ moves
        self.covariance = (1 - forgotten) * self.covariance + self.c_1 * rank_one + self.c_mu * rank_mu
        self.sigma *= math.exp(min(0.6, self.c_sigma / self.damping * (travel - 1) / 2))

    def _extended(self, path: _Array, move: _Array, rate: float) -> _Array:
        return (1 - rate) * path + math.sqrt(rate * (2 - rate) * self.mu_eff) * move

    def collapsed(self) -> bool:
        return bool(self.spreads.max() > 1e7 * self.spreads.min() or self.sigma * self.spreads.max() < 1e-11)
