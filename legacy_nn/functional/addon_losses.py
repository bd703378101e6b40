"""The losses of dpnn and nnx."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .class_losses import class_indices
from .losses import logistic_loss, matched, widened


def sample_logistic_loss(x: Tensor, target: Tensor, average: bool) -> Tensor:
    if x.dim() not in (1, 2) or x.numel() not in x.shape:
        raise ValueError("the input must be a vector, a row or a column")
    return logistic_loss(x, target, average)


def pixel_logistic_loss(x: Tensor, target: Tensor, average: bool) -> Tensor:
    """Half the mean logistic loss of each image in `x` (batch, 1, height, width). The batch is optional."""
    if x.dim() not in (3, 4) or x.shape[-3] != 1 or target.shape != x.shape:
        raise ValueError("the input and the target must be images of one plane and one size")
    return logistic_loss(x, target, False) / (2 * (x.numel() if average else x.shape[-2] * x.shape[-1]))


def distribution_nll(x: Tensor, target: Tensor, given: str, negated: bool, soften_target: bool) -> Tensor:
    """`-sum(target * log(p))` of two vectors. `x` is `given` as "scores", "probabilities" or "logarithms"."""
    if x.dim() != 1:
        raise ValueError("the input must be a vector")
    x, target = matched(-x if negated else x, target)
    log_p = x.log_softmax(0) if given == "scores" else x.log() if given == "probabilities" else x
    return -(log_p * (target.softmax(0) if soften_target else target)).sum()


def negated_mean(x: Tensor, target: Tensor | None = None) -> Tensor:
    if x.numel() != len(x):
        raise ValueError("the input must have one number for each sample")
    return -widened(x).mean()


def weakest_label_margin(x: Tensor, labels: Tensor, average: bool) -> Tensor:
    """The sum of `max(0, 1 - x[weakest label] + x[other])`. A 0 ends a row's labels. The mean is over classes."""
    if x.dim() not in (1, 2) or labels.shape != x.shape:
        raise ValueError("the input must be a vector or a matrix, and the target must have its shape")
    x, indices = widened(x), class_indices(labels, x.shape[-1], x.device, ignore=0)
    listed = (indices >= 0).cumprod(-1)
    is_label = torch.zeros_like(indices).scatter_add(-1, indices.clamp(min=0), listed) > 0
    weakest = x.masked_fill(~is_label, torch.inf).min(-1, keepdim=True).values
    return F.relu(1 - weakest + x).masked_fill(is_label, 0).sum() / (x.shape[-1] if average else 1)


def summed_ctc(x: Tensor, labels: list[list[int]], lengths: list[int]) -> Tensor:
    """The total CTC loss of scores `x` (time, batch, classes), where class 0 is the blank."""
    flat = [label for sequence in labels for label in sequence]
    if len(labels) != x.shape[1] or not all(0 < label < x.shape[2] for label in flat):
        raise ValueError(f"the target must have {x.shape[1]} lists of labels within 1..{x.shape[2] - 1}")
    targets = torch.tensor(flat, dtype=torch.long, device=x.device)
    steps, counts = torch.tensor(lengths), torch.tensor([len(sequence) for sequence in labels])
    return F.ctc_loss(widened(x).log_softmax(2), targets, steps, counts, reduction="sum", zero_infinity=True)
