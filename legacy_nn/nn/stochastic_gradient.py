"""Lua's nn.StochasticGradient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..t7.values import LuaObject
from .core.criterion import Criterion
from .core.module import Module
from .core.registry import register


@register("nn.StochasticGradient")
class StochasticGradient(LuaObject):
    """Trains `module` on one example at a time. Its options are attributes, to be set before `train`."""

    learningRate: float = 0.01
    learningRateDecay: float = 0
    # The number of passes over the data. With 0, training goes on until a hook raises.
    maxIteration: int = 25
    shuffleIndices: bool = True
    verbose: bool = True
    # Called as hookExample(trainer, example) and hookIteration(trainer, iteration, error).
    hookExample: Callable[..., Any] | None = None
    hookIteration: Callable[..., Any] | None = None

    def __init__(self, module: Module, criterion: Criterion) -> None:
        self.module = module
        self.criterion = criterion

    def train(self, dataset: Any) -> None:
        """`dataset` holds `(input, target)` pairs: a list, a PyTorch dataset, or a Lua table with keys from 1."""
        is_table = isinstance(dataset, Mapping)
        keys = sorted(key for key in dataset if isinstance(key, int)) if is_table else list(range(len(dataset)))
        if not keys:
            raise ValueError("the dataset has no examples")
        if self.shuffleIndices:
            # As in Lua, one order serves every pass.
            keys = [keys[position] for position in torch.randperm(len(keys)).tolist()]

        self._report("StochasticGradient: training")
        rate = self.learningRate
        for iteration in itertools.count(1):
            error = sum(self._learn(dataset[key], rate) for key in keys) / len(keys)
            if self.hookIteration is not None:
                self.hookIteration(self, iteration, error)
            self._report(f"current error = {error:.14g}")
            if 0 < self.maxIteration <= iteration:
                break
            rate = self.learningRate / (1 + (iteration + 1) * self.learningRateDecay)
        self._report("StochasticGradient: you have reached the maximum number of iterations")
        self._report(f"training error = {error:.14g}")

    def _learn(self, example: Any, rate: float) -> float:
        input, target = example[0], example[1]
        output = self.module.forward(input)
        loss = self.criterion.forward(output, target)
        self.module.backwardUpdate(input, self.criterion.backward(output, target), rate)
        if self.hookExample is not None:
            self.hookExample(self, example)
        return loss

    def _report(self, message: str) -> None:
        if self.verbose:
            print(f"# {message}")
