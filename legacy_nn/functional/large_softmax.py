"""Stand-ins for a softmax over very many classes. Their targets are Torch7's, and count from 1."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .class_losses import class_indices
from .surrogate import with_gradient_of

NCE_EPSILON = 1e-7


def rows_and_targets(pair: Sequence[Tensor], classes: int) -> tuple[Tensor, Tensor]:
    x, targets = pair
    if x.dim() != 2 or targets.shape != x.shape[:1]:
        raise ValueError("the input must be a matrix, and a target for each of its rows")
    return x, class_indices(targets, classes, x.device)


def approximate_exp_minus(x: Tensor) -> Tensor:
    """Torch7's quick `exp(-x)` for `x >= 0`, which is right to about five digits."""
    root = 1 + x * (0.125 + x * (0.0078125 + x * (0.00032552083 + x * 1.0172526e-5)))
    return torch.where(x < 13, root**-8, 0)


def tree_log_probability(
    pair: Sequence[Tensor],
    weight: Tensor,
    bias: Tensor,
    parents: Tensor,
    families: Tensor,
    root: int,
    depth: int,
    widest: int,
) -> Tensor:
    """The log-probability of each row's target: the sum of a log-softmax over each family on the way to the root.

    `parents` gives each node's parent and its place in the family. `families` gives the first of each
    parent's rows in `weight`, and their count. All count from 1.
    """
    x, nodes = rows_and_targets(pair, len(parents))
    parents, families = parents.long() - 1, families.long()
    if not torch.compiler.is_compiling() and (parents[nodes, 0] < 0).any():
        raise ValueError("a target is not a child of any node of the tree")
    places = torch.arange(widest, device=x.device)
    total, climbing = x.new_zeros(x.shape[0]), torch.ones_like(nodes, dtype=torch.bool)
    for _ in range(depth):
        parent, place = parents[nodes].unbind(1)
        first, count = families[parent, :, None].unbind(1)
        rows = first - 1 + torch.minimum(places, count - 1)
        scores = (weight[rows] @ x[:, :, None])[:, :, 0] + bias[rows]
        family = scores.detach().masked_fill(places >= count, -torch.inf)
        highest = family.amax(1, keepdim=True)
        log_sum = highest + approximate_exp_minus(highest - family).sum(1, keepdim=True).log()
        log_sum = with_gradient_of(log_sum, ((family - log_sum).exp() * scores).sum(1, keepdim=True))
        total = total + (scores.gather(1, place[:, None]) - log_sum)[:, 0] * climbing
        climbing = climbing & (parent != root - 1)
        nodes = torch.where(climbing, parent, nodes)
    return total


def draw_classes(unigrams: Tensor, rows: int, samples: int) -> Tensor:
    """(rows, samples) indices from 0, each drawn with the probabilities `unigrams`."""
    return torch.multinomial(unigrams, rows * samples, True).view(-1, samples)


def noise_contrastive(
    pair: Sequence[Tensor],
    weight: Tensor,
    bias: Tensor,
    unigrams: Tensor,
    normalizer: Tensor,
    samples: int,
    shared_noise: bool,
    exact: str | None,
    training: bool,
    noise: Tensor | None = None,
) -> Tensor | list[Tensor]:
    """The model's probabilities of the targets and of noise drawn from `unigrams`, then the noise's own of both.

    Outside training, `exact` asks for the whole "softmax" or "log_softmax" instead.
    A `normalizer` that is not yet positive is set from the first batch. `noise` takes the place of the draw: indices
    from 0, (batch, samples), or (1, samples) if they are shared.
    """
    if exact is not None and not training:
        scores = F.linear(pair[0], weight, bias)
        return scores.softmax(1) if exact == "softmax" else scores.log_softmax(1)
    x, targets = rows_and_targets(pair, len(weight))
    if noise is None:
        noise = draw_classes(unigrams, 1 if shared_noise else x.shape[0], samples)
    of_targets = ((x * weight[targets]).sum(1) + bias[targets]).exp()
    products = x @ weight[noise[0]].t() if shared_noise else (weight[noise] @ x[:, :, None])[:, :, 0]
    of_noise = (products + bias[noise]).exp()
    seen = of_noise if shared_noise else torch.cat([of_targets[:, None], of_noise], 1)
    z = torch.where(normalizer > 0, normalizer, seen.detach().mean() * len(weight))
    normalizer.copy_(z)
    unigrams = unigrams.to(x.dtype)
    return [of_targets / z, of_noise / z, unigrams[targets], unigrams[noise.expand_as(of_noise)]]


def noise_contrastive_loss(probabilities: Sequence[Tensor], target: None, average: bool) -> Tensor:
    """The logistic loss of telling targets from noise, from what `noise_contrastive` gives."""
    of_targets, of_noise, prior_of_targets, prior_of_noise = probabilities
    k = of_noise.shape[1]
    is_data = of_targets / (of_targets + k * prior_of_targets + NCE_EPSILON)
    is_noise = k * prior_of_noise / (of_noise + k * prior_of_noise + NCE_EPSILON)
    return -(is_data.log().sum() + is_noise.log().sum()) / (len(of_targets) if average else 1)
