"""The LSTMs and GRUs that take one time step per forward: a vector, or a batch of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.recurrent import GATES_IGFO, fused_layer, reorder_gates
from ...nn.core.activity import Activity, describe
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from ...nn.core.tape import Tape
from .._shared.sequence_layer import MIN_FUSED_STEPS
from . import blueprints
from .blueprints import Design, outline
from .clones import is_altered
from .stepping import AbstractRecurrent, Steps

__all__ = ["GRU", "LSTM", "FastLSTM", "MuFuRu"]


@cache
def _known_steps() -> dict[Hashable, str]:
    design = Design(1, 1)
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        return {
            outline(blueprints.fast_lstm(*design.projections(4), 1)): "fast_lstm",
            outline(blueprints.fast_lstm_graph(*design.projections(4), 1)): "fast_lstm",
            outline(blueprints.lstm(design, False)["recurrentModule"]): "lstm",
            outline(blueprints.lstm(design, True)["recurrentModule"]): "peephole_lstm",
            outline(blueprints.gru(design, *design.projections(2))): "gru",
        }


def kind_of_step(module: Module) -> str | None:
    """Which of the constructors' steps `module` is, if it is one. Files may hold any module in their place."""
    return _known_steps().get(outline(module))


def as_batches(steps: Steps) -> Tensor | None:
    """The steps as one tensor (time, batch, features), if they are batches of vectors and worth fusing."""
    if len(steps) < MIN_FUSED_STEPS:
        return None
    if isinstance(steps, Tensor):
        return steps if steps.dim() == 3 else None
    alike = all(isinstance(step, Tensor) and step.dim() == 2 and step.shape == steps[0].shape for step in steps)
    return torch.stack(list(steps)) if alike else None


def stacked(steps: Steps) -> Tensor:
    return steps if isinstance(steps, Tensor) else torch.stack(list(steps))


class _Cell(AbstractRecurrent):
    _print_style: ClassVar[str] = "leaf"

    p: float = 0
    mono: bool = False

    def __init__(self, inputSize: int, outputSize: int | None, rho: int | None, p: Any, mono: bool | None) -> None:
        super().__init__(rho or 9999)
        self.inputSize = inputSize
        self.outputSize = outputSize or inputSize
        self.p = p or 0
        self.mono = bool(mono)

    def _design(self) -> Design:
        return Design(self.inputSize, self.outputSize, self.p, self.mono)

    def _zero_output(self, input: Activity) -> Tensor:
        if not isinstance(input, Tensor):
            raise ValueError("the input of a step must be a tensor: a Sequencer takes a whole sequence")
        return input.new_zeros(*input.shape[: input.dim() == 2], self.outputSize)

    def _previous_output(self, input: Activity, step: int) -> Tensor:
        previous: Tensor = super()._previous_output(input, step)
        if isinstance(input, Tensor) and input.dim() == previous.dim() == 2 and len(input) != len(previous):
            raise ValueError(f"the state is {describe(previous)}: call forget() before changing the batch size")
        return previous

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.outputSize})"


@register("nn.LSTM", when=lambda fields: {"recurrentModule", "outputSize"} <= fields.keys())
class LSTM(_Cell):
    """An LSTM whose gates also see the cell, unless `cell2gate` is false. The output gate sees the new cell.

    `p` is a dropout whose mask lasts for a sequence, and with `mono` for the whole batch.
    """

    _histories: ClassVar[tuple[str, ...]] = (*AbstractRecurrent._histories, "cells", "gradCells")
    _state_fields: ClassVar[tuple[str, ...]] = ("cell",)

    cells: dict[int, Tensor]
    gradCells: dict[int, Tensor]
    cell2gate: bool = True
    userPrevCell: Tensor | None = None
    userNextGradCell: Tensor | None = None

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

    def _cell(self, time: int) -> Tensor | None:
        if time:
            return self._recorded(self.cells, time)  # type: ignore[no-any-return]
        return self.cells.get(0) if self.userPrevCell is None else self.userPrevCell

    def _step_input(self, input: Activity, step: int) -> Activity:
        output, cell = self._previous_output(input, step), self._cell(step - 1)
        return [input, output, self._zero_output(input) if cell is None else cell]

    def _keep(self, result: Activity, step: int) -> None:
        self.outputs[step], self.cell = result
        self.cells[step] = self.cell

    def _cell_gradient(self, time: int) -> Tensor:
        if time != self.step - 1:
            return self._recorded(self.gradCells, time)  # type: ignore[no-any-return]
        given = self.gradCells.get(time) if self.userNextGradCell is None else self.userNextGradCell
        return torch.zeros_like(self.cells[time]) if given is None else given

    def _step_gradient(self, step: int) -> Activity:
        return [self._gradOutputs[step], self._cell_gradient(step)]

    def _pass_back(self, gradient: Activity, step: int) -> Activity:
        self.gradCells[step - 1] = gradient[2]
        if step == 1:
            self.userGradPrevCell = gradient[2]
        return super()._pass_back(gradient, step)

    def getHiddenState(self, step: int | None = None) -> Activity:
        """`[output, cell]` after `step`."""
        return [super().getHiddenState(step), self._cell(self._time(step))]

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        self.outputs[self._time(step)], self.cells[self._time(step)] = _pair(hiddenState)

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        return [super().getGradHiddenState(step), self._cell_gradient(self._time(step, of_gradient=True))]

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        time = self._time(step, of_gradient=True)
        self.gradOutputs[time], self.gradCells[time] = _pair(gradHiddenState)

    def clearState(self) -> LSTM:
        self.userPrevOutput = self.userPrevCell = None
        return super().clearState()

    def _before_type(self) -> None:
        self.clearState()

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # Lua's clearState empties these, and leaves them in place.
        for name in ("userPrevOutput", "userPrevCell"):
            if isinstance(vars(self).get(name), Tensor) and not vars(self)[name].numel():
                del vars(self)[name]


def _pair(state: Activity) -> Sequence[Tensor]:
    if not isinstance(state, list | tuple) or len(state) != 2:
        raise ValueError(f"the state of an LSTM is [output, cell], not {describe(state)}")
    return state


def _fused_lstm(x: Tensor, h: Tensor, c: Tensor, w_ih: Tensor, bias: Tensor, w_hh: Tensor) -> tuple[Tensor, ...]:
    return fused_layer("lstm", x, (h, c), *(reorder_gates(part, GATES_IGFO) for part in (w_ih, w_hh, bias)))


@register("nn.FastLSTM")
class FastLSTM(LSTM):
    """An LSTM without peepholes. `i2g` and `o2g` give the gates i, g, f, o. Under a Sequencer it runs fused.

    As in Lua, two settings of the class apply to new layers: `usenngraph` builds the step as a graph, and `bn` adds
    recurrent batch normalisation, with `eps`, `momentum` and `affine`.
    """

    usenngraph = False
    bn = False

    # The last fused run: its tape, its sequence, and the output and cell before it.
    _py_run: list[Any] | None = None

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
        self.i2g, self.o2g = self._design().projections(4)
        if not (self.usenngraph or self.bn):
            return blueprints.fast_lstm(self.i2g, self.o2g, self.outputSize)  # type: ignore[no-any-return]
        batch_norm = (self.eps, self.momentum, self.affine) if self.bn else None
        return blueprints.fast_lstm_graph(self.i2g, self.o2g, self.outputSize, batch_norm)

    def _can_fuse(self) -> bool:
        return type(self) is FastLSTM and not is_altered(self) and kind_of_step(self.recurrentModule) == "fast_lstm"

    def _forward_steps(self, inputs: Steps) -> Steps:
        x = as_batches(inputs) if self._can_fuse() else None
        if x is None:
            return super()._forward_steps(inputs)
        _, h, c = self._step_input(x[0], self.step)
        weights = self.parameters()[0]
        if x.shape[2] != weights[0].shape[1] or not h.shape == c.shape == (x.shape[1], weights[2].shape[1]):
            return super()._forward_steps(inputs)
        tape = Tape()
        outputs, _, self.cell = tape.forward(_fused_lstm, [x, h, c, *weights], self.train is not False)
        self._ran_at_once(outputs)
        self.cells[self.step - 1] = self.cell
        self._py_run = [tape, x, h, c]
        return outputs

    def _advance(self, steps: int) -> Activity:
        self._py_run = None
        return super()._advance(steps)

    def _backward_steps(self, inputs: Steps, gradOutputs: Steps, step: Pass) -> Steps:
        last = self.step - 1
        if self._py_run is None or len(inputs) != len(self._py_run[1]) or self._step_to_undo(step) != last:
            return super()._backward_steps(inputs, gradOutputs, step)
        tape, *sources = self._py_run
        seeds = [stacked(gradOutputs), self._from_later(last), self._cell_gradient(last)]
        gradients = tape.backward(_fused_lstm, sources, self.parameters(), seeds, step)
        return self._undone_at_once(self._pass_back(gradients, self.step - len(inputs)), step)

    def _replay(self) -> None:
        """Run the last fused sequence again step by step, for those who ask about single steps."""
        if self._py_run is not None:
            _, x, h, c = self._py_run
            progress = self.updateGradInputStep, self.accGradParametersStep, self.gradPrevOutput, self.rho, self.train
            self.step -= len(x)
            self._py_unrecorded, self.rho, self.train = self.step - 1, len(x), True
            self.outputs[self.step - 1], self.cells[self.step - 1] = h, c
            super()._forward_steps(x)
            self.updateGradInputStep, self.accGradParametersStep, self.gradPrevOutput, self.rho, self.train = progress

    def _cell(self, time: int) -> Tensor | None:
        if time and time not in self.cells:
            self._replay()
        return super()._cell(time)

    def _module_of(self, time: int) -> Module:
        self._replay()
        return super()._module_of(time)

    def forget(self) -> FastLSTM:
        self._py_run = None
        return super().forget()


@register("nn.GRU", when=lambda fields: {"recurrentModule", "outputSize"} <= fields.keys())
class GRU(_Cell):
    """`h = (1 - z) * tanh(W x + U (r * h) + b) + z * h`. `i2g` and `o2g` give the gates r and z.

    `p` is a dropout whose mask lasts for a sequence, and with `mono` for the whole batch.
    """

    def __init__(
        self, inputSize: int, outputSize: int, rho: int | None = None, p: float | None = 0, mono: bool | None = False
    ) -> None:
        super().__init__(inputSize, outputSize, rho, p, mono)
        self._wrap(self.buildModel())

    def buildModel(self) -> Module:
        """The step, from `[x, h]` to `h`."""
        self.i2g, self.o2g = self._design().projections(2)
        return blueprints.gru(self._design(), self.i2g, self.o2g)  # type: ignore[no-any-return]

    def migrate(self, params: Sequence[Tensor]) -> None:
        """Take the parameters of a GRU without dropout into this one, which has it."""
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
    """The multi-function recurrent unit, which learns to mix the `ops` of its state and a new feature. Batches only."""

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
