"""The layers that compute a whole sequence at once: (time, batch, features), or with `batchfirst` batch first."""

from __future__ import annotations

import math
from typing import Any, ClassVar, TypeVar

import torch.nn.functional as F
from torch import Tensor

from ... import nn
from ...nn.core.activity import Activity
from ...nn.core.container import Decorator
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from .._shared.description import Description, Masking, first_set
from .._shared.sequence_layer import SequenceLayer
from .blueprints import branches, chain
from .cells import GRU, FastLSTM
from .clones import Aliasing
from .known_steps import named_weights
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

    def maskZero(self: Self, v1: bool | None = True) -> Self:
        """Let a row of zeros in the input give zeros, and reset that row's state. `v1` is taken as true."""
        self.maskzero = True
        return self

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        if self.maskzero:
            raise ValueError("this class masks rows of zeros: its namesake in legacy_nn.packages.rnn2 takes a mask")

    def _batch_first(self) -> bool:
        return self.batchfirst

    def _masking(self) -> Masking | None:
        return Masking() if self.maskzero else None

    def description(self) -> Description:
        whole = super().description()
        given = first_set(self, "userPrevOutput", "userPrevCell") or whole.state.given
        return whole._replace(state=whole.state._replace(given=given))

    def _initial(self, name: str, batch: int) -> Tensor | None:
        given = self.userPrevCell if name == "c0" else self.userPrevOutput
        return super()._initial(name, batch) if given is None else given

    def _keep_output(self, output: Tensor) -> Tensor:
        self.userPrevOutput = self.userPrevCell = None
        self._output = output
        self.output = self._time_first(output)
        return self.output  # type: ignore[no-any-return]

    def _backward(self, input: Activity, gradOutput: Tensor, request: Pass) -> Activity:
        gradInput, of_states = self._differentiate(
            input, [gradOutput, self.gradPrevOutput, self.userNextGradCell], request
        )
        self.gradPrevOutput = self.userNextGradCell = None
        vars(self).update(zip(("userGradPrevOutput", "userGradPrevCell"), of_states, strict=False))
        return gradInput

    def _copied_into(self, layer: Any) -> Any:
        """The step layer `layer`, with copies of the weights and gradients."""
        step = layer.to(self.weight).recurrentModule
        for sources, targets in zip(self.parameters(), step.parameters(), strict=True):
            cell = self._cell(*sources)
            for (name, gate), target in named_weights(step, targets).items():
                target.copy_(cell.weights[name].chunk(len(cell.gates))[cell.gates.index(gate)])
        return layer


class _LSTM(_Layer):
    _kind: ClassVar[str] = "lstm"
    _histories: ClassVar[dict[str, str]] = {"h0": "_output", "c0": "cell"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = (*_BUFFERS, "cell", "grad_c0")

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int | None = None) -> None:
        super().__init__()
        self.inputsize = inputsize
        self.hiddensize = hiddensize
        self.outputsize = outputsize or hiddensize
        self._allocate()

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputsize, self.hiddensize, self.outputsize

    def _keep_output(self, output: Tensor) -> Tensor:
        # A decoder starts from its encoder's `cell[T]`. The fused kernels give no earlier cell, so those are NaN.
        self.cell: Tensor = F.pad(self.cell, (0, 0, 0, 0, len(output) - 1, 0), value=math.nan)
        return super()._keep_output(output)

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        vars(self).setdefault("hiddensize", self.outputsize)


@register("nn.SeqLSTM")
class SeqLSTM(_LSTM):
    """An LSTM over whole sequences.

    `i, f, o, g = [x[t], h[t - 1]] @ weight + bias`, `c[t] = sigmoid(f) * c[t - 1] + sigmoid(i) * tanh(g)` and
    `h[t] = sigmoid(o) * tanh(c[t])`.

    Args:
        inputsize: The features of a step of the input.
        hiddensize: The features of `h` and `c`.
        outputsize: Only SeqLSTMP can have another than `hiddensize`.

    Shape: `(T, N, inputsize) -> (T, N, hiddensize)`, or batch first with the field `batchfirst`. The input may be
    `[h0, x]` or `[c0, h0, x]`, with states of `(N, hiddensize)`.
    """

    def toFastLSTM(self) -> FastLSTM:
        """A FastLSTM with copies of the weights and gradients."""
        return self._copied_into(FastLSTM(self.inputsize, self.outputsize))  # type: ignore[no-any-return]


@register("nn.SeqLSTMP")
class SeqLSTMP(_LSTM):
    """A SeqLSTM whose output is projected before it is fed back: `h[t] = (sigmoid(o) * tanh(c[t])) @ weightO`.

    Args:
        inputsize: The features of a step of the input.
        hiddensize: The features of `c`.
        outputsize: The features of `h`.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`, or as SeqLSTM takes its input otherwise.
    """

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int) -> None:
        self._add_projection(hiddensize, outputsize)
        super().__init__(inputsize, hiddensize, outputsize)


@register("nn.SeqGRU")
class SeqGRU(_Layer):
    """A GRU over whole sequences, which resets the state before the matrix.

    `h[t] = (1 - z) * tanh([x[t], r * h[t - 1]] @ W + b) + z * h[t - 1]`, where the gates r and z are sigmoids of
    `[x[t], h[t - 1]] @ W + b`. The columns of `weight` are those of r, z and the candidate.

    Args:
        inputSize: The features of a step of the input.
        outputSize: The features of `h`.

    Shape: `(T, N, inputSize) -> (T, N, outputSize)`, or batch first with the field `batchfirst`. The input may be
    `[h0, x]`, with `h0` of `(N, outputSize)`.
    """

    _kind: ClassVar[str] = "reset_first_gru"
    _histories: ClassVar[dict[str, str]] = {"h0": "_output"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = _BUFFERS

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__()
        self.inputSize = inputSize
        self.outputSize = outputSize
        self._allocate()

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputSize, self.outputSize, self.outputSize

    def toGRU(self) -> GRU:
        """A GRU with copies of the weights and gradients."""
        return self._copied_into(GRU(self.inputSize, self.outputSize))  # type: ignore[no-any-return]


@register("nn.SeqBRNN")
class SeqBRNN(Decorator, Aliasing):
    """A SeqLSTM in each direction: `y = merge([forward(x), reversed(backward(reversed(x)))])`.

    Args:
        inputDim: The features of a step of the input.
        hiddenDim: The features of each direction's output.
        batchFirst: Whether the input and output are `(N, T, ...)`.
        merge: By default CAddTable.

    Shape: `(T, N, inputDim) -> (T, N, hiddenDim)`, with the default `merge`.
    """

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
