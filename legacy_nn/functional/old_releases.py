"""What older releases of nn computed, where that differs from the last."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .activation import prelu, square_root
from .class_losses import labelled_rows, multi_label_margin, multi_margin, picked_sum, squeezed_log_softmax
from .distance import cosine_of_pair, dot_product, pairwise_distance
from .indexing import lookup
from .losses import kl_divergence, matched
from .pair_losses import cosine_embedding
from .scaling import scale, shift
from .shape import view
from .upsampling import upsample_image


def in_size(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """`x` as `size`, if it has that many elements. A batch, which those releases refused, stays as it is."""
    return x.reshape(size) if size == (-1,) or x.numel() == math.prod(size) else x


def scale_in_size(x: Tensor, weight: Tensor, size: tuple[int, ...]) -> Tensor:
    return scale(in_size(x, size), weight)


def shift_in_size(x: Tensor, bias: Tensor, size: tuple[int, ...]) -> Tensor:
    return shift(in_size(x, size), bias)


def is_batch_of_one(x: Tensor, size: Sequence[int]) -> bool:
    return x.dim() > 1 and x.shape[0] == 1 and x.numel() == math.prod(size)


def view_keeping_batch(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """`view`, except that a batch of one stays a batch."""
    return x.reshape(1, *size) if is_batch_of_one(x, size) else view(x, size)


def reshape_dropping_batch(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """`x` as `size` if it has that many elements, and otherwise as (batch, *size)."""
    return x.contiguous().view(size if x.numel() == math.prod(size) else (x.shape[0], *size))


def shifted_root(x: Tensor, eps: float) -> Tensor:
    return square_root(x + eps)


def clamp_inclusive(x: Tensor, low: float, high: float) -> Tensor:
    """`F.hardtanh`, with slope 1 on the bounds."""
    return x.clamp(low, high)


def prelu_of_images(x: Tensor, weight: Tensor) -> Tensor:
    """`prelu`, with a 3D input read as one image (planes, height, width)."""
    return prelu(x[None], weight)[0] if x.dim() == 3 else prelu(x, weight)


def fits_only_as_image(x: Tensor, planes: int) -> bool:
    return x.dim() == 3 and x.shape[0] == planes != x.shape[1]


def prelu_by_fit(x: Tensor, weight: Tensor) -> Tensor:
    """`prelu`, with a 3D input read as one image if only its first size is the number of planes."""
    return prelu_of_images(x, weight) if fits_only_as_image(x, weight.shape[0]) else prelu(x, weight)


def upsample_between_pixels(x: Tensor, scale_factor: int) -> Tensor:
    """Bilinear interpolation that puts `scale_factor - 1` new pixels between each two neighbours."""
    size = ((x.shape[-2] - 1) * scale_factor + 1, (x.shape[-1] - 1) * scale_factor + 1)
    return upsample_image(x, None, size, "linear")


def lookup_tensors(indices: Tensor, weight: Tensor) -> Tensor:
    """`lookup` in a table whose entries have several dimensions."""
    return lookup(indices, weight.flatten(1)).unflatten(-1, weight.shape[1:])


def as_vectors(pair: Sequence[Tensor]) -> list[Tensor]:
    return [pair[0].flatten(), pair[1].flatten()]


def whole_dot_product(pair: Sequence[Tensor]) -> Tensor:
    return dot_product(as_vectors(pair))


def whole_cosine(pair: Sequence[Tensor]) -> Tensor:
    return cosine_of_pair(as_vectors(pair))


def whole_distance(pair: Sequence[Tensor], p: float) -> Tensor:
    return pairwise_distance(as_vectors(pair), p)


def whole_cosine_embedding(pair: Sequence[Tensor], target: Tensor | float, margin: float) -> Tensor:
    """`cosine_embedding` of all elements as one vector. A tensor of targets, which came later, is for rows."""
    return cosine_embedding(pair if isinstance(target, Tensor) else as_vectors(pair), target, margin, average=False)


def ranking_losses(pair: Sequence[Tensor], target: Tensor | float, margin: float) -> Tensor:
    """`max(0, margin - target * (first - second))` for each element."""
    shortfall = margin - target * torch.sub(*matched(pair[0], pair[1]))
    return torch.where(shortfall < 0, 0, shortfall)


def summed_ranking_losses(pair: Sequence[Tensor], target: Tensor | float, margin: float) -> Tensor:
    return ranking_losses(pair, matched(pair[0], target)[1] if isinstance(target, Tensor) else target, margin).sum()


def nll_per_sample(x: Tensor, labels: Tensor | int, weights: Tensor | None, average: bool, ignore: int) -> Tensor:
    """`-weights[label] * x[label]`. The mean is over the samples, whatever they weigh."""
    rows, indices = labelled_rows(x, labels, weights, ignore)
    return picked_sum(rows, indices, weights, ignore)[0] / (len(rows) if average else 1)


def cross_entropy_per_sample(
    x: Tensor, labels: Tensor | int, weights: Tensor | None, average: bool, ignore: int
) -> Tensor:
    return nll_per_sample(squeezed_log_softmax(x), torch.as_tensor(labels).squeeze(), weights, average, ignore)


def summed_multi_margin(
    x: Tensor, labels: Tensor | int, p: int, weights: Tensor | None, margin: float, average: bool
) -> Tensor:
    """`multi_margin` summed over the batch. Only with `average` is it divided by the class count."""
    return multi_margin(x, labels, p, weights, margin, average=False) * (1 if average else x.shape[-1])


def summed_multi_label_margin(x: Tensor, labels: Tensor, average: bool) -> Tensor:
    return multi_label_margin(x, labels, average=False) * (1 if average else x.shape[-1])


def kl_divergence_per_sample(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`kl_divergence`, with the mean over the rows of a matrix."""
    return kl_divergence(x, target, average=False) / (len(x) if average and x.dim() > 1 else 1)


def log_likelihood(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """`target * log(x) + (1 - target) * log(1 - x)`, with the mean over the target's first dimension."""
    x, y = matched(x, target)
    return (y * x.log() + (1 - y) * (1 - x).log()).sum() / (len(target) if average else 1)


def batch_norm_of_batch(x: Tensor, eps: float, training: bool) -> Tensor:
    """Batch normalisation by a layer that has neither weights nor statistics yet."""
    if not training:
        raise ValueError("this batch normalisation has no statistics: train it on a batch before converting it")
    return torch.batch_norm(x, None, None, None, None, True, 0.0, eps, True)
