"""The layer that pads sequences of several lengths, and the criterion that leaves the padding out."""

from __future__ import annotations

from typing import Any, ClassVar

from torch import Tensor

from ...functional.masking import given_padding, is_padding
from ...functional.sequences import pack_sequences, unpack_sequences
from ...nn.core.activity import Activity, describe, is_absent
from ...nn.core.container import Decorator
from ...nn.core.criterion import Criterion
from ...nn.core.module import Pass
from ...nn.core.registry import register
from .._shared.zero_mask import checked_mask
from ..rnn.criteria import SkippingPadding

__all__ = ["MaskZeroCriterion", "VariableLength"]


@register("nn.VariableLength")
class VariableLength(Decorator):
    """`y[i] = module(x[i])` for sequences of any lengths, which run as one batch with padding between them.

    Args:
        module: A module for whole sequences. It is told to `maskZero`.
        lastOnly: Whether the output is only the last step of each sequence.

    Shape: `n x [(T, ...)] -> n x [(T, ...)]`, where T may differ. With `lastOnly` the output is `(n, ...)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradOutput")

    lastOnly: bool = False
    # The steps and the column of each sequence in `_input`.
    _py_places: list[tuple[slice, int]] | None = None

    def __init__(self, module: Any, lastOnly: bool | None = False) -> None:
        super().__init__(module.maskZero())
        self.lastOnly = bool(lastOnly)

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Raises TypeError, whatever `zeroMask` is."""
        raise TypeError("VariableLength makes its own zero mask")

    def updateOutput(self, input: Activity) -> Activity:
        self._input, padding, self._py_places = pack_sequences(input)
        self._call(self._inner(), "setZeroMask", padding)
        output = self._call(self._inner(), "updateOutput", self._input)
        self.output = unpack_sequences(output, self._py_places, self.lastOnly)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        if self._py_places is None:
            raise ValueError("backward needs a forward first")
        if [part.shape for part in gradOutput] != [part.shape for part in self.output]:
            raise ValueError(f"gradOutput is {describe(gradOutput)}, but the output is {describe(self.output)}")
        packed = gradOutput[0].new_zeros(self._inner().output.shape)
        for (steps, column), gradient in zip(self._py_places, gradOutput, strict=True):
            packed[steps.stop - 1 if self.lastOnly else steps, column] = gradient
        gradInput = self._call_backward(self._inner(), self._input, packed, request)
        return None if is_absent(gradInput) else unpack_sequences(gradInput, self._py_places)


@register("nn.MaskZeroCriterion", when=lambda fields: "v2" in fields)
class MaskZeroCriterion(SkippingPadding):
    """`criterion` over the samples of a batch that `setZeroMask` does not mark.

    Args:
        criterion: A criterion that takes a batch.
        v1: Whether the padding is instead the samples whose input, or its first tensor, is all zeros.

    Shape: `(N, ...), (N, ...) -> loss`. The mask is `(N)`.
    """

    _is_namesake: ClassVar[bool] = True

    zeroMask: Tensor | bool | None = None

    def __init__(self, criterion: Criterion, v1: bool | None = False) -> None:
        super().__init__(criterion)
        self.v2 = not v1

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Mark the padding: `zeroMask` is true for it, or is False if there is none."""
        self.zeroMask = checked_mask(zeroMask)

    def _padding(self, input: Activity) -> Tensor | None:
        return given_padding(self.zeroMask, input, 1) if self.v2 else is_padding(input, None)

    def _before_type(self) -> None:
        self.zeroMask = None
