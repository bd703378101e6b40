"""cuMat's element-wise formulas: matrices first, then scalars. csrc/elementwise.cu has a kernel for each name."""

import torch
from torch import Tensor


def identity(a: Tensor) -> Tensor:
    return a


def product(a: Tensor, b: Tensor) -> Tensor:
    return a * b


def weighted_sum(a: Tensor, b: Tensor, alpha: float, beta: float) -> Tensor:
    return alpha * a + beta * b


def exp(a: Tensor, shift: float) -> Tensor:
    return (a + shift).exp()


def log(a: Tensor, shift: float) -> Tensor:
    return (a + shift).log()


def sqrt(a: Tensor, shift: float) -> Tensor:
    return (a + shift).sqrt()


def sqrt_d(a: Tensor, shift: float) -> Tensor:
    return 0.5 * (a + shift).rsqrt()


def inverse(a: Tensor, shift: float, numerator: float) -> Tensor:
    return numerator / (a + shift)


def inverse_d(a: Tensor, shift: float) -> Tensor:
    return -1 / (a + shift).square()


def relu(a: Tensor) -> Tensor:
    """Unlike torch.relu, NaN gives 0."""
    return torch.where(a > 0, a, 0)


def relu_d(a: Tensor) -> Tensor:
    return (a > 0).to(a.dtype)


def prelu(a: Tensor, slope: Tensor) -> Tensor:
    return torch.where(a > 0, a, slope * a)


def prelu_d(a: Tensor, slope: Tensor) -> tuple[Tensor, Tensor]:
    """The derivatives for `a` and for `slope`."""
    return torch.where(a > 0, 1, slope), torch.where(a > 0, 0, a)


def sigmoid_d(a: Tensor) -> Tensor:
    # 1 - sigmoid(a) would cancel.
    return a.sigmoid() * (-a).sigmoid()


def tanh_d(a: Tensor) -> Tensor:
    return 4 * sigmoid_d(2 * a)


def cross_entropy(a: Tensor, target: Tensor, shift: float) -> Tensor:
    return -log(a, shift) * target


def dropout(a: Tensor, p: float, scale: float) -> tuple[Tensor, Tensor]:
    """`a` times a mask that is 0 with probability `p` and otherwise `scale`, and that mask."""
    mask = torch.rand_like(a).ge_(p).mul_(scale)
    return a * mask, mask


def adam_step(mean: Tensor, square: Tensor, lr: float, e: float) -> Tensor:
    return lr * mean / (square.sqrt() + e)


def adam_update(
    mean: Tensor, square: Tensor, gradient: Tensor, mean_rate: float, square_rate: float, lr: float, e: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The two moving averages after `gradient`, and the step, without bias correction."""
    mean, square = mean.lerp(gradient, mean_rate), square.lerp(gradient.square(), square_rate)
    return mean, square, adam_step(mean, square, lr, e)
