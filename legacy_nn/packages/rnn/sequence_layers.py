"""The layers that compute a whole sequence at once: (time, batch, features), or with `batchfirst` batch first."""

from __future__ import annotations

import math
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ... import nn
from ...functional.recurrent import gru_steps, reorder_gates
from ...nn.core.activity import Activity
from ...nn.core.container import Decorator
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from .._shared.sequence_layer import SequenceLayer, lstm
from .blueprints import branches, chain
from .cells import GRU, FastLSTM
from .clones import Aliasing
from .layers import SeqReverseSequence
from .sequencers import ForgettingBetweenModes

__all__ = ["SeqBRNN", "SeqGRU", "SeqLSTM", "SeqLSTMP"]

Self = TypeVar("Self", bound="_Layer")
_BUFFERS = ("gates", "buffer1", "buffer2", "buffer3", "grad_a_buffer", "grad_h0", "grad_x")


class _Layer(ForgettingBetweenModes, SequenceLayer):
    """`userPrevOutput` and `userPrevCell` give the next forward its state. `gradPrevOutput` and `userNextGradCell`
    give the next backward the gradient of the final state, and it leaves that of the initial one in
    `userGradPrevOutput` and `userGradPrevCell`."""

    _history_time: ClassVar[int] = 0
    _state_fields: ClassVar[tuple[str, ...]] = ("_output", "_grad_x", "next_h", "grad_next_h", "_hidden")

    batchfirst: bool = False
    maskzero: bool = False
    userPrevOutput: Tensor | None = None
    userPrevCell: Tensor | None = None
    gradPrevOutput: Tensor | None = None
    userNextGradCell: Tensor | None = None

    def maskZero(self: Self) -> Self:
        """Let a row of zeros in the input give zeros, and reset that row's state."""
        self.maskzero = True
        return self

    def _batch_first(self) -> bool:
        return self.batchfirst

    def _remembers(self) -> bool:
        return self.hasMemory()

    def _initial(self, name: str) -> Tensor | None:
        given = self.userPrevCell if name == "c0" else self.userPrevOutput
        return super()._initial(name) if given is None else given

    def _keep_output(self, output: Tensor) -> Tensor:
        self.userPrevOutput = self.userPrevCell = None
        self._output = output
        self.output = self._time_first(output)
        return self.output  # type: ignore[no-any-return]

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        gradInput, of_states = self._differentiate(
            input, [gradOutput, self.gradPrevOutput, self.userNextGradCell], step
        )
        self.gradPrevOutput = self.userNextGradCell = None
        vars(self).update(zip(("userGradPrevOutput", "userGradPrevCell"), of_states, strict=False))
        return gradInput

    def _copy_into(self, cell: Any, pieces: Any) -> Any:
        """`cell`, with the weights and gradients that `pieces(input matrix, recurrent matrix, bias)` lists."""
        inputs = self._sizes()[0]
        for targets, (weight, bias) in zip(cell.to(self.weight).parameters(), self.parameters(), strict=True):
            for target, source in zip(targets, pieces(weight[:inputs].t(), weight[inputs:].t(), bias), strict=True):
                target.copy_(source)
        return cell


class _LSTM(_Layer):
    _gates: ClassVar[int] = 4
    _histories: ClassVar[dict[str, str]] = {"h0": "_output", "c0": "cell"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = (*_BUFFERS, "cell", "grad_c0")

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int | None = None) -> None:
        super().__init__()
        self.inputsize = inputsize
        self.hiddensize = hiddensize
        self.outputsize = outputsize or hiddensize
        self._allocate(*self._sizes())

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputsize, self.hiddensize, self.outputsize

    def _run(self, x: Tensor, *states_and_weights: Tensor) -> tuple[Tensor, ...]:
        h, c, weight, bias, *projection = states_and_weights
        return lstm(x, h, c, weight, bias, projection[0] if projection else None, self.maskzero)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        vars(self).setdefault("hiddensize", self.outputsize)


@register("nn.SeqLSTM")
class SeqLSTM(_LSTM):
    """An LSTM with the gates i, f, o, g. The input is `x`, `[h0, x]` or `[c0, h0, x]`."""

    def toFastLSTM(self) -> FastLSTM:
        """A FastLSTM with copies of the weights and gradients."""
        return self._copy_into(  # type: ignore[no-any-return]
            FastLSTM(self.inputsize, self.outputsize),
            lambda w_ih, w_hh, bias: [reorder_gates(part, (0, 3, 1, 2)) for part in (w_ih, bias, w_hh)],
        )


@register("nn.SeqLSTMP")
class SeqLSTMP(_LSTM):
    """A SeqLSTM whose output is projected by `weightO` (hiddensize, outputsize) before it is fed back."""

    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (*Module._parameter_fields, ("weightO", "gradWeightO"))

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int) -> None:
        self.weightO = torch.empty(hiddensize, outputsize)
        self.gradWeightO = torch.zeros_like(self.weightO)
        super().__init__(inputsize, hiddensize, outputsize)

    def reset(self, stdv: float | None = None) -> SeqLSTMP:
        super().reset(1 / math.sqrt(self.hiddensize + self.inputsize) if stdv is None else stdv)
        self.weightO.normal_(0, 1 / math.sqrt(self.hiddensize + self.outputsize) if stdv is None else stdv)
        return self


@register("nn.SeqGRU")
class SeqGRU(_Layer):
    """A GRU with the gates r, z, g, which resets the state before the matrix. The input is `x` or `[h0, x]`."""

    _gates: ClassVar[int] = 3
    _histories: ClassVar[dict[str, str]] = {"h0": "_output"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = _BUFFERS

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self.inputSize = inputSize
        self.outputSize = outputSize
        self._allocate(*self._sizes())

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputSize, self.outputSize, self.outputSize

    def _run(self, x: Tensor, *states_and_weights: Tensor) -> tuple[Tensor, ...]:
        h, weight, bias = states_and_weights
        return gru_steps(x, h, weight, bias, self.maskzero)

    def toGRU(self) -> GRU:
        """A GRU with copies of the weights and gradients."""
        parts = slice(0, 2 * self.outputSize), slice(2 * self.outputSize, None)
        return self._copy_into(  # type: ignore[no-any-return]
            GRU(self.inputSize, self.outputSize),
            lambda w_ih, w_hh, bias: [tensor[part] for part in parts for tensor in (w_ih, bias, w_hh)],
        )


@register("nn.SeqBRNN")
class SeqBRNN(Decorator, Aliasing):
    """A SeqLSTM in each direction. By default their outputs are added."""

    def __init__(
        self, inputDim: int, hiddenDim: int, batchFirst: bool | None = False, merge: Module | None = None
    ) -> None:
        self.forwardModule = SeqLSTM(inputDim, hiddenDim)
        self.backwardModule = SeqLSTM(inputDim, hiddenDim)
        self.merge = merge or nn.CAddTable()
        self.dim = 1
        backward = chain(SeqReverseSequence(1), self.backwardModule, SeqReverseSequence(1))
        self.module = chain(branches(self.forwardModule, backward), self.merge)
        if batchFirst:
            self.module.insert(nn.Transpose((1, 2)), 1).add(nn.Transpose((1, 2)))
        super().__init__(self.module)
