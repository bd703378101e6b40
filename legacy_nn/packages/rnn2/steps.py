"""One step of an LSTM or a GRU, as a function of the input and the state."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ...nn.core.activity import Activity, describe
from ...nn.core.module import Pass
from ...nn.core.registry import register
from ...nn.core.tape import Tape
from .._shared.description import Masking
from .._shared.packed_cell import PackedCell
from .._shared.zero_mask import checked_mask

__all__ = ["StepGRU", "StepLSTM"]

Self = TypeVar("Self", bound="MaskableCell")


class MaskableCell(PackedCell):
    """The sizes and the masking that a step has in common with the layer for whole sequences."""

    maskzero: bool = False
    # Whether `zeroMask` marks the padding, in place of rows of zeros.
    v2: bool = False
    zeroMask: Tensor | bool | None = None

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int | None = None) -> None:
        super().__init__()
        self.inputsize = inputsize
        self.outputsize = outputsize or hiddensize
        if self._kind == "lstm":
            self.hiddensize = hiddensize
        if outputsize:
            self._add_projection(hiddensize, outputsize)
        self.v2 = True
        self._allocate()

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputsize, vars(self).get("hiddensize", self.outputsize), self.outputsize

    def maskZero(self: Self, v1: bool | None = None) -> Self:
        """Give padding zeros for an output and a state: that of `setZeroMask`, or with `v1` the rows of all zeros."""
        self.maskzero, self.v2 = True, not v1
        return self

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Mark the padding: `zeroMask` is true for it, or is False if there is none. It counts after `maskZero`."""
        self.zeroMask = checked_mask(zeroMask)

    def _masking(self) -> Masking | None:
        if self.maskzero and self.v2:
            return Masking(is_given=True, mask=self.zeroMask)
        return Masking() if self.maskzero and self.zeroMask is not False else None

    def _summary(self) -> str:
        return "({} -> {} -> {})".format(*self._sizes()) if self._projects() else super()._summary()


class _Step(MaskableCell):
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("gates",)
    _state_fields: ClassVar[tuple[str, ...]] = ("hidden",)

    def _checked(self, input: Activity) -> list[Tensor]:
        """`[x, h]`, or for an LSTM `[x, h, c]`."""
        inputs, hidden, outputs = self._sizes()
        sizes = [inputs, outputs, hidden] if self._kind == "lstm" else [inputs, outputs]
        parts = list(input) if isinstance(input, list | tuple) else []
        shapes = [tuple(part.shape) if isinstance(part, Tensor) else () for part in parts]
        if not shapes or shapes != [(*shapes[0][:1], size) for size in sizes]:
            wanted = ", ".join(f"batch x {size}" for size in sizes)
            raise ValueError(f"a step takes {{{wanted}}}, not {describe(input)}")
        return parts

    def _advance(self, padding: Tensor | None, x: Tensor, *state_and_weights: Tensor) -> tuple[Tensor, ...]:
        return self._run(None if padding is None else padding[None], x[None], *state_and_weights)[1:]

    def updateOutput(self, input: Activity) -> Activity:
        parts, self._py_tape = self._checked(input), Tape()
        advance = partial(self._advance, self._padding(parts[0]))
        state = self._py_tape.forward(advance, [*parts, *self._weights()], self.train is not False)
        self.output = list(state) if self._kind == "lstm" else state[0]
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        parts, self._py_tape = self._checked(input), self._py_tape or Tape()
        seeds = list(gradOutput) if isinstance(gradOutput, list | tuple) else [gradOutput]
        if len(seeds) != len(parts) - 1:
            raise ValueError(f"gradOutput is {describe(gradOutput)}, but the output is {describe(self.output)}")
        advance = partial(self._advance, self._padding(parts[0]))
        return self._py_tape.backward(advance, parts, self.parameters(), seeds, request)

    def _saved_fields(self) -> dict[str, Any]:
        def buffers(count: int) -> list[Tensor]:
            return [self._empty() for _ in range(count)]

        # Torch7 writes into a tensor for each part of these.
        tables = {"output": buffers(2), "gradInput": buffers(3)} if self._kind == "lstm" else {"gradInput": buffers(2)}
        return super()._saved_fields() | tables


@register("nn.StepLSTM")
class StepLSTM(_Step):
    """One step of an LSTM, which keeps no state itself.

    `i, f, o, g = [x, h] @ weight + bias`, `c' = sigmoid(f) * c + sigmoid(i) * tanh(g)` and
    `h' = sigmoid(o) * tanh(c')`, or with a projection `h' = (sigmoid(o) * tanh(c')) @ weightO`.

    Args:
        inputsize: The features of `x`.
        hiddensize: The features of `c`, and without a projection of `h`.
        outputsize: The features of `h`, if it is to be projected.

    Shape: `[(N, inputsize), (N, outputsize), (N, hiddensize)] -> [(N, outputsize), (N, hiddensize)]`.
    """

    _kind: ClassVar[str] = "lstm"


@register("nn.StepGRU")
class StepGRU(_Step):
    """One step of a GRU, which keeps no state itself: `h' = (1 - z) * tanh([x, r * h] @ W + b) + z * h`.

    The gates r and z are sigmoids of `[x, h] @ W + b`. The columns of `weight` are those of r, z and the candidate.

    Args:
        inputsize: The features of `x`.
        outputsize: The features of `h`.

    Shape: `[(N, inputsize), (N, outputsize)] -> (N, outputsize)`.
    """

    _kind: ClassVar[str] = "reset_first_gru"

    def __init__(self, inputsize: int, outputsize: int) -> None:
        super().__init__(inputsize, outputsize)
