"""Normalisation by the neighbouring values of an image."""

import torch.nn.functional as F
from torch import Tensor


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
