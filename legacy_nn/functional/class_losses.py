"""Losses whose targets are class labels. The labels are Torch7's, and count from 1."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .losses import squared_error, widened


def class_indices(labels: Tensor | int, classes: int, device: torch.device, ignore: int | None = None) -> Tensor:
    """`labels` less 1. Each must be in 1..classes, or be `ignore`."""
    labels = torch.as_tensor(labels).long()
    if not torch.compiler.is_compiling():
        # On a GPU a bad index would abort the process's CUDA context, so look first.
        lowest, highest = torch.stack(labels.aminmax()).tolist()
        if lowest < 1 or highest > classes:
            for label in labels.unique().tolist():
                if label != ignore and not 1 <= label <= classes:
                    raise ValueError(f"label {label} is outside 1..{classes}: labels count from 1")
    return (labels - 1).to(device)


def labelled_rows(
    x: Tensor, labels: Tensor | int, weights: Tensor | None, ignore: int | None = None
) -> tuple[Tensor, Tensor]:
    """Scores `x` (classes) or (batch, classes) as a matrix, and the class index of each row."""
    if x.dim() not in (1, 2):
        raise ValueError("the input must be a vector or a matrix")
    rows = widened(x if x.dim() == 2 else x[None])
    indices = class_indices(labels, class_count(rows, weights), x.device, ignore)
    if indices.dim() > 1 or indices.numel() != len(rows):
        raise ValueError(f"the target must be a vector with one label for each of the {len(rows)} samples")
    return rows, indices.reshape(-1)


def labelled_pixels(x: Tensor, labels: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """Scores `x` (batch, classes, height, width), and the class index of each pixel."""
    if x.dim() != 4 or torch.as_tensor(labels).shape != x[:, 0].shape:
        raise ValueError("the input must be batch x classes x height x width, and the target batch x height x width")
    return widened(x), class_indices(labels, class_count(x, weights), x.device)


def class_count(x: Tensor, weights: Tensor | None) -> int:
    if weights is not None and weights.shape != x.shape[1:2]:
        raise ValueError(f"there are {weights.numel()} weights for {x.shape[1]} classes")
    return x.shape[1]


def nll_arguments(x: Tensor, indices: Tensor, weights: Tensor | None, ignore: int | None) -> tuple[Any, ...]:
    """What PyTorch's NLL kernels take for a sum. Their own mean would be NaN where no label has weight."""
    return x, indices, None if weights is None else weights.to(x.dtype), 2, -1 if ignore is None else ignore - 1


def picked_sum(x: Tensor, indices: Tensor, weights: Tensor | None, ignore: int | None) -> tuple[Tensor, Tensor]:
    """Minus the weighted sum of the entries that `indices` pick along the second dimension, and the total weight."""
    kernel = torch.ops.aten.nll_loss_forward if x.dim() == 2 else torch.ops.aten.nll_loss2d_forward
    loss, total = kernel.default(*nll_arguments(x, indices, weights, ignore))
    return loss, total.clamp_min(torch.finfo(x.dtype).tiny)


def picked_loss(x: Tensor, indices: Tensor, weights: Tensor | None, average: bool, ignore: int | None) -> Tensor:
    loss, total = picked_sum(x, indices, weights, ignore)
    return loss / total if average else loss


def class_nll(x: Tensor, labels: Tensor | int, weights: Tensor | None, average: bool, ignore: int) -> Tensor:
    """`-x[label]`, for log-probabilities `x`. It is 0 if every label is ignored."""
    return picked_loss(*labelled_rows(x, labels, weights, ignore), weights, average, ignore)


def spatial_class_nll(x: Tensor, labels: Tensor, weights: Tensor | None, average: bool) -> Tensor:
    """`-x[label]` at each pixel."""
    return picked_loss(*labelled_pixels(x, labels, weights), weights, average, None)


def squeezed_log_softmax(x: Tensor) -> Tensor:
    """Log-probabilities over the last dimension of `x` that is longer than 1."""
    return widened(x).squeeze().log_softmax(-1)


def cross_entropy(x: Tensor, labels: Tensor | int, weights: Tensor | None, average: bool, ignore: int) -> Tensor:
    """`-log(softmax(x)[label])`. Dimensions of size 1 are dropped from both arguments first."""
    return class_nll(squeezed_log_softmax(x), torch.as_tensor(labels).squeeze(), weights, average, ignore)


def multi_margin(
    x: Tensor, labels: Tensor | int, p: int, weights: Tensor | None, margin: float, average: bool
) -> Tensor:
    """The sum of `max(0, margin - x[label] + x[other])^p` over the other classes, divided by the class count."""
    rows, indices = labelled_rows(x, labels, weights)
    weights = None if weights is None else weights.to(rows.dtype)
    return F.multi_margin_loss(rows, indices, p, margin, weights, reduction="mean" if average else "sum")


def multi_label_margin(x: Tensor, labels: Tensor, average: bool) -> Tensor:
    """As `multi_margin`, for several labels. `labels` has the shape of `x`, and a 0 ends a row's list."""
    if x.dim() not in (1, 2) or labels.shape != x.shape:
        raise ValueError("the input must be a vector or a matrix, and the target must have its shape")
    indices = class_indices(labels, x.shape[-1], x.device, ignore=0)
    return F.multilabel_margin_loss(widened(x), indices, reduction="mean" if average else "sum")


def simplex_squared_error(x: Tensor, labels: Tensor | int, simplex: Tensor, average: bool) -> Tensor:
    """Squared error against the label's row of `simplex`."""
    return squared_error(x, simplex[class_indices(labels, len(simplex), simplex.device)], average)
