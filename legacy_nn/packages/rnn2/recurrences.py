"""Recurrent layers made of ordinary modules."""

from __future__ import annotations

from typing import Any, ClassVar

from ... import nn
from ...nn.core.module import Module
from ...nn.core.registry import register
from ..rnn import recurrences
from ..rnn.blueprints import chain, parallel
from ..rnn.layers import LookupTableMaskZero

__all__ = ["LinearRNN", "LookupRNN", "Recurrence"]


class _Recurrence(recurrences.Recurrence):
    def __init__(self, stepmodule: Module, outputSize: Any, nInputDim: int) -> None:
        super().__init__(stepmodule, outputSize, nInputDim, 99999)
        self._rename_limit()
        del self.module


@register("nn.Recurrence", when=lambda fields: "seqlen" in fields)
class Recurrence(_Recurrence):
    """`y[t] = stepmodule([x[t], y[t - 1]])`, beginning with zeros or with the state of `setStartState`.

    Args:
        stepmodule: The step.
        outputSize: The size of one sample's output, or a nested list of sizes.
        nInputDim: The dimensions of one sample of `x`, or of its first tensor.

    Shape: `([N,] ...) -> ([N,] *outputSize)`.
    """

    _is_namesake: ClassVar[bool] = True


@register("nn.LinearRNN")
class LinearRNN(_Recurrence):
    """`y[t] = transfer(W [x[t], y[t - 1]] + b)`.

    Args:
        inputsize: The features of the input.
        outputsize: The features of the output.
        transfer: By default Sigmoid.

    Shape: `([N,] inputsize) -> ([N,] outputsize)`.
    """

    _print_style: ClassVar[str] = "leaf"

    def __init__(self, inputsize: int, outputsize: int, transfer: Module | None = None) -> None:
        step = chain(nn.JoinTable(1, 1), nn.Linear(inputsize + outputsize, outputsize), transfer or nn.Sigmoid())
        super().__init__(step, outputsize, 1)
        self.inputsize, self.outputsize = inputsize, outputsize

    def _summary(self) -> str:
        return f"({self.inputsize} -> {self.outputsize})"


@register("nn.LookupRNN")
class LookupRNN(_Recurrence):
    """`y[t] = transfer(merge([E[x[t]], W y[t - 1] + b]))`, where the row of the index 0 is zeros.

    Args:
        nindex: The largest index.
        outputsize: The features of the output.
        transfer: By default Sigmoid.
        merge: By default CAddTable.

    Shape: `(N) -> (N, outputsize)`.
    """

    _print_style: ClassVar[str] = "leaf"

    def __init__(
        self, nindex: int, outputsize: int, transfer: Module | None = None, merge: Module | None = None
    ) -> None:
        terms = parallel(LookupTableMaskZero(nindex, outputsize), nn.Linear(outputsize, outputsize))
        super().__init__(chain(terms, merge or nn.CAddTable(), transfer or nn.Sigmoid()), outputsize, 0)
        self.nindex, self.outputsize = nindex, outputsize

    def _summary(self) -> str:
        return f"({self.nindex} -> {self.outputsize})"
