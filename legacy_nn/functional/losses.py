"""Losses that pair each element of the input with one of the target."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Torch7 adds this inside the logarithms of the cross entropy, where PyTorch clamps them.
BCE_EPSILON = 1e-12


def widened(x: Tensor) -> Tensor:
    """`x` in float32 or better, since a sum of losses overflows half precision."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def matched(x: Tensor, target: Tensor | float) -> tuple[Tensor, Tensor]:
    """`x` and `target` in one shape and type. Elements pair up in order, and never broadcast."""
    x = widened(x)
    if not x.is_floating_point():
        raise ValueError("the input must be a floating-point tensor")
    target = torch.as_tensor(target, dtype=x.dtype, device=x.device)
    if target.shape == x.shape:
        return x, target
    if target.numel() != x.numel():
        raise ValueError(f"expected {x.numel()} values to pair with the input's, not {target.numel()}")
    return x, target.reshape(x.shape)


def reduced(losses: Tensor, average: bool) -> Tensor:
    return losses.mean() if average else losses.sum()


def squared_error(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`(x - target)^2`."""
    return F.mse_loss(*matched(x, target), reduction="mean" if average else "sum")


def weighted_squared_error(x: Tensor, target: Tensor, weight: Tensor, average: bool) -> Tensor:
    """`(x - weight * target)^2`. `weight` covers all of `x`, or one sample of a batch."""
    x, target = matched(x, target)
    sample = x[0] if x.dim() == weight.dim() + 1 else x
    return squared_error(x, target * matched(sample, weight)[1], average)


def cropped_squared_error(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """Squared error of the image `x` against the centre of a `target` that may be larger."""
    if x.dim() not in (3, 4) or target.dim() != x.dim():
        raise ValueError("the input and the target must both have 3 dimensions, or both 4")
    for dim in (-2, -1):
        excess = target.shape[dim] - x.shape[dim]
        if excess < 0:
            raise ValueError("the target must be at least as high and as wide as the input")
        target = target.narrow(dim, excess // 2, x.shape[dim])
    return squared_error(x, target, average)


def absolute_error(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`|x - target|`, with slope +1 at 0."""
    error = torch.sub(*matched(x, target))
    return reduced(torch.where(error >= 0, error, -error), average)


def smooth_absolute_error(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """Half the squared error below 1, and the absolute error less 1/2 above."""
    return F.smooth_l1_loss(*matched(x, target), reduction="mean" if average else "sum")


def absolute_sum(x: Tensor, target: None = None) -> Tensor:
    return widened(x).abs().sum()


def column_weighted(values: Tensor, weights: Tensor | None, target: Tensor | float) -> Tensor:
    """`values` times one weight for each column of `target`, which is a vector or a matrix."""
    if weights is None:
        return values
    shape = torch.as_tensor(target).shape
    if len(shape) > 2 or weights.shape != shape[-1:]:
        raise ValueError(f"with {weights.numel()} weights, the target must be a vector or a matrix of that width")
    return (values.reshape(shape) * weights).reshape(values.shape)


def binary_cross_entropy(x: Tensor, target: Tensor, weights: Tensor | None, average: bool) -> Tensor:
    """`-target * log(x) - (1 - target) * log(1 - x)`, for probabilities `x`."""
    x, y = matched(x, target)
    if not torch.compiler.is_compiling() and not ((x >= 0) & (x <= 1)).all():
        raise ValueError("the input must hold probabilities, between 0 and 1")
    losses = -y * torch.log(x + BCE_EPSILON) - (1 - y) * torch.log(1 - x + BCE_EPSILON)
    return reduced(column_weighted(losses, weights, target), average)


def sigmoid_cross_entropy(x: Tensor, target: Tensor, weights: Tensor | None, average: bool) -> Tensor:
    """The binary cross entropy of `sigmoid(x)`."""
    losses = F.binary_cross_entropy_with_logits(*matched(x, target), reduction="none")
    return reduced(column_weighted(losses, weights, target), average)


def kl_divergence(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`target * (log(target) - x)`. Targets at or below 0 add nothing."""
    if x.shape != target.shape:
        raise ValueError("the input and the target must have the same shape")
    x, target = matched(x, target)
    return reduced(torch.where(target > 0, target * (target.log() - x), 0), average)


def hinge(x: Tensor, target: Tensor, margin: float, average: bool) -> Tensor:
    """`max(0, margin - x * target)`, for targets of 1 and -1."""
    return reduced(F.relu(margin - torch.mul(*matched(x, target))), average)


def logistic_loss(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`log(1 + exp(-x * target))`, for targets of 1 and -1."""
    return reduced(-F.logsigmoid(torch.mul(*matched(x, target))), average)


def hinge_embedding(x: Tensor, target: Tensor | float, margin: float, average: bool) -> Tensor:
    """The distance `x` where the target is 1, and `max(0, margin - x)` where it is -1."""
    x, target = matched(x, target)
    near = torch.where(target == -1, 0, x)
    far = torch.where((target == 1) | (x > margin), 0, margin - x)
    return reduced(near + far, average)
