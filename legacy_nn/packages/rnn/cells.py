"""The LSTMs and GRUs that take one time step per forward: a vector, or a batch of them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...nn.core.activity import Activity, describe
from ...nn.core.module import Module
from ...nn.core.registry import register
from .._shared.description import Description, Masking, Wiring
from . import blueprints
from .clones import is_altered
from .known_steps import cell_of
from .masking import MaskZero
from .stepping import AbstractRecurrent

__all__ = ["GRU", "LSTM", "FastLSTM", "MuFuRu"]

Self = TypeVar("Self", bound="WithCell")


class Gated(AbstractRecurrent):
    """An LSTM or a GRU, whose steps are vectors or batches of them."""

    _print_style: ClassVar[str] = "leaf"

    def _sizes(self) -> tuple[int, int, int]:
        """The sizes of the input, the cell and the output."""
        raise NotImplementedError

    def _or_zeros(self, state: Tensor | None, input: Activity, size: int) -> Tensor:
        if not isinstance(input, Tensor):
            raise ValueError("the input of a step must be a tensor: a Sequencer takes a whole sequence")
        if state is None:
            return input.new_zeros(*input.shape[: input.dim() == 2], size)
        if input.dim() == state.dim() == 2 and len(input) != len(state):
            raise ValueError(f"the state is {describe(state)}: call forget() before changing the batch size")
        return state

    def _step_input(self, input: Activity, step: int) -> Activity:
        _, hidden, outputs = self._sizes()
        previous = zip(self._state_after(step - 1), (outputs, hidden), strict=False)
        return [input, *(self._or_zeros(part, input, size) for part, size in previous)]

    def _summary(self) -> str:
        inputs, _, outputs = self._sizes()
        return f"({inputs} -> {outputs})"


class WithCell(Gated):
    """The step leads from `[x, h, c]` to `[h, c]`, and the hidden state is `[h, c]`."""

    _histories: ClassVar[tuple[str, ...]] = (*AbstractRecurrent._histories, "cells", "gradCells")
    _state_fields: ClassVar[tuple[str, ...]] = ("cell",)

    cells: dict[int, Tensor]
    gradCells: dict[int, Tensor]
    userPrevCell: Tensor | None = None
    userNextGradCell: Tensor | None = None

    def _state_after(self, step: int) -> list[Activity]:
        if step:
            return [self._recorded(self.outputs, step), self._recorded(self.cells, step)]
        if self.startState is not None:
            return list(_pair(self.startState))
        return [self._output_of(0), self.cells.get(0) if self.userPrevCell is None else self.userPrevCell]

    def _keep(self, result: Activity, step: int) -> None:
        self.outputs[step], self.cell = result
        self.cells[step] = self.cell

    def _cell_gradient(self, step: int) -> Tensor:
        if step != self.step - 1:
            return self._recorded(self.gradCells, step)  # type: ignore[no-any-return]
        given = self.gradCells.get(step) if self.userNextGradCell is None else self.userNextGradCell
        return torch.zeros_like(self.cells[step]) if given is None else given

    def _step_gradient(self, step: int) -> Activity:
        return [self._gradOutputs[step], self._cell_gradient(step)]

    def _pass_back(self, gradient: Activity, step: int) -> Activity:
        self.gradCells[step - 1] = gradient[2]
        if step == 1:
            self.userGradPrevCell = gradient[2]
        return super()._pass_back(gradient, step)

    def getHiddenState(self, step: int | None = None) -> Activity:
        return self._state_after(self._chosen(step))

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        self.outputs[self._chosen(step)], self.cells[self._chosen(step)] = _pair(hiddenState)

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        return [super().getGradHiddenState(step), self._cell_gradient(self._chosen(step, of_gradient=True))]

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        step = self._chosen(step, of_gradient=True)
        self.gradOutputs[step], self.gradCells[step] = _pair(gradHiddenState)

    def clearState(self: Self) -> Self:
        self.userPrevOutput = self.userPrevCell = self.startState = None
        return super().clearState()

    def _before_type(self) -> None:
        self._drop_clones()
        self.clearState()


def _pair(state: Activity) -> Sequence[Tensor]:
    if not isinstance(state, list | tuple) or len(state) != 2:
        raise ValueError(f"the state of an LSTM is [output, cell], not {describe(state)}")
    return state


class _Built(Gated):
    """A cell whose step is built of ordinary layers."""

    _kind: ClassVar[str]

    p: float = 0
    mono: bool = False

    def __init__(self, inputSize: int, outputSize: int | None, rho: int | None, p: Any, mono: bool | None) -> None:
        super().__init__(rho or 9999)
        self.inputSize = inputSize
        self.outputSize = outputSize or inputSize
        self.p = p or 0
        self.mono = bool(mono)

    def _design(self) -> blueprints.Design:
        return blueprints.Design(self.inputSize, self.outputSize, self.p, self.mono)

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputSize, self.outputSize, self.outputSize

    def description(self) -> Description:
        step, size, has_cell = self.recurrentModule, (self.outputSize,), isinstance(self, WithCell)
        masks = isinstance(step, MaskZero) and step.nInputDim == 1 and not is_altered(step)
        cell = cell_of(step._children()[0][1] if masks else step, self._kind)
        wiring = Wiring(step, [size, size] if has_cell else size, has_cell=has_cell)
        whole = super().description()._replace(wiring=wiring)
        return whole if cell is None else whole._replace(cells=[cell], masking=Masking() if masks else None)


def _is_stepwise(fields: Mapping[str, Any]) -> bool:
    return "outputSize" in fields and not fields.keys().isdisjoint(("recurrentModule", "seqlen"))


@register("nn.LSTM", when=_is_stepwise)
class LSTM(_Built, WithCell):
    """One step of an LSTM whose gates also see the cell.

    `c' = f * c + i * tanh(W x + U h + b)` and `h' = o * tanh(c')`. Each of the gates i, f and o is
    `sigmoid(W x + U h + v * c + b)`, where o sees the new cell.

    Args:
        inputSize: The features of the input.
        outputSize: The features of `h` and `c`. By default `inputSize`.
        rho: How many steps backward can reach.
        cell2gate: False leaves out `v * c`.
        p: A dropout on `x` and `h`, whose mask lasts for a sequence.
        mono: Whether one such mask serves the whole batch.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    _kind: ClassVar[str] = "lstm"

    cell2gate: bool = True

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        cell2gate: bool | None = True,
        p: float | None = 0,
        mono: bool | None = False,
    ) -> None:
        super().__init__(inputSize, outputSize, rho, p, mono)
        self.cell2gate = cell2gate is not False
        self._wrap(self.buildModel())

    def buildModel(self) -> Module:
        """The step, from `[x, h, c]` to `[h, c]`."""
        vars(self).update(blueprints.lstm(self._design(), self.cell2gate))
        return self.recurrentModule

    def setStartState(self, startState: Activity = None) -> None:
        """Warns that `startState` has no effect, as it had none on this class in torch/rnn."""
        if startState is not None:
            warnings.warn("this LSTM ignores a start state, as in Torch7: RecLSTM takes one", stacklevel=2)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        vars(self).pop("startState", None)
        # Lua's clearState empties these, and leaves them in place.
        for name in ("userPrevOutput", "userPrevCell"):
            if isinstance(vars(self).get(name), Tensor) and not vars(self)[name].numel():
                del vars(self)[name]


@register("nn.FastLSTM")
class FastLSTM(LSTM):
    """One step of an LSTM without peepholes.

    `i, g, f, o = i2g(x) + o2g(h)`, `c' = sigmoid(f) * c + sigmoid(i) * tanh(g)` and `h' = sigmoid(o) * tanh(c')`.
    As in Lua, two settings of the class apply to new layers: `usenngraph` builds the step as a graph, and `bn` adds
    recurrent batch normalisation.

    Args:
        inputSize: The features of the input.
        outputSize: The features of `h` and `c`. By default `inputSize`.
        rho: How many steps backward can reach.
        eps: That of the batch normalisation.
        momentum: That of the batch normalisation.
        affine: That of the batch normalisation.
        p: A dropout on `x` and `h`, whose mask lasts for a sequence.
        mono: Whether one such mask serves the whole batch.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    usenngraph = False
    bn = False

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        eps: float | None = None,
        momentum: float | None = None,
        affine: bool | None = True,
        p: float | None = 0,
        mono: bool | None = False,
    ) -> None:
        self.eps = eps
        self.momentum = momentum
        self.affine = affine is not False
        super().__init__(inputSize, outputSize, rho, None, p, mono)

    def buildModel(self) -> Module:
        self.i2g, self.o2g = self._design().projections(blueprints.FAST_LSTM_GATES)
        if not (self.usenngraph or self.bn):
            return blueprints.fast_lstm(self.i2g, self.o2g, self.outputSize)  # type: ignore[no-any-return]
        batch_norm = (self.eps, self.momentum, self.affine) if self.bn else None
        return blueprints.fast_lstm_graph(self.i2g, self.o2g, self.outputSize, batch_norm)


@register("nn.GRU", when=_is_stepwise)
class GRU(_Built):
    """One step of a GRU: `h' = (1 - z) * tanh(W x + U (r * h) + b) + z * h`, with `r, z = sigmoid(i2g(x) + o2g(h))`.

    Args:
        inputSize: The features of the input.
        outputSize: The features of `h`.
        rho: How many steps backward can reach.
        p: A dropout on `x` and `h`, whose mask lasts for a sequence.
        mono: Whether one such mask serves the whole batch.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    _kind: ClassVar[str] = "reset_first_gru"

    def __init__(
        self, inputSize: int, outputSize: int, rho: int | None = None, p: float | None = 0, mono: bool | None = False
    ) -> None:
        super().__init__(inputSize, outputSize, rho, p, mono)
        self._wrap(self.buildModel())

    def buildModel(self) -> Module:
        """The step, from `[x, h]` to `h`."""
        self.i2g, self.o2g = self._design().projections(blueprints.GRU_GATES)
        return blueprints.gru(self._design(), self.i2g, self.o2g)  # type: ignore[no-any-return]

    def migrate(self, params: Sequence[Tensor]) -> None:
        """Take `params`, the parameters of a GRU without dropout, into this one, which has it."""
        if len(params) != 6 or len(self.parameters()[0]) != 9:
            raise ValueError("migrate copies the 6 parameters of a GRU without dropout into a GRU with it")
        (reset, update), (reset_bias, update_bias) = params[0].chunk(2), params[1].chunk(2)
        sources = [reset, reset_bias, update, update_bias, *params[2].chunk(2), *params[3:]]
        for mine, source in zip(self.parameters()[0], sources, strict=True):
            mine.copy_(source.view_as(mine))

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.outputSize}, {self.p:.2f})"


@register("nn.MuFuRu")
class MuFuRu(GRU):
    """One step of the multi-function recurrent unit: `h' = sum(softmax(W [x, h]) * op(h, v) for op in ops)`.

    The new feature is `v = sigmoid(V [x, r * h])`, where r is a reset gate.

    Args:
        inputSize: The features of the input.
        outputSize: The features of `h`.
        ops: Some of keep, replace, mul, diff, forget, sqrt_diff, max and min. By default all.
        rho: How many steps backward can reach.

    Shape: `(N, inputSize) -> (N, outputSize)`.
    """

    def __init__(
        self, inputSize: int, outputSize: int, ops: Sequence[str] | None = None, rho: int | None = None
    ) -> None:
        self.ops = list(ops or blueprints.MUFURU_OPERATIONS)
        if not set(self.ops) <= blueprints.MUFURU_OPERATIONS.keys():
            raise ValueError(f"the operations are {', '.join(blueprints.MUFURU_OPERATIONS)}, not {self.ops}")
        self.num_ops = len(self.ops)
        self.operations = [blueprints.MUFURU_OPERATIONS[name]() for name in self.ops]
        super().__init__(inputSize, outputSize, rho)

    def buildModel(self) -> Module:
        return blueprints.mufuru(self._design(), self.operations)  # type: ignore[no-any-return]

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.outputSize}) {{ {' '.join(self.ops)} }}"
