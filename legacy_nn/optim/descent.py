"""Gradient descent, with one rate for all elements."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .step import Objective, Result, Step, Table


def sgd(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """Stochastic gradient descent. Unlike in PyTorch, dampening defaults to the momentum.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (1e-3), learningRateDecay, learningRates, weightDecay, weightDecays, momentum, dampening
            and nesterov.
        state: Keeps the velocity and the count of steps. By default, `config` does.
    """
    step = Step(x, config, state)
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


def nag(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """Nesterov's accelerated gradient, which moves `x` by the momentum before it calls `feval`.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (1e-3), learningRateDecay, learningRates, weightDecay and momentum (0.9).
        state: Keeps the velocity and the count of steps. By default, `config` does.
    """
    step = Step(x, config, state)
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


def asgd(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> tuple[Tensor, list[Any], Tensor]:
    """Averaged stochastic gradient descent.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: eta0 (1e-4), the first rate; lambda (1e-4), the decay; alpha (0.75), the power of annealing; and t0
            (1e6).
        state: Keeps the rate and the mean. By default, `config` does.

    Returns:
        `x`, the loss in a list, and the mean of `x` since step t0.
    """
    step = Step(x, config, state)
    first_rate, decay = step.option("eta0", 1e-4), step.option("lambda", 1e-4)
    rate, share = step.state.get("eta_t", first_rate), step.state.get("mu_t", 1)
    loss, gradient = step.evaluate_plainly(feval, x)
    step.x.mul_(1 - decay * rate).sub_(gradient, alpha=rate)
    average = step.buffer("ax").lerp_(step.x, share)
    t = step.count("t") + 1
    step.state["eta_t"] = first_rate / (1 + decay * first_rate * t) ** step.option("alpha", 0.75)
    step.state["mu_t"] = 1 / max(1, t - step.option("t0", 1e6))
    return x, [loss], average
