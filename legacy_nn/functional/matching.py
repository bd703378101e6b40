"""Distances between the pixels of images, for stereo, optical flow and segmentation."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .losses import widened

# What nnx gives for a displacement that leaves the image.
OUTSIDE = 1e30


def require_images(*images: Tensor) -> None:
    if any(image.dim() != 3 or image.shape[0] != images[0].shape[0] for image in images):
        raise ValueError("expected images of planes x height x width, with equal numbers of planes")


def window_distances(pair: Sequence[Tensor], height: int, width: int) -> Tensor:
    """The squared distance from each pixel of one image to the other's window that starts there: (H, W, *window)."""
    first, second = pair
    require_images(first, second)
    rows, columns = first.shape[1] + height - 1, first.shape[2] + width - 1
    if second.shape[1] < rows or second.shape[2] < columns:
        raise ValueError(f"the second image must be at least {rows}x{columns}")
    windows = second[:, :rows, :columns].unfold(1, height, 1).unfold(2, width, 1)
    return (first[..., None, None] - windows).square().sum(0)


def centred_distances(pair: Sequence[Tensor], height: int, width: int) -> Tensor:
    """`window_distances` for images of one size, with each window around its pixel."""
    first, second = pair
    margins = ((width - 1) // 2, width // 2, (height - 1) // 2, height // 2)
    second = second[..., : first.shape[-2], : first.shape[-1]]
    inside = F.pad(torch.ones_like(second[0]), margins).unfold(0, height, 1).unfold(1, width, 1)
    return window_distances([first, F.pad(second, margins)], height, width).masked_fill(inside == 0, OUTSIDE)


def column_distances(pair: Sequence[Tensor], height: int) -> Tensor:
    """`window_distances` straight down: (H, W, height)."""
    return window_distances(pair, height, 1).squeeze(3)


def dissimilarity(a: Tensor, b: Tensor, cosine: bool, normalize: bool) -> Tensor:
    if not cosine:
        return torch.linalg.vector_norm(a - b, dim=0) / (a.shape[0] ** 0.5 if normalize else 1)
    a, b = a + 1e-12, b + 1e-12
    product = (a * b).sum(0)
    if not normalize:
        return a.shape[0] - product
    return 1 - product / (torch.linalg.vector_norm(a, dim=0) * torch.linalg.vector_norm(b, dim=0))


def edge_weights(x: Tensor, cosine: bool, normalize: bool) -> Tensor:
    """How unlike each pixel is its right and its lower neighbour, as two planes. It is 0 where there is none."""
    require_images(x)
    across = dissimilarity(x[:, :, :-1], x[:, :, 1:], cosine, normalize)
    down = dissimilarity(x[:, :-1], x[:, 1:], cosine, normalize)
    return torch.stack([F.pad(across, (0, 1)), F.pad(down, (0, 0, 0, 1))])


def require_pairs(x: Tensor) -> None:
    if x.dim() != 4 or x.shape[0] % 2:
        raise ValueError("the input must be a batch of images in pairs")


def pair_products(x: Tensor) -> Tensor:
    """The dot product over planes of samples 0 and 1, 2 and 3, and so on."""
    require_pairs(x)
    return (x[0::2] * x[1::2]).sum(1, keepdim=True)


def pair_margin(x: Tensor, target: None, margin: float, squared: bool) -> Tensor:
    """The mean of `max(0, margin - match + mismatch)`, or of half its square, for scores that alternate."""
    require_pairs(x)
    if x.numel() != len(x):
        raise ValueError("the input must have one number for each sample")
    shortfall = F.relu(margin - widened(x[0::2]) + widened(x[1::2]))
    return (shortfall.square() / 2 if squared else shortfall).mean()
