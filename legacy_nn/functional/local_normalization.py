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


def local_sum(x: Tensor, kernel: Tensor, first_pass: Tensor | None) -> Tensor:
    """One plane: the sum around each pixel, over all planes, weighted by `kernel` (planes, h, w).

    A separable kernel has its other half in `first_pass`, which filters each plane by itself.
    """
    if first_pass is not None:
        planes, height, width = first_pass.shape
        x = F.conv2d(x, first_pass[:, None], padding=(height // 2, width // 2), groups=planes)
    return F.conv2d(x, kernel[None], padding=(kernel.shape[1] // 2, kernel.shape[2] // 2))


def subtractive_normalization(x: Tensor, kernel: Tensor, first_pass: Tensor | None) -> Tensor:
    """`x` (batch, planes, h, w) minus the weighted mean of the part of each neighbourhood that is inside the image."""
    return x - local_sum(x, kernel, first_pass) / local_sum(x.new_ones(x.shape[-3:]), kernel, first_pass)


def divisive_normalization(
    x: Tensor, kernel: Tensor, first_pass: Tensor | None, threshold: float, value: float
) -> Tensor:
    """`x` (batch, planes, h, w) over the deviation of each neighbourhood, or over `value` up to `threshold`."""
    inside = local_sum(x.new_ones(x.shape[-3:]), kernel, first_pass)
    deviation = square_root(local_sum(x * x, kernel, first_pass)) / inside
    return x / deviation.masked_fill(deviation <= threshold, value)


def contrastive_normalization(
    x: Tensor,
    mean_kernel: Tensor,
    mean_first_pass: Tensor | None,
    kernel: Tensor,
    first_pass: Tensor | None,
    threshold: float,
    value: float,
) -> Tensor:
    """Subtractive and then divisive normalisation."""
    centred = subtractive_normalization(x, mean_kernel, mean_first_pass)
    return divisive_normalization(centred, kernel, first_pass, threshold, value)
