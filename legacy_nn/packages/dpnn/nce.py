"""Noise-contrastive estimation, which trains a large softmax on a few sampled classes."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.large_softmax import (
    NCE_EPSILON,
    draw_classes,
    noise_contrastive,
    noise_contrastive_loss,
    rows_and_targets,
)
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.module import Formula
from ...nn.core.registry import register
from ...nn.criteria.pointwise import AveragedCriterion
from ...t7.values import LuaObject
from .._shared.bases import Replayed


@register("nn.NCEModule")
class NCEModule(Replayed):
    """Of `[x, targets]`, the four probabilities that NCECriterion takes, for `k` classes drawn from `unigrams`.

    With the field `normalized`, evaluation gives the whole softmax instead, or its logarithm with `logsoftmax`.
    Otherwise forward leaves the classes that it used in `sampleidx`: the shared noise and then the targets, or
    without `batchnoise` a row for each sample, which begins with its target.

    Shape: `[(N, inputSize), (N)] -> [(N), (N, k), (N), (N, k)]`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("sampleidx", "sampleprob", "_weight", "_gradWeight", "_gradOutput")

    normalized: bool | None = None
    logsoftmax: bool | None = None
    # Whether the whole batch shares its noise.
    batchnoise: bool = False

    def __init__(self, inputSize: int, outputSize: int, k: int, unigrams: Tensor, Z: float | None = -1) -> None:
        super().__init__()
        self.weight, self.bias = torch.empty(outputSize, inputSize), torch.empty(outputSize)
        self.gradWeight, self.gradBias = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        self.k = k
        self.unigrams = unigrams / unigrams.sum()
        self.Z = torch.tensor([float(default(Z, -1))])
        self.batchnoise = True
        self.output = [torch.empty(0) for _ in range(4)]
        self.gradInput = [torch.empty(0), torch.empty(0)]
        self.reset()

    def reset(self, stdv: float | None = None) -> NCEModule:
        bound = default(stdv, 1 / math.sqrt(self.weight.shape[1]))
        self.weight.uniform_(-bound, bound)
        if stdv is None:
            self.bias.fill_(-math.log(len(self.bias)))
        else:
            self.bias.uniform_(-bound, bound)
        return self

    def formula(self) -> Formula:
        if self.unigrams.shape != self.bias.shape:
            raise ValueError(f"there are {self.unigrams.numel()} unigrams for {len(self.bias)} classes")
        return partial(
            noise_contrastive,
            weight=self.weight,
            bias=self.bias,
            unigrams=self.unigrams,
            normalizer=self.Z,
            samples=self.k,
            shared_noise=self.batchnoise,
            exact=("log_softmax" if self.logsoftmax else "softmax") if self.normalized else None,
            training=self.train is not False,
        )

    def noiseSample(self, sampleidx: Tensor, batchsize: int, k: int) -> Tensor:
        """Make `sampleidx` `(batchsize, k)` classes drawn from `unigrams`, counting from 1, and return it."""
        return sampleidx.resize_(batchsize, k).copy_(draw_classes(self.unigrams, batchsize, k) + 1)

    def _is_exact(self) -> bool:
        return bool(self.normalized) and self.train is False

    def _compute(self, input: Activity) -> Activity:
        formula = self.formula()
        if self._is_exact():
            return formula(input)
        targets = rows_and_targets(input, len(self.weight))[1] + 1
        noise = self.noiseSample(targets.new_empty(0), 1 if self.batchnoise else len(targets), self.k)
        self.sampleidx = torch.cat([noise[0], targets]) if self.batchnoise else torch.cat([targets[:, None], noise], 1)
        return formula(input, noise=noise - 1)

    def _recompute(self, input: Activity) -> Activity:
        if self._is_exact():
            return self.formula()(input)
        if (used := vars(self).get("sampleidx")) is None or not used.numel():
            raise ValueError("backward needs the noise of a forward")
        return self.formula()(input, noise=(used[None, : self.k] if self.batchnoise else used[:, 1:]).long() - 1)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Releases before Z did not divide.
        if not isinstance(vars(self).get("Z"), Tensor):
            self.Z = self.bias.new_tensor([default(vars(self).get("Z"), 1)])

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields() | {"gradInput": [self._empty(), self._empty()]}
        if "aliasmultinomial" not in fields:
            fields["aliasmultinomial"] = _AliasTable(self.unigrams)
        return fields


class _AliasTable(LuaObject):
    """Torch7's sampler: it picks a class evenly, keeps it with probability `q`, and otherwise takes its `J`."""

    _typename: ClassVar[str] = "torch.AliasMultinomial"

    def __init__(self, probabilities: Tensor) -> None:
        keep = (probabilities.double() * len(probabilities)).tolist()
        alias = list(range(len(keep)))
        short = [index for index in alias if keep[index] < 1]
        spare = [index for index in alias if keep[index] >= 1]
        while short and spare:
            taker, giver = short.pop(), spare.pop()
            alias[taker] = giver
            keep[giver] -= 1 - keep[taker]
            (short if keep[giver] < 1 else spare).append(giver)
        self.J, self.q = torch.tensor(alias) + 1, probabilities.new_tensor(keep).clamp(max=1)


@register("nn.NCECriterion")
class NCECriterion(AveragedCriterion):
    """The logistic loss of telling targets from noise, given NCEModule's output. It takes no target.

    Shape: `[(N), (N, k), (N), (N, k)] -> loss`.
    """

    _departs_from_formula = "Torch7 places its epsilons otherwise than the derivative would"

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = [torch.empty(0) for _ in range(4)]

    def formula(self) -> Formula:
        return partial(noise_contrastive_loss, average=self.sizeAverage)

    def _backward(self, input: Activity, target: Activity) -> Activity:
        of_targets, of_noise, prior_of_targets, prior_of_noise = input
        k, count = of_noise.shape[1], len(of_targets) if self.sizeAverage else 1
        targets = -k * prior_of_targets / (of_targets.add(prior_of_targets, alpha=k) + NCE_EPSILON)
        noise = of_noise / (of_noise.add(prior_of_noise, alpha=k) + NCE_EPSILON)
        targets, noise = targets / (of_targets + NCE_EPSILON), noise / (of_noise + NCE_EPSILON)
        return [targets / count, noise / count, torch.zeros_like(targets), torch.zeros_like(noise)]
