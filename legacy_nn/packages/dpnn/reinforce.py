"""REINFORCE: layers that sample, and criteria that reward them."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...functional.class_losses import labelled_rows
from ...functional.losses import matched
from ...functional.sampling import draw_bernoulli, draw_categorical, draw_gamma, draw_normal, with_spread
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.criterion import Criterion
from ...nn.core.extension import extends
from ...nn.core.module import Formula, Module
from ...nn.core.parameterless import Parameterless
from ...nn.core.registry import register
from ...nn.criteria.pointwise import AveragedCriterion, MSECriterion


@extends(Module)
class _ModuleMethods:
    def reinforce(self: Any, reward: Tensor) -> None:
        """Give dpnn's Reinforce layers the `reward` of each sample, for the next backward."""
        for _, child in self._children():
            child.reinforce(reward)


class _Reinforce(Parameterless):
    """Samples in training, or always if `stochastic`. Backward ignores gradOutput, and follows the reward."""

    _departs_from_formula = "the gradient is REINFORCE's, and comes from the reward"

    stochastic: bool | None = None
    reward: Tensor | None = None

    def __init__(self, stochastic: bool | None = None) -> None:
        super().__init__()
        self.stochastic = stochastic

    def reinforce(self, reward: Tensor) -> None:
        """Set the reward of each sample of the batch, for the next backward."""
        self.reward = reward

    def _mode(self) -> dict[str, Any]:
        return {"always": bool(self.stochastic), "training": self.train is not False}

    def _rewarded(self, slope: Tensor) -> Tensor:
        """The gradient that raises the expected reward, from the slope of the sample's log-probability."""
        if self.reward is None or self.reward.dim() != 1 or len(self.reward) not in (1, len(slope)):
            raise ValueError("backward needs a reward for each sample: call reinforce(reward) first")
        return -slope * self.reward.view(-1, *[1] * (slope.dim() - 1))


@register("nn.ReinforceBernoulli")
class ReinforceBernoulli(_Reinforce):
    """Ones with the input's probabilities, and zeros elsewhere.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(draw_bernoulli, **self._mode())

    def _input_gradient(self, input: Tensor, gradOutput: Activity) -> Tensor:
        return self._rewarded((self.output - input) / (input * (1 - input)))


@register("nn.ReinforceCategorical")
class ReinforceCategorical(_Reinforce):
    """A one-hot row drawn from each row of probabilities.

    Shape: `(N, C) -> (N, C)`.
    """

    def formula(self) -> Formula:
        return partial(draw_categorical, **self._mode())

    def _input_gradient(self, input: Tensor, gradOutput: Activity) -> Tensor:
        return self._rewarded(self.output / (input + 1e-8))


class _TwoParameters(_Reinforce):
    """The second parameter of the distribution is fixed, or else the input is a pair."""

    def _start(self, fixed: Tensor | float | None) -> None:
        if fixed is None:
            self.gradInput = [torch.empty(0), torch.empty(0)]

    def _rewarded_pair(self, input: Activity, first: Tensor, second: Tensor) -> Activity:
        if isinstance(input, Tensor):
            return self._rewarded(first)
        return [self._rewarded(first), self._rewarded(second).sum_to_size(input[1].shape)]


@register("nn.ReinforceNormal")
class ReinforceNormal(_TwoParameters):
    """A normal draw around the input. Without `stdev`, the input is `[mean, stdev]`.

    Shape: `(...) -> (...)`.
    """

    stdev: Tensor | float | None = None

    def __init__(self, stdev: Tensor | float | None = None, stochastic: bool | None = None) -> None:
        super().__init__(stochastic)
        self.stdev = stdev
        self._start(stdev)

    def formula(self) -> Formula:
        return partial(draw_normal, stdev=self.stdev, **self._mode())

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        mean, stdev = with_spread(input, self.stdev)
        offset = self.output - mean
        return self._rewarded_pair(input, offset / stdev**2, (offset**2 - stdev**2) / (stdev**3 + 1e-8))


@register("nn.ReinforceGamma")
class ReinforceGamma(_TwoParameters):
    """A draw from the gamma distribution whose shape is the input. Without `scale`, the input is `[shape, scale]`.

    Shape: `(...) -> (...)`.
    """

    scale: Tensor | float | None = None

    def __init__(self, scale: Tensor | float | None = None, stochastic: bool | None = None) -> None:
        super().__init__(stochastic)
        self.scale = scale
        self._start(scale)

    def formula(self) -> Formula:
        return partial(draw_gamma, scale=self.scale, **self._mode())

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        shape, scale = with_spread(input, self.scale)
        ratio = self.output / scale
        return self._rewarded_pair(input, ratio.log() - shape.digamma(), (ratio - shape) / scale)


class _Reward(AveragedCriterion):
    """Of `[prediction, baseline]`: minus the reward, which is `scale` for each right prediction.

    Backward gives the reward less the baseline to every Reinforce layer of `module`, and trains the baseline.
    """

    def __init__(self, module: Module, scale: float | None = 1, criterion: Criterion | None = None) -> None:
        super().__init__()
        self.module = module
        self.scale = default(scale, 1)
        self.criterion = MSECriterion() if criterion is None else criterion
        self.gradInput = [torch.empty(0)]

    def _is_right(self, prediction: Tensor, target: Any) -> Tensor:
        raise NotImplementedError

    def _reward(self, input: Activity, target: Any) -> Tensor:
        if isinstance(input, Tensor):
            raise ValueError("the input must be a list of the prediction and the baseline")
        self.reward = self._is_right(input[0], target).to(input[0].dtype) * self.scale
        return self.reward

    def updateOutput(self, input: Activity, target: Activity = None) -> float:
        reward = self._reward(input, target)
        self.output = loss = -float(reward.sum()) / (len(reward) if self.sizeAverage else 1)
        return loss

    def updateGradInput(self, input: Activity, target: Activity = None) -> Activity:
        reward, (prediction, baseline) = self._reward(input, target), input
        advantage = torch.sub(*matched(reward, baseline)).to(reward.dtype) / (len(reward) if self.sizeAverage else 1)
        self.module.reinforce(advantage)  # type: ignore[attr-defined]
        self.criterion.forward(baseline, reward)
        self.gradInput = [torch.zeros_like(prediction), self.criterion.backward(baseline, reward)]
        return self.gradInput


@register("nn.VRClassReward")
class VRClassReward(_Reward):
    """Rewards the Reinforce layers of `module` where the highest of `[scores, baseline]` is at the label.

    Shape: `[(N, C), (N, 1)], (N) -> loss`.
    """

    def _is_right(self, prediction: Tensor, target: Any) -> Tensor:
        rows, indices = labelled_rows(prediction, target, None)
        return rows.argmax(1) == indices


@register("nn.BinaryClassReward")
class BinaryClassReward(_Reward):
    """Rewards the Reinforce layers of `module` where `[probability, baseline]` rounds to the target, 0 or 1.

    Shape: `[(N, 1), (N, 1)], (N) -> loss`.
    """

    def _is_right(self, prediction: Tensor, target: Any) -> Tensor:
        probability, truth = matched(prediction.flatten(), target)
        return (probability > 0.5) == truth
