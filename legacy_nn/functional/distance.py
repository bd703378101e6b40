"""Distances, similarities and norms, of a vector or each row of a matrix."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .gradients import scale_gradient
from .shape import shaped
from .surrogate import apply_custom, is_differentiated


def require_rows(x: Tensor, size: int | None = None) -> None:
    if x.dim() not in (1, 2) or (size is not None and x.shape[-1] != size):
        raise ValueError("expected a vector or a matrix" + ("" if size is None else f" with {size} columns"))


def damped_norm(x: Tensor, p: float, dim: int, eps: float) -> Tensor:
    """The p-norm, whose gradient Torch7 divides by a power of `norm + eps`."""
    norm = torch.linalg.vector_norm(x, p, dim)
    if not (is_differentiated(norm) and 2 <= p < math.inf):
        return norm
    return scale_gradient(norm, (norm.detach() / (norm.detach() + eps)) ** (p - 1)).clone()


def euclidean(x: Tensor, weight: Tensor, scales: Tensor | None = None) -> Tensor:
    """The distance from `x` to each column of `weight` (in, out), with the differences times `scales` (in, out)."""
    require_rows(x, weight.shape[0])
    differences = x.unsqueeze(-1) - weight
    return damped_norm(differences if scales is None else differences * scales, 2, -2, 1e-7)


def cosine(x: Tensor, weight: Tensor) -> Tensor:
    """The cosine of the angle between `x` and each row of `weight` (out, in)."""
    require_rows(x)
    # Torch7 adds to the norms where F.normalize would clamp them.
    return F.linear(x, weight) / (weight.norm(dim=1) + 1e-12) / (x.norm(dim=-1, keepdim=True) + 1e-12)


def paired_rows(pair: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Both tensors as matrices of the first one's shape. A vector is one row."""
    a = pair[0][None] if pair[0].dim() == 1 else pair[0]
    if math.prod(a.shape[2:]) != 1:
        raise ValueError("expected two vectors or two matrices")
    return a.flatten(1), shaped(pair[1], a.shape).flatten(1)


def dot_product(pair: Sequence[Tensor]) -> Tensor:
    a, b = paired_rows(pair)
    return (a * b).sum(1)


def cosine_of_pair(pair: Sequence[Tensor]) -> Tensor:
    a, b = paired_rows(pair)
    return (a * b).sum(1) * ((a * a).sum(1) + 1e-12).rsqrt() * ((b * b).sum(1) + 1e-12).rsqrt()


def pairwise_distance(pair: Sequence[Tensor], p: float) -> Tensor:
    a, b = paired_rows(pair)
    return damped_norm(a - b, p, 1, 1e-6)


class SmoothedPower(torch.autograd.Function):
    """`|x| ** p`, for p below 2, with `|x| + eps` in its gradient to keep that finite at 0."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float, eps: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.p, ctx.eps = p, eps
        return x.abs() ** p

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        return gradient * ctx.p * x * (x.abs() + ctx.eps) ** (ctx.p - 2), None, None


def normalize(x: Tensor, p: float, eps: float) -> Tensor:
    """`x / (sum(|x| ** p) + eps) ** (1 / p)`, or `x / (max(|x|) + eps)` for infinite p."""
    require_rows(x)
    # Half precision holds neither eps nor large powers.
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    if p == math.inf:
        norm = wide.abs().max(-1, keepdim=True).values + eps
    else:
        powers = apply_custom(SmoothedPower, wide, p, eps) if p < 2 else wide.abs() ** p
        norm = (powers.sum(-1, keepdim=True) + eps) ** (1 / p)
    return (wide / norm).to(x.dtype)


def nearest_centroid(x: Tensor, centroids: Tensor) -> tuple[Tensor, Tensor]:
    """For each row of `x`, the squared distance to the nearest row of `centroids`, and which row that is."""
    if x.dim() != 2 or x.shape[1] != centroids.shape[1]:
        raise ValueError(f"expected a matrix with {centroids.shape[1]} columns")
    distances, nearest = (x[:, None] - centroids).square().sum(2).min(1)
    return distances, nearest


def centroid_offsets(x: Tensor, centroids: Tensor, nearest: Tensor) -> Tensor:
    """Each centroid minus the mean of the rows that are nearest to it, or zero if none is."""
    members = F.one_hot(nearest, centroids.shape[0]).to(x.dtype).t()
    return members @ (centroids[nearest] - x) / (members.sum(1, keepdim=True) + 1e-7)


class Clustering(torch.autograd.Function):
    """The number, from 1, of each row's nearest centroid. Descent moves the centroids towards their rows."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, centroids: Tensor, scale: float) -> Tensor:
        nearest = nearest_centroid(x, centroids)[1]
        ctx.save_for_backward(x, centroids, nearest)
        ctx.scale = scale
        return (nearest + 1).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, centroid_offsets(*ctx.saved_tensors) * ctx.scale, None


def kmeans(x: Tensor, weight: Tensor, scale: float) -> Tensor:
    return apply_custom(Clustering, x, weight, scale)
