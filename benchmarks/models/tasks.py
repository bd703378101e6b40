"""What is timed: a forward, or a training step of forward, mean squared error, backward and SGD."""

from collections.abc import Callable
from typing import Any

import torch

from legacy_nn import nn
from legacy_nn.nn.core.activity import tensors_of

RATE = 1e-6


def torch_forward(net: torch.nn.Module, x: Any) -> Callable[[], object]:
    return torch.no_grad()(lambda: net(x))


def torch_step(net: torch.nn.Module, x: Any, target: Any) -> Callable[[], object]:
    optimiser = torch.optim.SGD(net.parameters(), RATE)

    def step() -> float:
        optimiser.zero_grad()
        loss, *more = map(torch.nn.functional.mse_loss, tensors_of(net(x)), tensors_of(target))
        loss = sum(more, loss)
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def legacy_step(model: nn.Module, x: Any, target: Any) -> Callable[[], object]:
    criterion = nn.ParallelCriterion() if isinstance(target, list) else nn.MSECriterion()
    for _ in target if isinstance(target, list) else ():
        criterion.add(nn.MSECriterion())

    def step() -> float:
        model.zeroGradParameters()
        loss = criterion.forward(model.forward(x), target)
        model.backward(x, criterion.backward(model.output, target))
        model.updateParameters(RATE)
        return loss

    return step


def require_alike(name: str, output: Any, expected: Any) -> None:
    for got, want in zip(tensors_of(output), tensors_of(expected), strict=True):
        assert (got - want).abs().max() <= 2e-2 * want.abs().max(), f"{name}: the twins differ"  # TF32 is allowed.
