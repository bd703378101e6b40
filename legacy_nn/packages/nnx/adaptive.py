"""nnx's layers that keep statistics of the batches that they have seen."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.addons import balance, class_shares
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Pass
from ...nn.core.parameterless import ShapePreserving
from ...nn.core.registry import register
from ...nn.layers.linear import Linear


@register("nn.Balance", when=lambda fields: "inputCache" in fields)
class Balance(ShapePreserving):
    """In training, divides each column by its share of the last `nBatch` batches, and then each row by its sum.

    Backward takes both divisors for constants. Evaluation passes the input on.

    Shape: `(N, C)`, unchanged.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("prob", "sum")

    def __init__(self, nBatch: int | None = 10) -> None:
        super().__init__()
        self.nBatch, self.inputCache = default(nBatch, 10), torch.empty(0)
        self.batchSize, self.startIdx, self.train = 0, 1, True

    def formula(self) -> Formula:
        return partial(balance, cache=self.inputCache, batches=self.nBatch, training=bool(self.train))

    def _compute(self, input: Tensor) -> Tensor:
        if self.batchSize != len(input):
            with torch.inference_mode(False):
                self.batchSize = len(input)
                self.inputCache = self.inputCache.new_zeros(self.nBatch * len(input), input.shape[-1])
        return super()._compute(input)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if not self.train:
            return gradOutput
        shares = class_shares(self.inputCache)
        return gradOutput / shares / (input / shares).sum(1, keepdim=True)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Torch7's ring becomes a queue, with the oldest batch first.
        self.inputCache, self.startIdx = self.inputCache.roll(1 - self.startIdx, 0), 1


@register("nnx.QDRiemaNNLinear")
class QDRiemaNNLinear(Linear):
    """A Linear whose accumulated gradient becomes the natural one, under a running quasi-diagonal or diagonal metric.

    `gamma` is the metric's update rate. As in Torch7, backward ignores `scale`. Converted, it is a plain Linear.

    Shape: `(N, inputSize) -> (N, outputSize)`.
    """

    _departs_from_formula: ClassVar[str | None] = "the parameters get the natural gradient"

    bias: Tensor

    formula = Linear.formula

    def __init__(self, inputSize: int, outputSize: int, gamma: float | None = 0.01, qdFlag: bool | None = True) -> None:
        super().__init__(inputSize, outputSize)
        self.gamma, self.qdFlag, self.matReg = default(gamma, 0.01), qdFlag is not False, 1e-12
        self.Mii, self.M00 = torch.zeros_like(self.weight), torch.zeros_like(self.bias)
        if self.qdFlag:
            self.M0i = torch.zeros_like(self.weight)

    def reset(self, stdv: float | None = None) -> QDRiemaNNLinear:
        self.initMetric = True
        self.weight.normal_(0, self.weight.shape[1] ** -0.5)
        self.bias.zero_()
        return self

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        if step.scale is None:
            return super()._backward(input, gradOutput, step)
        gradInput = super()._backward(input, gradOutput, step._replace(scale=1))
        self._update_metric(torch.atleast_2d(input), torch.atleast_2d(gradOutput).square().t())
        self._precondition(*self.parameters()[1])
        return gradInput

    def _update_metric(self, x: Tensor, squares: Tensor) -> None:
        terms = [(self.Mii, squares @ x.square()), (self.M00, squares.sum(1))]
        for metric, latest in terms + ([(self.M0i, squares @ x)] if self.qdFlag else []):
            # Before the first batch, Torch7's metric holds whatever was in its memory.
            metric.copy_(latest if self.initMetric else metric.lerp(latest, self.gamma))
        self.initMetric = False

    def _precondition(self, gradWeight: Tensor, gradBias: Tensor) -> None:
        if not self.qdFlag:
            gradWeight.div_(self.Mii.add_(self.matReg))
            gradBias.div_(self.M00.add_(self.matReg))
            return
        determinant = (self.Mii * self.M00[:, None] - self.M0i.square()).clamp(self.matReg, 1e25)
        gradWeight.copy_((gradWeight * self.M00[:, None] - self.M0i * gradBias[:, None]) / determinant)
        gradBias.sub_((self.M0i * gradWeight).sum(1)).div_(self.M00 + self.matReg)
