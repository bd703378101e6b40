"""Softmax and cross-entropy as cudnn defines them."""

from torch import Tensor

from .activation import class_dim
from .class_losses import spatial_class_nll


def sample_softmax(x: Tensor, log: bool) -> Tensor:
    """Softmax, or its logarithm, over all the values of each sample of (C), (N, C), (C, H, W) or (N, C, H, W)."""
    values = x.flatten(class_dim(x))
    return (values.log_softmax(-1) if log else values.softmax(-1)).view_as(x)


def volume_softmax(x: Tensor, log: bool) -> Tensor:
    """Softmax, or its logarithm, over the C of (C, T, H, W) or (N, C, T, H, W)."""
    if x.dim() not in (4, 5):
        raise ValueError("the input must have 4 or 5 dimensions")
    return x.log_softmax(-4) if log else x.softmax(-4)


def spatial_cross_entropy(x: Tensor, labels: Tensor, weights: Tensor | None, average: bool) -> Tensor:
    """`-log(softmax(x)[label])` at each pixel of (batch, classes, height, width)."""
    return spatial_class_nll(x.log_softmax(1), labels, weights, average)


def volumetric_cross_entropy(x: Tensor, labels: Tensor, weights: Tensor | None, average: bool) -> Tensor:
    """`-log(softmax(x)[label])` at each voxel of (batch, classes, time, height, width)."""
    if x.dim() != 5 or labels.shape != x[:, 0].shape:
        raise ValueError("the input must have 5 dimensions, and the target all of those but the second")
    return spatial_cross_entropy(x.flatten(2, 3), labels.flatten(1, 2), weights, average)
