"""Containers in which a gater chooses what the experts compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from ...nn.core.activity import Activity, add, describe, zeros_like
from ...nn.core.arguments import default
from ...nn.core.container import Container
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from ...nn.layers.table_arithmetic import CMulTable

__all__ = ["BlockMixture", "WindowMixture"]


class _Mixture(Container):
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("gaterOutput", "expertInput", "expertOutput", "mixtureInput", "mixtureOutput"),
        *("gaterGradInput", "expertGradInput", "mixtureGradInput"),
        *("gaterOutputs", "expertInputs", "gaterGradOutputs", "expertGradInputs"),
    )

    batchSize: int = 0

    def _name_modules(self) -> None:
        """Point Lua's named fields at `modules`."""
        raise NotImplementedError

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        result = super().replace(callback)
        self._name_modules()
        return result


@register("nn.WindowMixture")
class WindowMixture(_Mixture):
    """`gater` gives `[indices, scales]`, and the output is `[expert's window at the indices * scales, indices]`.

    The input is `[x, inputIndice]`, or `x` alone in the mode DENSE_SPARSE. `mixture` replaces the product.

    Shape: `x or [x, (N)] -> [(N, outputWindowSize), (N)]`.
    """

    DENSE_SPARSE: ClassVar[int] = 1
    SPARSE_SPARSE: ClassVar[int] = 2
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_gradInput",)

    def __init__(self, expert: Module, gater: Module, mode: int | None = 2, mixture: Module | None = None) -> None:
        super().__init__()
        self.mode = default(mode, self.SPARSE_SPARSE)
        if self.mode not in (self.DENSE_SPARSE, self.SPARSE_SPARSE):
            raise ValueError(f"mode must be DENSE_SPARSE (1) or SPARSE_SPARSE (2), not {mode}")
        self.add(gater).add(expert).add(default(mixture, CMulTable()))._name_modules()
        self.output = []
        self.inputIndice = torch.empty(0, dtype=torch.int64)

    def _name_modules(self) -> None:
        self.gater, self.expert, self.cmul = self.modules

    def _upgrade(self, version: int) -> None:
        self.modules = [self.gater, self.expert, self.cmul]  # Lua's list lacks the third, by a slip.
        super()._upgrade(version)

    def _expert_input(self, input: Activity) -> list[Tensor]:
        starts = self.gater.output[0]
        if self.mode == self.DENSE_SPARSE:
            return [input, torch.ones_like(starts), starts]
        if not isinstance(input, list | tuple) or len(input) != 2:
            raise ValueError(f"the input must be [x, inputIndice], not {describe(input)}")
        return [*input, starts]

    def updateOutput(self, input: Activity) -> list[Tensor]:
        starts, scales = self.gater.output = self._call(self.gater, "updateOutput", input)
        self.expert.output = self._call(self.expert, "updateOutput", self._expert_input(input))
        self.output = [self._call(self.cmul, "updateOutput", [self.expert.output[0], scales]), starts]
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if not isinstance(gradOutput, list | tuple):
            raise ValueError(f"gradOutput must be a list with the window's gradient first, not {describe(gradOutput)}")
        starts, scales = self.gater.output
        to_expert, to_gater = self._call_backward(self.cmul, [self.expert.output[0], scales], gradOutput[0], step)
        by_expert = self._call_backward(self.expert, self._expert_input(input), [to_expert, zeros_like(starts)], step)
        by_gater = self._call_backward(self.gater, input, [zeros_like(starts), to_gater], step)
        if not step.wants_input:
            return None
        if self.mode == self.DENSE_SPARSE:
            return add(by_expert[0], by_gater)
        return [add(by_expert[0], by_gater[0]), zeros_like(input[1])]


@register("nn.BlockMixture")
class BlockMixture(_Mixture):
    """A chain of BlockSparse `experts`, dense at both ends. `gater` gives `[indices, scales]` for each but the last.

    With two experts it gives the one pair itself. `expertScale` and `gaterScale` multiply the learning rate of
    `updateParameters` and `backwardUpdate`, and a part whose scale is 0 gets no gradient.

    Shape: `(N, inputSize) -> (N, outputSize)`.
    """

    expertScale: float = 1
    gaterScale: float = 1

    def __init__(
        self, experts: Sequence[Module], gater: Module, expertScale: float | None = 1, gaterScale: float | None = 1
    ) -> None:
        super().__init__()
        if len(experts) < 2:
            raise ValueError("there must be at least 2 experts")
        for module in (gater, *experts):
            self.add(module)
        self._name_modules()
        self.expertScale, self.gaterScale = default(expertScale, 1), default(gaterScale, 1)

    def _name_modules(self) -> None:
        self.gater, *self.experts = self.modules

    def _expert_input(self, position: int, input: Tensor) -> Activity:
        gates = [self.gater.output] if len(self.experts) == 2 else self.gater.output
        if len(gates) != len(self.experts) - 1:
            raise ValueError(f"the gater must give {len(self.experts) - 1} pairs, not {describe(gates)}")
        given = self.experts[position - 1].output if position else input
        return [given, gates[position]] if position < len(gates) else given

    def updateOutput(self, input: Tensor) -> Tensor:
        self.gater.output = self._call(self.gater, "updateOutput", input)
        for position, expert in enumerate(self.experts):
            expert.output = self._call(expert, "updateOutput", self._expert_input(position, input))
        self.output = self.experts[-1].output
        return self.output

    def _scaled_backward(
        self, part: Module, input: Activity, gradient: Activity, step: Pass, factor: float
    ) -> Activity:
        if step.scale is not None and factor <= 0:
            if not step.wants_input:
                return part.gradInput
            step = Pass("updateGradInput", True, None)
        elif step.scale is not None and step.method == "accUpdateGradParameters":
            step = step._replace(scale=step.scale * factor)
        return self._call_backward(part, input, gradient, step)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        gradient: Activity = gradOutput
        to_gates: list[Activity] = []
        for position, expert in reversed(list(enumerate(self.experts))):
            given = self._expert_input(position, input)
            gradient = self._scaled_backward(expert, given, gradient, step, self.expertScale)
            if position < len(self.experts) - 1:
                gradient, to_gate = gradient
                to_gates.insert(0, to_gate)
        to_gater = to_gates[0] if len(to_gates) == 1 else to_gates
        by_gater = self._scaled_backward(self.gater, input, to_gater, step, self.gaterScale)
        return add(gradient, by_gater) if step.wants_input else None

    def updateParameters(self, learningRate: float) -> None:
        for part in self.modules:
            if (factor := self.gaterScale if part is self.gater else self.expertScale) > 0:
                part.updateParameters(learningRate * factor)
