"""Networks whose weights and activations are signs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .addons import binarize


def sign_activation(x: Tensor, inplace: bool, training: bool) -> Tensor:
    """`binarize`, which outside training may overwrite its input."""
    return x.sign_() if inplace and not training else binarize(x)


def pack_signs(weight: Tensor) -> Tensor:
    """Each row of `weight` as int32 words, in which bit `k % 32` of word `k // 32` says that entry `k` is positive."""
    bits = (weight.reshape(weight.shape[0], -1, 32) > 0).long()
    return (bits << torch.arange(32, device=weight.device)).sum(2).int()


def binary_convolution(
    x: Tensor,
    words: Tensor,
    alphas: Tensor,
    kernel_size: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
) -> Tensor:
    """The signs of `x` correlated with those in `words`, times a factor for each plane. 0 and the padding are -1."""
    bits = (words[..., None] >> torch.arange(32, device=words.device)) & 1
    filters = (2 * bits - 1).to(x.dtype).reshape(words.shape[0], -1, *kernel_size)
    positive = F.pad((x > 0).to(x.dtype), (padding[1], padding[1], padding[0], padding[0]))
    return F.conv2d(2 * positive - 1, filters, None, stride) * alphas.reshape(-1, 1, 1)
