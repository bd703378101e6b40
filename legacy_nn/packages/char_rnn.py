"""The layer of karpathy/char-rnn."""

from __future__ import annotations

from functools import partial

from torch import Tensor

from ..functional.class_losses import class_indices
from ..functional.indexing import one_hot
from ..nn.core.module import Formula
from ..nn.core.parameterless import Parameterless
from ..nn.core.registry import register

__all__ = ["OneHot"]


@register("OneHot")
class OneHot(Parameterless):
    """Indices (batch), which count from 1, as rows (batch, outputSize). It gives no gradient.

    Shape: `(N) -> (N, outputSize)`.
    """

    def __init__(self, outputSize: int) -> None:
        super().__init__()
        self.outputSize = outputSize

    def formula(self) -> Formula:
        return partial(one_hot, count=self.outputSize, like=self._empty())

    def _compute(self, input: Tensor) -> Tensor:
        if input.dim() != 1:
            raise ValueError("the input must be a vector of indices")
        class_indices(input, self.outputSize, input.device)
        return self.formula()(input)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.new_empty(0)
