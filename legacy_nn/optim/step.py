"""What the optimisers share: options, state and evaluations."""

from __future__ import annotations

import math
from collections.abc import Callable, MutableMapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

Objective: TypeAlias = Callable[[Tensor], tuple[Any, Tensor]]
Table: TypeAlias = MutableMapping[str, Any] | None
Result: TypeAlias = tuple[Tensor, list[Any]]


class Step:
    """One call's options and state."""

    def __init__(self, x: Tensor, config: Table, state: Table) -> None:
        self.x = x.detach()
        self.config: Any = config or {}
        self.state: Any = state if state is not None else config if config is not None else {}
        if not isinstance(self.state, MutableMapping):
            hint = ": an empty Lua table loads as [], so put {} in its place" if self.state == [] else ""
            raise TypeError(f"the optimiser keeps its state in a dict, not in a {type(self.state).__name__}{hint}")

    def option(self, name: str, default: Any) -> Any:
        value = self.config.get(name)
        return default if value is None or value is False else value

    def required(self, name: str) -> Any:
        if (value := self.option(name, None)) is None:
            raise ValueError(f"the config needs {name}, which has no default")
        return value

    def shaped(self, name: str, tensor: Tensor, shape: tuple[int, ...] | None = None) -> Tensor:
        """`tensor` in the shape and type of `x`, and on its device."""
        shape = self.x.shape if shape is None else shape
        if tensor.numel() != math.prod(shape):
            raise ValueError(f"{name} has {tensor.numel()} elements, but x needs {math.prod(shape)}")
        return (tensor if tensor.shape == shape else tensor.reshape(shape)).to(self.x)

    def buffer(self, name: str, fill: float = 0, shape: tuple[int, ...] | None = None) -> Tensor:
        """The state's tensor `name`, which starts as `fill` and follows `x` to another device or type."""
        saved = self.state.get(name)
        if saved is None:
            saved = self.x.new_full(self.x.shape if shape is None else shape, fill)
        self.state[name] = tensor = self.shaped(f"the state's {name}", saved, shape)
        return tensor

    def evaluate_plainly(self, feval: Objective, x: Tensor) -> tuple[Any, Tensor]:
        """The loss, and the gradient in the shape of `x`. It may be a buffer that the next evaluation overwrites."""
        loss, gradient, *_ = feval(x)
        return loss, self.shaped("the gradient", gradient.detach())

    def evaluate(self, feval: Objective, x: Tensor) -> tuple[Any, Tensor]:
        """The loss, and the gradient with weight decay added in place."""
        loss, gradient = self.evaluate_plainly(feval, x)
        if decay := self.option("weightDecay", 0):
            gradient.add_(self.x, alpha=decay)
        return loss, gradient

    def count(self, name: str) -> int:
        """Count this step in the state's `name`, and give the number of steps before it."""
        before: int = self.state.get(name) or 0
        self.state[name] = before + 1
        return before

    def annealed_rate(self, default: float, steps_before: int) -> float:
        return float(self.option("learningRate", default) / (1 + steps_before * self.option("learningRateDecay", 0)))

    def scaled(self, values: Tensor, option: str, buffer: str) -> Tensor:
        """`values` times the factor for each element that `option` may give."""
        factors = self.option(option, None)
        return values if factors is None else torch.mul(values, self.shaped(option, factors), out=self.buffer(buffer))


def number(result: Any) -> float:
    """The loss in what an objective gave, which may be followed by a gradient."""
    loss = result[0] if isinstance(result, tuple | list) else result
    return float(loss.detach() if isinstance(loss, Tensor) else loss)


def dot(a: Tensor, b: Tensor) -> float:
    return float(a.flatten() @ b.flatten())
