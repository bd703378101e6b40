"""Decorators for padded batches, in which a sample of all zeros is padding."""

from __future__ import annotations

from typing import Any, ClassVar

from torch import Tensor

from ...functional.masking import is_padding, zero_rows
from ...nn.core.activity import Activity, map_tensors, zeros_like
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from .._shared.description import Description, Masking
from .._shared.zero_mask import MaskingDecorator

__all__ = ["MaskZero", "TrimZero"]


def scattered(rows: Activity, kept: Tensor) -> Activity:
    """`rows` in the places where `kept` is true, and zeros between them."""
    return map_tensors(lambda part: part.new_zeros(len(kept), *part.shape[1:]).index_put_((kept,), part), rows)


def gathered(batch: Activity, kept: Tensor) -> Activity:
    return map_tensors(lambda part: part[kept.to(part.device)], batch)


@register("nn.MaskZero")
class MaskZero(MaskingDecorator):
    """`y = module(x)`, but zero for the samples whose input, or its first tensor, is all zeros.

    As in Lua, the parameters of the last layer inside learn from padding too.

    Args:
        module: Any module that keeps the batch dimension.
        nInputDim: The dimensions of one sample.
        silent: Has no effect.

    Shape: that of `module`.
    """

    _py_padding: Tensor | None = None

    def __init__(self, module: Module, nInputDim: int, silent: bool | None = False) -> None:
        super().__init__(module)
        self.nInputDim = nInputDim

    def description(self) -> Description:
        """Which samples are padding."""
        return Description(masking=Masking(self.nInputDim))

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Raises TypeError, whatever `zeroMask` is."""
        raise TypeError("this class masks rows of zeros: legacy_nn.packages.rnn2.MaskZero takes a mask")

    def _padding(self, input: Activity) -> Tensor:
        return is_padding(input, self.nInputDim) if self._py_padding is None else self._py_padding

    def updateOutput(self, input: Activity) -> Activity:
        self._py_padding = is_padding(input, self.nInputDim)
        self.output = zero_rows(self._call(self._inner(), "updateOutput", input), self._py_padding)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        return self._masked_backward(input, gradOutput, self._padding(input), request)

    def _saved_fields(self) -> dict[str, Any]:
        if self._py_padding is None:
            return super()._saved_fields()
        mask = {"zeroMask": self._py_padding.byte().reshape(-1), "batchmode": self._py_padding.dim() > 0}
        return super()._saved_fields() | mask


@register("nn.TrimZero")
class TrimZero(MaskZero):
    """As MaskZero, with the same arguments, but the module inside never sees the padding.

    Shape: that of `module`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("temp", "gradTemp")

    def _trimmed(self, activity: Activity, padding: Tensor) -> Activity:
        if not padding.any():
            return map_tensors(Tensor.clone, activity)
        if padding.all():
            # One sample of zeros still runs, which gives the size of the result.
            return zeros_like(map_tensors(lambda part: part[:1], activity) if padding.dim() else activity)
        return gathered(activity, ~padding)

    def _padded(self, activity: Activity, padding: Tensor) -> Activity:
        if not padding.any():
            return map_tensors(Tensor.clone, activity)
        if not padding.dim():
            return zeros_like(activity)
        return scattered(map_tensors(lambda part: part[:0], activity) if padding.all() else activity, ~padding)

    def updateOutput(self, input: Activity) -> Activity:
        padding = self._py_padding = is_padding(input, self.nInputDim)
        self.output = self._padded(self._call(self._inner(), "updateOutput", self._trimmed(input, padding)), padding)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        padding = self._padding(input)
        trimmed = self._trimmed(input, padding), self._trimmed(gradOutput, padding)
        gradInput = self._call_backward(self._inner(), *trimmed, request)
        return self._padded(gradInput, padding) if request.wants_input else None
