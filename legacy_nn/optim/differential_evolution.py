"""Differential evolution."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..generator import Generator
from .step import Step, Table, number


def de(feval: Callable[[Tensor], Any], x: Tensor, config: Table = None, state: Table = None) -> tuple[Tensor, Tensor]:
    """Differential evolution, which needs no gradient. As in Lua, it makes the same draws in every call.

    Args:
        feval: Gives the loss of a flat point. A gradient after it is ignored.
        x: Only its number of elements, n, and its type count.
        config: scaleFactor, crossoverRate and maxFEs, the most evaluations, which are required; popsize (10 n); and
            minRegion (-30) and maxRegion (30), between which the first generation lies.
        state: Unused.

    Returns:
        The best point (n,), and the loss of every evaluation.
    """
    step, draws = Step(x, config, {}), Generator(1)
    factor, rate, budget = (step.required(name) for name in ("scaleFactor", "crossoverRate", "maxFEs"))
    size = x.numel()
    count = int(step.option("popsize", 10 * size))
    if not 3 <= count <= budget:
        raise ValueError(f"popsize must be from 3 to maxFEs, {budget}, not {count}")

    def evaluated(points: Tensor) -> Tensor:
        return step.x.new_tensor([number(feval(point)) for point in points])

    def pick(among: int, *taken: int) -> int:
        while (index := int(draws.words(1)[0]) % among) in taken:
            pass
        return index

    def child_of(parent: int) -> Tensor:
        one = pick(count, parent)
        other = pick(count, parent, one)
        # Lua compares this draw with the parent's place, where the usual method takes an element's.
        whole = pick(size) == parent
        crossed = torch.from_numpy((draws.uniform(size) < rate) | whole).to(x.device)
        return torch.where(crossed, best + factor * (population[one] - population[other]), population[parent])

    low, high = step.option("minRegion", -30), step.option("maxRegion", 30)
    population = step.x.new_tensor(low + (high - low) * draws.uniform(count * size)).view(count, size)
    losses = evaluated(population)
    history = [losses]
    # Lua starts from the worst member, and only a child takes its place.
    best, lowest = population[losses.argmax()].clone(), losses.max()
    for _ in range(int(budget // count) - 1):
        children = torch.stack([child_of(parent) for parent in range(count)])
        history.append(evaluated(children))
        survives = history[-1] <= losses
        population, losses = children.where(survives[:, None], population), history[-1].where(survives, losses)
        loss, index = losses.where(survives, torch.inf).min(0)
        if loss < lowest:
            best, lowest = children[index].clone(), loss
    return best, torch.cat(history)
