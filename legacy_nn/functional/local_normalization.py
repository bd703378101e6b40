"""Normalisation by the neighbouring values of an image."""

import torch.nn.functional as F
from torch import Tensor

from .activation import square_root


def cross_map_lrn(x: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    """`x / (k + alpha * mean(x^2))^beta`, with the mean over `size` neighbouring planes of (batch, planes, h, w)."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    # An even window reaches further ahead than behind, where F.local_response_norm does the opposite.
    terms = F.pad(x * (alpha / size) * x, (0, 0, 0, 0, (size - 1) // 2, size // 2))
    scale = terms.narrow(-3, 0, x.shape[-3]) + k
    for offset in range(1, size):
        scale = scale + terms.narrow(-3, offset, x.shape[-3])
    return x * scale.pow(-beta)


def local_sum(x: Tensor, filters: tuple[Tensor, ...]) -> Tensor:
    """One plane: the weighted sum around each pixel, over all planes. `filters` (planes, h, w) apply in turn."""
    for kernel in filters[:-1]:
        x = F.conv2d(x, kernel[:, None], None, 1, (kernel.shape[1] // 2, kernel.shape[2] // 2), 1, kernel.shape[0])
    kernel = filters[-1]
    return F.conv2d(x, kernel[None], None, 1, (kernel.shape[1] // 2, kernel.shape[2] // 2))


def subtractive_normalization(x: Tensor, filters: tuple[Tensor, ...]) -> Tensor:
    """`x` (batch, planes, h, w) minus the weighted mean of the part of each neighbourhood that is inside the image."""
    return x - local_sum(x, filters) / local_sum(x.new_ones(x.shape[-3:]), filters)


def divisive_normalization(x: Tensor, filters: tuple[Tensor, ...], threshold: float, value: float) -> Tensor:
    """`x` (batch, planes, h, w) over the deviation of each neighbourhood, or over `value` up to `threshold`."""
    deviation = square_root(local_sum(x * x, filters)) / local_sum(x.new_ones(x.shape[-3:]), filters)
    return x / deviation.masked_fill(deviation <= threshold, value)


def contrastive_normalization(
    x: Tensor, mean_filters: tuple[Tensor, ...], filters: tuple[Tensor, ...], threshold: float, value: float
) -> Tensor:
    """Subtractive and then divisive normalisation."""
    return divisive_normalization(subtractive_normalization(x, mean_filters), filters, threshold, value)
