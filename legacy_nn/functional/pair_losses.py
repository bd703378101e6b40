"""Losses on a pair of tensors."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .losses import matched


def matched_pair(pair: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    if len(pair) != 2:
        raise ValueError("the input must be a list of two tensors")
    return matched(pair[0], pair[1])


def similar(like: Tensor, target: Tensor | float) -> Tensor:
    """Whether each target is 1 rather than -1, in the shape of `like`."""
    target = matched(like, target)[1]
    if not torch.compiler.is_compiling() and not (target.abs() == 1).all():
        raise ValueError("each target must be 1 (similar) or -1 (dissimilar)")
    return target == 1


def l1_hinge_embedding(pair: Sequence[Tensor], target: Tensor | float, margin: float) -> Tensor:
    """The L1 distance of one pair if `target` is 1, and `max(0, margin - distance)` if it is -1."""
    distance = torch.sub(*matched_pair(pair)).abs().sum()
    return torch.where(similar(distance, target), distance, torch.where(distance > margin, 0, margin - distance))


def cosine_embedding(pair: Sequence[Tensor], target: Tensor | float, margin: float, average: bool) -> Tensor:
    """For vectors or rows: `1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1."""
    a, b = matched_pair(pair)
    if a.dim() > 2:
        raise ValueError("the inputs must be vectors or matrices")
    cos = (a * b).sum(-1) * (a.square().sum(-1) + 1e-12).rsqrt() * (b.square().sum(-1) + 1e-12).rsqrt()
    losses = F.relu(torch.where(similar(cos, target), 1 - cos, cos - margin))
    return losses.mean() if average else losses.sum()


def margin_ranking(pair: Sequence[Tensor], target: Tensor | float, margin: float, average: bool) -> Tensor:
    """`max(0, margin - target * (first - second))`. The mean is over the target's rows."""
    shortfall = margin - torch.mul(*matched(torch.sub(*matched_pair(pair)), target))
    loss = torch.where(shortfall < 0, 0, shortfall).sum()
    return loss / len(torch.atleast_1d(torch.as_tensor(target))) if average else loss


def distance_ratio(pair: Sequence[Tensor], target: None, average: bool) -> Tensor:
    """`-log(exp(-near) / (exp(-near) + exp(-far)))` for the distances `[near, far]`. The mean is over rows."""
    near, far = matched_pair(pair)
    loss = -F.logsigmoid(far - near).sum()
    return loss / len(near) if average else loss
