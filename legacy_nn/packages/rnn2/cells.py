"""The LSTM and the GRU that take one time step per forward, and carry their state to the next."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

import torch

from ...nn.core.activity import Activity
from ...nn.core.registry import register
from .._shared.description import Description, Wiring
from ..rnn.cells import Gated, WithCell
from ..rnn.clones import is_altered
from .steps import StepGRU, StepLSTM

__all__ = ["RecGRU", "RecLSTM"]

Self = TypeVar("Self", bound="_Rec")


class _Rec(Gated):
    _step_class: ClassVar[type[StepLSTM | StepGRU]]
    # Torch7's buffers of zeros, one for each part of the state.
    _zero_fields: ClassVar[tuple[str, ...]]

    def __init__(self, step: StepLSTM | StepGRU) -> None:
        super().__init__()
        self._rename_limit()
        self.inputsize, self.hiddensize, self.outputsize = step._sizes()
        self._wrap(step)

    def _sizes(self) -> tuple[int, int, int]:
        return self.inputsize, vars(self).get("hiddensize", self.outputsize), self.outputsize

    def maskZero(self: Self, v1: int | bool | None = None) -> Self:
        """Give padding zeros for an output and a state: that of `setZeroMask`, or with `v1` the rows of all zeros."""
        for step in (self.recurrentModule, *self._step_modules()):
            step.maskZero(v1)
        return self

    def description(self) -> Description:
        step, (_, hidden, outputs), has_cell = self.recurrentModule, self._sizes(), isinstance(self, WithCell)
        wiring = Wiring(step, [(outputs,), (hidden,)] if has_cell else (outputs,), has_cell=has_cell)
        whole = super().description()._replace(wiring=wiring)
        if type(step) is not self._step_class or is_altered(step):
            return whole
        own = step.description()
        return whole._replace(cells=own.cells, masking=own.masking)

    def clearState(self: Self) -> Self:
        self.startState = None
        return super().clearState()

    def _before_type(self) -> None:
        self.clearState()

    def _saved_fields(self) -> dict[str, Any]:
        # Torch7 takes these for the gradient from beyond the last step, but sizes them only at the first.
        last = self._state_after(self.step - 1) if self.step > 1 else [self._empty() for _ in self._zero_fields]
        fields = super()._saved_fields() | dict(zip(self._zero_fields, map(torch.zeros_like, last), strict=True))
        del fields["zeroTensor"]
        return fields

    def _summary(self) -> str:
        return str(self.recurrentModule._summary())


@register("nn.RecLSTM")
class RecLSTM(_Rec, WithCell):
    """One step of an LSTM: `[h[t], c[t]] = StepLSTM([x[t], h[t - 1], c[t - 1]])`. The output is `h[t]`.

    Args:
        inputsize: The features of the input.
        hiddensize: The features of `c`, and without a projection of `h`.
        outputsize: The features of `h`, if it is to be projected.

    Shape: `(N, inputsize) -> (N, outputsize)`.
    """

    _step_class: ClassVar[type[StepLSTM]] = StepLSTM
    _zero_fields: ClassVar[tuple[str, ...]] = ("zeroOutput", "zeroCell")

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int | None = None) -> None:
        super().__init__(StepLSTM(inputsize, hiddensize, outputsize))

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        if self._chosen(step) == 0:
            self.setStartState(hiddenState)
        else:
            super().setHiddenState(step, hiddenState)


@register("nn.RecGRU")
class RecGRU(_Rec):
    """One step of a GRU: `h[t] = StepGRU([x[t], h[t - 1]])`.

    Args:
        inputsize: The features of the input.
        outputsize: The features of `h`.

    Shape: `(N, inputsize) -> (N, outputsize)`.
    """

    _step_class: ClassVar[type[StepGRU]] = StepGRU
    _zero_fields: ClassVar[tuple[str, ...]] = ("zeroOutput",)

    def __init__(self, inputsize: int, outputsize: int) -> None:
        super().__init__(StepGRU(inputsize, outputsize))
