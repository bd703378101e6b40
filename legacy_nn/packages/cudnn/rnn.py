"""cuDNN's recurrent layers, whose equations and order of gates are PyTorch's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from ...functional.recurrent import fused_rnn
from ...nn.core.activity import Activity, describe
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from ...nn.core.tape import Tape
from .._shared.description import GATES, Cell, Description, State, first_set

__all__ = ["BGRU", "BLSTM", "GRU", "LSTM", "RNN", "RNNReLU", "RNNTanh"]

_KINDS = {"CUDNN_LSTM": "lstm", "CUDNN_GRU": "gru", "CUDNN_RNN_TANH": "rnn_tanh", "CUDNN_RNN_RELU": "rnn_relu"}
_WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias", "bias_hh")


@register("cudnn.RNN")
class RNN(Module):
    """Layers of a recurrent net, whose field `mode` chooses the cell. By default that is RNNReLU's.

    The flat `weight` holds the input and recurrent matrix of each layer and direction, and then the biases of
    those matrices in the same order. With the field `inputMode = "CUDNN_SKIP_INPUT"`, the first layer adds the input
    itself to each gate. Its input matrices are then left out, or in files of cuDNN 5 are there but unused.
    Set `hiddenInput` and `cellInput` to begin with a state, and read the last from `hiddenOutput` and `cellOutput`.

    Args:
        inputSize: The features of a step of the input.
        hiddenSize: The features of the state of each layer and direction.
        numLayers: The number of layers.
        batchFirst: Whether the input and output are `(N, T, ...)`.
        dropout: The dropout between the layers.
        rememberStates: Whether each forward goes on from the last.

    Shape: `(T, N, inputSize) -> (T, N, directions * hiddenSize)`. The input may be what `packPaddedSequence` gives.
    """

    _new_mode: ClassVar[str] = "CUDNN_RNN_RELU"
    _new_directions: ClassVar[int] = 1
    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradOutput", "reserve", "dropoutStates")

    _py_tape: Tape | None = None

    weight: Tensor
    numDirections: int = 1
    bidirectional: str = "CUDNN_UNIDIRECTIONAL"
    inputMode: str = "CUDNN_LINEAR_INPUT"
    datatype: str = "CUDNN_DATA_FLOAT"
    dropout: float = 0
    batchFirst: bool = False
    rememberStates: bool = False
    seed: int = 0x01234567
    seqLength: int = 1
    miniBatch: int = 1
    sync: bool = True
    hiddenInput: Tensor | None = None
    cellInput: Tensor | None = None
    hiddenOutput: Tensor | None = None
    cellOutput: Tensor | None = None
    gradHiddenOutput: Tensor | None = None
    gradCellOutput: Tensor | None = None

    def __init__(
        self,
        inputSize: int,
        hiddenSize: int,
        numLayers: int,
        batchFirst: bool | None = False,
        dropout: float | None = 0,
        rememberStates: bool | None = False,
    ) -> None:
        super().__init__()
        self.inputSize = inputSize
        self.hiddenSize = hiddenSize
        self.numLayers = numLayers
        self.mode = self._new_mode
        self.numDirections = self._new_directions
        self.bidirectional = "CUDNN_BIDIRECTIONAL" if self.numDirections == 2 else "CUDNN_UNIDIRECTIONAL"
        self.batchFirst = bool(batchFirst)
        self.dropout = dropout or 0
        self.rememberStates = bool(rememberStates)
        self.train = True
        self.weight = torch.empty(0)
        self.reset()

    def _skips_input(self) -> bool:
        return self.inputMode == "CUDNN_SKIP_INPUT"

    def _shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the pieces of `weight`, in order."""
        if self.mode not in _KINDS or not (self._skips_input() or self.inputMode == "CUDNN_LINEAR_INPUT"):
            raise ValueError(f"cuDNN has no mode {self.mode} with the input mode {self.inputMode}")
        if self.numDirections != (2 if self.bidirectional == "CUDNN_BIDIRECTIONAL" else 1):
            raise ValueError(f"{self.bidirectional} does not fit numDirections = {self.numDirections}")
        if self._skips_input() and self.inputSize != self.hiddenSize:
            raise ValueError(f"CUDNN_SKIP_INPUT needs an inputSize of {self.hiddenSize}, not {self.inputSize}")
        rows, directions = len(GATES[_KINDS[self.mode]]) * self.hiddenSize, self.numDirections

        def shapes(first: int) -> list[tuple[int, ...]]:
            inputs = [first] * directions + [self.hiddenSize * directions] * directions * (self.numLayers - 1)
            matrices = [(rows, columns) for size in inputs for columns in (size, self.hiddenSize)]
            return [*matrices, *[(rows,)] * len(matrices)]

        # Up to cuDNN 5.1 the skipped matrices still took their room, which only the length of `weight` shows.
        full = shapes(self.inputSize)
        return shapes(0) if self._skips_input() and self.weight.numel() != sum(map(math.prod, full)) else full

    def _unflattened(self, weight: Tensor) -> list[list[Tensor]]:
        """The two matrices and two biases of each layer and direction, as views of `weight`."""
        shapes = self._shapes()
        sizes = [math.prod(shape) for shape in shapes]
        if weight.shape != (sum(sizes),):
            raise ValueError(f"the weight is {describe(weight)}, but the layer's sizes call for {sum(sizes)} numbers")
        pieces = [piece.view(shape) for piece, shape in zip(weight.split(sizes), shapes, strict=True)]
        matrices, biases = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
        return [[*matrices[i : i + 2], *biases[i : i + 2]] for i in range(0, len(matrices), 2)]

    def _cells(self, weight: Tensor) -> list[Cell]:
        layers = [dict(zip(_WEIGHT_NAMES, pieces, strict=True)) for pieces in self._unflattened(weight)]
        kind = _KINDS[self.mode]
        for first in layers[: self.numDirections] if self._skips_input() else ():
            identity = torch.eye(self.hiddenSize, dtype=weight.dtype, device=weight.device)
            first["weight_ih"] = identity.repeat(len(GATES[kind]), 1)
        return [Cell(kind, GATES[kind], weights) for weights in layers]

    def description(self) -> Description:
        """The layer's kind, the weights of each level and direction by name, and its state."""
        state = State("never", given=first_set(self, "hiddenInput", "cellInput"))
        if self.rememberStates:
            last = [self.hiddenOutput, self.cellOutput][: 2 if self.mode == "CUDNN_LSTM" else 1]
            known = [part for part in last if part is not None and part.dim() == 3]
            # Torch7's resetStates leaves zeros, which are no state.
            goes_on = len(known) == len(last) and any(part.any() for part in known)
            state = State("always", known if goes_on else [], restarts=True)
        return Description(self._cells(self.weight), state=state, batch_first=self.batchFirst)

    def reset(self, stdv: float | None = None) -> RNN:
        """Uniform weights within `stdv`. After a change of a mode or of the sizes, this also resizes `weight`."""
        bound = 1 / math.sqrt(self.hiddenSize) if stdv is None else stdv
        self.weight.resize_(sum(map(math.prod, self._shapes()))).uniform_(-bound, bound)
        self._gradient("gradWeight", self.weight).zero_()
        return self

    def _by_gate(self, pair: slice) -> list[list[Tensor]]:
        layers = self._unflattened(self.weight)
        return [[gate.view(-1) for part in layer[pair] for gate in part.split(self.hiddenSize)] for layer in layers]

    def weights(self) -> list[list[Tensor]]:
        """For each layer and direction, a flat view of each gate's input matrix, and then of its recurrent one."""
        return self._by_gate(slice(0, 2))

    def biases(self) -> list[list[Tensor]]:
        """The biases, in the order of `weights`."""
        return self._by_gate(slice(2, 4))

    def setSync(self, sync: bool) -> None:
        """Keep `sync` for saving. It has no effect here."""
        self.sync = sync

    def resetStates(self) -> None:
        """Let the next forward begin with zeros."""
        self.hiddenInput = self.cellInput = self.gradHiddenOutput = self.gradCellOutput = None
        self.hiddenOutput = self.cellOutput = None

    @staticmethod
    def packPaddedSequence(input: Tensor, lengths: Sequence[int], batchFirst: bool | None = False) -> list[Any]:
        """`[rows, batch size at each step]` for the padded `input`, time first unless `batchFirst`.

        Its sequences have `lengths`, from longest to shortest.
        """
        packed = pack_padded_sequence(input, list(lengths), bool(batchFirst))
        return [packed.data, packed.batch_sizes.tolist()]

    @staticmethod
    def padPackedSequence(seq: Sequence[Any], batchFirst: bool | None = False) -> tuple[Tensor, list[int]]:
        """The padded sequences of the packed `seq`, time first unless `batchFirst`, and their lengths."""
        padded, lengths = pad_packed_sequence(PackedSequence(seq[0], torch.tensor(seq[1])), bool(batchFirst))
        return padded, lengths.tolist()

    def _unpacked(self, input: Activity) -> tuple[Tensor, Tensor | None, tuple[int, int, int]]:
        """The sequence as the kernel takes it, the batch sizes if it is packed, and the shape of a state."""
        if isinstance(input, Tensor):
            if input.dim() != 3 or input.shape[2] != self.inputSize:
                order = "batch x time" if self.batchFirst else "time x batch"
                raise ValueError(f"the input must be {order} x {self.inputSize}")
            x, batch_sizes = input.transpose(0, 1) if self.batchFirst else input, None
            batch = x.shape[1]
        else:
            x, sizes = input
            if x.shape != (sum(sizes), self.inputSize) or list(sizes) != sorted(sizes, reverse=True):
                raise ValueError(f"a packed input must be {sum(sizes)} x {self.inputSize}, with falling batch sizes")
            batch_sizes, batch = torch.tensor(sizes, dtype=torch.int64, device="cpu"), sizes[0]
        return x, batch_sizes, (self.numLayers * self.numDirections, batch, self.hiddenSize)

    def _states(self, x: Tensor, shape: tuple[int, ...]) -> list[Tensor]:
        given = [self.hiddenInput, self.cellInput][: 2 if self.mode == "CUDNN_LSTM" else 1]
        if any(state is not None and state.shape != shape for state in given):
            raise ValueError(f"hiddenInput and cellInput must be {'x'.join(map(str, shape))}")
        return [x.new_zeros(shape) if state is None else state for state in given]

    def _dropout(self) -> float:
        return self.dropout if self.train and self.numLayers > 1 else 0

    def _run(self, batch_sizes: Tensor | None, x: Tensor, *states_and_weight: Tensor) -> tuple[Tensor, ...]:
        *states, weight = states_and_weight
        cells = self._cells(weight)
        pieces = [cell.weights[name] for cell in cells for name in _WEIGHT_NAMES]
        return fused_rnn(cells[0].kind, x, states, pieces, self._dropout(), self.numDirections == 2, batch_sizes)

    def updateOutput(self, input: Activity) -> Tensor:
        x, batch_sizes, shape = self._unpacked(input)
        if self.rememberStates:
            # As in Lua, another batch size starts afresh.
            self.hiddenInput, self.cellInput = (
                state if state is not None and state.shape == shape else None
                for state in (self.hiddenOutput, self.cellOutput)
            )
        self._py_states = self._states(x, shape)
        self._py_tape = Tape()
        sources = [x, *self._py_states, self.weight]
        output, self.hiddenOutput, *cell = self._py_tape.forward(
            partial(self._run, batch_sizes), sources, bool(self.train)
        )
        self.cellOutput = cell[0] if cell else torch.zeros_like(self.hiddenOutput)
        # A copy where it is random, since an in-place layer would spoil the one record of the draw.
        output = output.clone() if self._dropout() else output
        self.output = output.transpose(0, 1) if self.batchFirst and batch_sizes is None else output
        return self.output

    def _backward(self, input: Activity, gradOutput: Tensor, request: Pass) -> Tensor:
        x, batch_sizes, shape = self._unpacked(input)
        tape = self._py_tape = self._py_tape or Tape()
        states = vars(self).get("_py_states") or self._states(x, shape)
        if self._dropout() and request.wants_input and not tape.holds([x, *states, self.weight]):
            raise ValueError("with dropout, each backward needs its own forward, of the same input and weights")
        transposed = self.batchFirst and batch_sizes is None
        seeds = [gradOutput.transpose(0, 1) if transposed else gradOutput, self.gradHiddenOutput, self.gradCellOutput]
        gradInput, self.gradHiddenInput, *cell = tape.backward(
            partial(self._run, batch_sizes), [x, *states], self.parameters(), seeds[: 1 + len(states)], request
        )
        self.gradCellInput = cell[0] if cell else torch.zeros_like(self.gradHiddenInput)
        return gradInput.transpose(0, 1) if transposed else gradInput

    def clearState(self) -> RNN:
        self._py_tape, self._py_states = None, []
        return super().clearState()

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Torch7 writes into these.
        for name in ("hiddenOutput", "cellOutput", "gradHiddenInput", "gradCellInput", "reserve"):
            fields[name] = self._empty() if fields.get(name) is None else fields[name].clone()
        return fields

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.hiddenSize}, {self.numLayers} layer{'s' * (self.numLayers != 1)})"


@register("cudnn.RNNReLU")
class RNNReLU(RNN):
    """`h[t] = relu(W x[t] + U h[t - 1] + biases)`. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, hiddenSize)`.
    """


@register("cudnn.RNNTanh")
class RNNTanh(RNN):
    """`h[t] = tanh(W x[t] + U h[t - 1] + biases)`. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, hiddenSize)`.
    """

    _new_mode: ClassVar[str] = "CUDNN_RNN_TANH"


@register("cudnn.LSTM")
class LSTM(RNN):
    """What torch.nn.LSTM computes. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, hiddenSize)`.
    """

    _new_mode: ClassVar[str] = "CUDNN_LSTM"


@register("cudnn.GRU")
class GRU(RNN):
    """What torch.nn.GRU computes. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, hiddenSize)`.
    """

    _new_mode: ClassVar[str] = "CUDNN_GRU"


@register("cudnn.BLSTM")
class BLSTM(RNN):
    """An LSTM in both directions, with their outputs joined. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, 2 * hiddenSize)`.
    """

    _new_mode: ClassVar[str] = "CUDNN_LSTM"
    _new_directions: ClassVar[int] = 2


@register("cudnn.BGRU")
class BGRU(RNN):
    """A GRU in both directions, with their outputs joined. The arguments are RNN's.

    Shape: `(T, N, inputSize) -> (T, N, 2 * hiddenSize)`.
    """

    _new_mode: ClassVar[str] = "CUDNN_GRU"
    _new_directions: ClassVar[int] = 2
