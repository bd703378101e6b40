"""Steps whose size is adapted for each element."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .step import Objective, Result, Step, Table


def adam(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """Adam. Unlike in PyTorch, epsilon is added before the bias correction.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (1e-3), learningRateDecay, beta1 (0.9), beta2 (0.999), epsilon (1e-8) and weightDecay.
        state: Keeps the two moments. By default, `config` does.
    """
    step = Step(x, config, state)
    beta1, beta2 = step.option("beta1", 0.9), step.option("beta2", 0.999)
    loss, gradient = step.evaluate(feval, x)
    mean = step.buffer("m").lerp_(gradient, 1 - beta1)
    squares = step.buffer("v").mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    denominator = torch.sqrt(squares, out=step.buffer("denom")).add_(step.option("epsilon", 1e-8))
    t = step.count("t") + 1
    rate = step.annealed_rate(1e-3, t - 1) * math.sqrt(1 - beta2**t) / (1 - beta1**t)
    step.x.addcdiv_(mean, denominator, value=-rate)
    return x, [loss]


def adamax(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """Adam with the infinity norm.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (2e-3), beta1 (0.9), beta2 (0.999), epsilon (1e-38) and weightDecay.
        state: Keeps the mean and the norm. By default, `config` does.
    """
    step = Step(x, config, state)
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


def adagrad(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """AdaGrad.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (1e-3), learningRateDecay and weightDecay.
        state: Keeps the sum of squared gradients. By default, `config` does.
    """
    step = Step(x, config, state)
    loss, gradient = step.evaluate(feval, x)
    squares = step.buffer("paramVariance").addcmul_(gradient, gradient)
    deviation = torch.sqrt(squares, out=step.buffer("paramStd")).add_(1e-10)
    step.x.addcdiv_(gradient, deviation, value=-step.annealed_rate(1e-3, step.count("evalCounter")))
    return x, [loss]


def adadelta(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """AdaDelta, which has no learning rate.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: rho (0.9), eps (1e-6) and weightDecay.
        state: Keeps the mean squares of gradients and steps. By default, `config` does.
    """
    step = Step(x, config, state)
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


def rmsprop(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """RMSprop.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: learningRate (1e-2), alpha (0.99), epsilon (1e-8), initialMean (0) and weightDecay.
        state: Keeps the mean squared gradient. By default, `config` does.
    """
    step = Step(x, config, state)
    alpha = step.option("alpha", 0.99)
    loss, gradient = step.evaluate(feval, x)
    squares = step.buffer("m", step.option("initialMean", 0)).mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
    deviation = torch.sqrt(squares, out=step.buffer("tmp")).add_(step.option("epsilon", 1e-8))
    step.x.addcdiv_(gradient, deviation, value=-step.option("learningRate", 1e-2))
    return x, [loss]


def rprop(feval: Objective, x: Tensor, config: Table = None, state: Table = None) -> Result:
    """Resilient propagation, which follows only the sign of the gradient.

    Args:
        feval: Gives the loss and its gradient at a point.
        x: The point, which is changed in place.
        config: stepsize (0.1), etaplus (1.2), etaminus (0.5), stepsizemin (1e-6), stepsizemax (50), and niter (1), the
            number of steps in one call.
        state: Keeps each element's step size and last gradient. By default, `config` does.
    """
    step, losses = Step(x, config, state), []
    if step.state.get("delta") is None:
        # If the config is also the state, the sizes take the place of the option.
        step.state["stepsize"] = torch.full_like(step.x, step.option("stepsize", 0.1))
        # Torch7 needs these to resume.
        step.buffer("sign")
        for name in ("psign", "nsign", "zsign", "dminmax"):
            step.state[name] = torch.zeros_like(step.x, dtype=torch.uint8)
    sizes, previous = step.buffer("stepsize"), step.buffer("delta")
    for _ in range(int(step.option("niter", 1))):
        loss, gradient = step.evaluate_plainly(feval, x)
        agreement = gradient * previous
        factors = torch.ones_like(sizes).masked_fill_(agreement > 0, step.option("etaplus", 1.2))
        sizes.mul_(factors.masked_fill_(agreement < 0, step.option("etaminus", 0.5)))
        sizes.clamp_(max=step.option("stepsizemax", 50)).clamp_(min=step.option("stepsizemin", 1e-6))
        previous.copy_(gradient.masked_fill_(agreement < 0, 0))
        step.x.addcmul_(gradient.sign(), sizes, value=-1)
        losses.append(loss)
    return x, losses
