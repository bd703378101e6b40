"""The layers that compute a whole sequence (time, batch, features) at once."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ...nn.core.activity import Activity
from ...nn.core.module import Pass
from ...nn.core.registry import register
from .._shared.description import Description
from .._shared.sequence_layer import SequenceLayer
from ..rnn.sequencers import ForgettingBetweenModes
from .cells import RecGRU, RecLSTM
from .steps import MaskableCell

__all__ = ["SeqGRU", "SeqLSTM", "SeqLSTMP"]

Self = TypeVar("Self", bound="_Layer")
_BUFFERS = ("gates", "buffer1", "buffer2", "buffer3", "grad_a_buffer")


class _Layer(ForgettingBetweenModes, MaskableCell, SequenceLayer):
    """`grad_hT` and `grad_cT` give backward the gradient of the final state, and take that of the initial one."""

    _is_namesake: ClassVar[bool] = True
    _history_time: ClassVar[int] = 0
    _state_fields: ClassVar[tuple[str, ...]] = ("_hidden", "grad_hidden")

    grad_hT: Tensor | None = None
    grad_cT: Tensor | None = None

    def description(self) -> Description:
        whole = super().description()
        return whole._replace(state=whole.state._replace(restarts=True))

    def _initial(self, name: str, batch: int) -> Tensor | None:
        remembered = super()._initial(name, batch)
        return remembered if remembered is not None and len(remembered) == batch else None

    def _keep_output(self, output: Tensor) -> Tensor:
        self.output = output
        return output

    def _backward(self, input: Activity, gradOutput: Tensor, request: Pass) -> Activity:
        of_final = [self.grad_hT, self.grad_cT]
        gradInput, of_initial = self._differentiate(input, [gradOutput, *of_final], request)
        for given, gradient in zip(of_final, of_initial, strict=False):
            if given is not None and request.wants_input:
                given.copy_(gradient)
        return gradInput

    def setStartState(self, startState: Activity = None) -> None:
        """Warns that `startState` has no effect, as it had none in torch/rnn."""
        if startState is not None:
            warnings.warn("as in Torch7, this layer ignores a start state: RecLSTM and RecGRU take one", stacklevel=2)

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        """`setStartState(hiddenState)`, for the `step` 0 alone."""
        if step != 0:
            raise ValueError("a layer for whole sequences has no state to set between its steps")
        self.setStartState(hiddenState)

    def clearState(self: Self) -> Self:
        self.zeroMask = None
        self.resetStates()
        return super().clearState()

    def _before_type(self) -> None:
        self.zeroMask = None

    def _copied_into(self, layer: Any) -> Any:
        """The step layer `layer`, with copies of the weights and gradients, and masking as this one does."""
        for sources, targets in zip(self.parameters(), layer.to(self.weight).parameters(), strict=True):
            for source, target in zip(sources, targets, strict=True):
                target.copy_(source)
        return layer.maskZero(not self.v2) if self.maskzero else layer


def _is_of_2017(fields: Mapping[str, Any]) -> bool:
    return "v2" in fields


@register("nn.SeqLSTM", when=_is_of_2017)
class SeqLSTM(_Layer):
    """A StepLSTM along a whole sequence. With `remember`, it goes on from the last forward of the same batch size.

    `i, f, o, g = [x[t], h[t - 1]] @ weight + bias`, `c[t] = sigmoid(f) * c[t - 1] + sigmoid(i) * tanh(g)` and
    `h[t] = sigmoid(o) * tanh(c[t])`, times `weightO` if there is a projection.

    Args:
        inputsize: The features of a step of the input.
        hiddensize: The features of `c`, and without a projection of `h`.
        outputsize: The features of `h`, if it is to be projected.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`. A zero mask is `(T, N)`.
    """

    _kind: ClassVar[str] = "lstm"
    _histories: ClassVar[dict[str, str]] = {"h0": "output", "c0": "cell"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = (*_BUFFERS, "cell")

    def _before_type(self) -> None:
        self.clearState()

    def toRecLSTM(self) -> RecLSTM:
        """A RecLSTM with copies of the weights and gradients."""
        layer = RecLSTM(self.inputsize, self.hiddensize, self.outputsize if self._projects() else None)
        return self._copied_into(layer)  # type: ignore[no-any-return]


@register("nn.SeqLSTMP", when=_is_of_2017)
class SeqLSTMP(SeqLSTM):
    """A SeqLSTM with a projection: `h[t] = (sigmoid(o) * tanh(c[t])) @ weightO`. The arguments are SeqLSTM's.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`.
    """

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int) -> None:
        super().__init__(inputsize, hiddensize, outputsize)


@register("nn.SeqGRU", when=lambda fields: _is_of_2017(fields) or "inputsize" in fields)
class SeqGRU(_Layer):
    """A StepGRU along a whole sequence: `h[t] = (1 - z) * tanh([x[t], r * h[t - 1]] @ W + b) + z * h[t - 1]`.

    With `remember`, it goes on from the last forward of the same batch size.

    Args:
        inputsize: The features of a step of the input.
        outputsize: The features of `h`.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`. A zero mask is `(T, N)`.
    """

    _kind: ClassVar[str] = "reset_first_gru"
    _histories: ClassVar[dict[str, str]] = {"h0": "output"}
    _torch7_buffers: ClassVar[tuple[str, ...]] = _BUFFERS

    def __init__(self, inputsize: int, outputsize: int) -> None:
        super().__init__(inputsize, outputsize)

    def toRecGRU(self) -> RecGRU:
        """A RecGRU with copies of the weights and gradients."""
        return self._copied_into(RecGRU(self.inputsize, self.outputsize))  # type: ignore[no-any-return]
