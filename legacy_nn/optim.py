"""Lua's `optim`: each function takes one step, as `f(feval, x, config, state)`.

`feval(x)` gives the loss and its gradient. The step changes `x` in place and returns `x, [loss]`.
`config` and `state` are dicts with Lua's keys, and `state` is `config` if it is left out. So the table in a
checkpoint resumes here, and resumes in Torch7 after it is saved again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, MutableMapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

__all__ = ["adadelta", "adagrad", "adam", "adamax", "nag", "rmsprop", "sgd"]

_Objective: TypeAlias = Callable[[Tensor], tuple[Any, Tensor]]
_Table: TypeAlias = MutableMapping[str, Any] | None
_Result: TypeAlias = tuple[Tensor, list[Any]]


class _Step:
    """One call's options and state."""

    def __init__(self, x: Tensor, config: _Table, state: _Table) -> None:
        self.x = x.detach()
        self.config: Any = config or {}
        self.state: Any = state if state is not None else config if config is not None else {}
        if not isinstance(self.state, MutableMapping):
            hint = ": an empty Lua table loads as [], so put {} in its place" if self.state == [] else ""
            raise TypeError(f"the optimiser keeps its state in a dict, not in a {type(self.state).__name__}{hint}")

    def option(self, name: str, default: Any) -> Any:
        value = self.config.get(name)
        return default if value is None or value is False else value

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

    def evaluate(self, feval: _Objective, x: Tensor) -> tuple[Any, Tensor]:
        """The loss, and the gradient with weight decay added in place."""
        loss, gradient, *_ = feval(x)
        gradient = self.shaped("the gradient", gradient.detach())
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


def sgd(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """Stochastic gradient descent.

    Options: learningRate (1e-3), learningRateDecay, learningRates, weightDecay, weightDecays, momentum,
    dampening and nesterov. Unlike in PyTorch, dampening defaults to the momentum.
    """
    step = _Step(x, config, state)
    momentum = step.option("momentum", 0)
    dampening = step.option("dampening", momentum)
    nesterov = step.option("nesterov", False)
    if nesterov and (momentum <= 0 or dampening != 0):
        raise ValueError("Nesterov momentum requires a momentum and zero dampening")
    loss, gradient = step.evaluate(feval, x)
    if step.option("weightDecay", 0) == 0 and step.option("weightDecays", None) is not None:
        gradient.add_(step.scaled(step.x, "weightDecays", "decayParameters"))
    if momentum != 0:
        if step.state.get("dfdx") is None:
            velocity = step.buffer("dfdx").copy_(gradient)
        else:
            velocity = step.buffer("dfdx").mul_(momentum).add_(gradient, alpha=1 - dampening)
        gradient = gradient.add_(velocity, alpha=momentum) if nesterov else velocity
    direction = step.scaled(gradient, "learningRates", "deltaParameters")
    step.x.sub_(direction, alpha=step.annealed_rate(1e-3, step.count("evalCounter")))
    return x, [loss]


def nag(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """Nesterov's accelerated gradient, which moves `x` by the momentum before it calls `feval`.

    Options: learningRate (1e-3), learningRateDecay, learningRates, weightDecay and momentum (0.9).
    """
    step = _Step(x, config, state)
    momentum = step.option("momentum", 0.9)
    if momentum <= 0:
        raise ValueError("the momentum must be positive for Nesterov's accelerated gradient")
    velocity = step.buffer("dfdx")
    step.x.add_(velocity, alpha=momentum)
    loss, gradient = step.evaluate(feval, x)
    direction = step.scaled(gradient, "learningRates", "deltaParameters")
    rate = step.annealed_rate(1e-3, step.count("evalCounter"))
    step.x.sub_(direction, alpha=rate)
    velocity.mul_(momentum).sub_(direction, alpha=rate)
    return x, [loss]


def adam(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """Adam. Unlike in PyTorch, epsilon is added before the bias correction.

    Options: learningRate (1e-3), learningRateDecay, beta1 (0.9), beta2 (0.999), epsilon (1e-8) and weightDecay.
    """
    step = _Step(x, config, state)
    beta1, beta2 = step.option("beta1", 0.9), step.option("beta2", 0.999)
    loss, gradient = step.evaluate(feval, x)
    mean = step.buffer("m").lerp_(gradient, 1 - beta1)
    squares = step.buffer("v").mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    denominator = torch.sqrt(squares, out=step.buffer("denom")).add_(step.option("epsilon", 1e-8))
    t = step.count("t") + 1
    rate = step.annealed_rate(1e-3, t - 1) * math.sqrt(1 - beta2**t) / (1 - beta1**t)
    step.x.addcdiv_(mean, denominator, value=-rate)
    return x, [loss]


def adamax(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """Adam with the infinity norm.

    Options: learningRate (2e-3), beta1 (0.9), beta2 (0.999), epsilon (1e-38) and weightDecay.
    """
    step = _Step(x, config, state)
    beta1 = step.option("beta1", 0.9)
    loss, gradient = step.evaluate(feval, x)
    mean = step.buffer("m").lerp_(gradient, 1 - beta1)
    norm, (decayed, newest) = step.buffer("u"), step.buffer("max", shape=(2, *x.shape))
    torch.mul(norm, step.option("beta2", 0.999), out=decayed)
    torch.abs(gradient, out=newest).add_(step.option("epsilon", 1e-38))
    torch.maximum(decayed, newest, out=norm)
    t = step.count("t") + 1
    step.x.addcdiv_(mean, norm, value=-step.option("learningRate", 2e-3) / (1 - beta1**t))
    return x, [loss]


def adagrad(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """AdaGrad. Options: learningRate (1e-3), learningRateDecay and weightDecay."""
    step = _Step(x, config, state)
    loss, gradient = step.evaluate(feval, x)
    squares = step.buffer("paramVariance").addcmul_(gradient, gradient)
    deviation = torch.sqrt(squares, out=step.buffer("paramStd")).add_(1e-10)
    step.x.addcdiv_(gradient, deviation, value=-step.annealed_rate(1e-3, step.count("evalCounter")))
    return x, [loss]


def adadelta(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """AdaDelta, which has no learning rate. Options: rho (0.9), eps (1e-6) and weightDecay."""
    step = _Step(x, config, state)
    rho, eps = step.option("rho", 0.9), step.option("eps", 1e-6)
    loss, gradient = step.evaluate(feval, x)
    squares = step.buffer("paramVariance").mul_(rho).addcmul_(gradient, gradient, value=1 - rho)
    deviation = torch.add(squares, eps, out=step.buffer("paramStd")).sqrt_()
    squared_deltas = step.buffer("accDelta")
    delta = torch.add(squared_deltas, eps, out=step.buffer("delta")).sqrt_().div_(deviation).mul_(gradient)
    step.x.sub_(delta)
    squared_deltas.mul_(rho).addcmul_(delta, delta, value=1 - rho)
    step.count("evalCounter")
    return x, [loss]


def rmsprop(feval: _Objective, x: Tensor, config: _Table = None, state: _Table = None) -> _Result:
    """RMSprop. Options: learningRate (1e-2), alpha (0.99), epsilon (1e-8), initialMean (0) and weightDecay."""
    step = _Step(x, config, state)
    alpha = step.option("alpha", 0.99)
    loss, gradient = step.evaluate(feval, x)
    squares = step.buffer("m", step.option("initialMean", 0)).mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
    deviation = torch.sqrt(squares, out=step.buffer("tmp")).add_(step.option("epsilon", 1e-8))
    step.x.addcdiv_(gradient, deviation, value=-step.option("learningRate", 1e-2))
    return x, [loss]
