"""The losses of dpnn and nnx."""

from torch import Tensor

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
