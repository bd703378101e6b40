"""A Linear that computes only some of its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.linear import partial_linear
from ..core.container import Sequential
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .branching import ParallelTable
from .indexing import LookupTable, check_range
from .products import MM
from .shape import Identity

__all__ = ["PartialLinear"]


@register("nn.PartialLinear")
class PartialLinear(Module):
    """The outputs in `partition`, by default all, of a Linear on a matrix.

    Shape: `(N, inputsize) -> (N, len(partition))`.
    """

    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("addBuffer", "buffer")

    bias: Tensor | None = None

    def __init__(self, inputsize: int, outputsize: int, bias: bool | None = True) -> None:
        super().__init__()
        # Torch7 runs this network. For us it only holds the weight.
        lookup = LookupTable(outputsize, inputsize)
        self.network: Any = Sequential().add(ParallelTable().add(Identity()).add(lookup)).add(MM(False, True))
        if bias is not False:
            self.bias, self.gradBias = torch.zeros(1, outputsize), torch.zeros(1, outputsize)
        self.inputsize, self.outputsize = inputsize, outputsize
        self.allcolumns = torch.arange(1, outputsize + 1)
        self.resetPartition()

    def setPartition(self, indices: Tensor | Sequence[int]) -> None:
        """Compute only these outputs, which count from 1."""
        partition = torch.as_tensor(indices).to(self.allcolumns)
        check_range(partition, self.outputsize)
        self.partition = partition

    def resetPartition(self) -> None:
        self.partition = self.allcolumns

    def _lookup(self) -> LookupTable:
        return self.network.modules[0].modules[1]

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        (weight, gradWeight), (bias, gradBias) = self._lookup().parameters(), super().parameters()
        return weight + bias, gradWeight + gradBias

    def formula(self) -> Formula:
        return partial(partial_linear, weight=self._lookup().weight, bias=self.bias, outputs=self.partition)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        lookup, rows = self._lookup(), self.partition - 1
        if step.scale is not None:
            lookup.accGradParameters(self.partition, gradOutput.t() @ input, step.scale)
            if self.bias is not None:
                self._gradient("gradBias", self.bias).index_add_(1, rows, gradOutput.sum(0)[None], alpha=step.scale)
        return gradOutput @ lookup.weight[rows] if step.wants_input else None

    def clearState(self) -> PartialLinear:
        self.network.clearState()
        return super().clearState()

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Torch7 holds these in the layer's type, where a cast to half precision would round them.
        self.allcolumns, self.partition = self.allcolumns.long(), self.partition.long()

    def _summary(self) -> str:
        return f"({self.inputsize} -> {self.outputsize})" + " without bias" * (self.bias is None)
