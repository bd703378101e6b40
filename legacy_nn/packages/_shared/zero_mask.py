"""torch/rnn's way to mark padding, which the recurrent layers of both releases of rnn take."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from ...functional.masking import given_padding, is_padding, zero_rows
from ...nn.core.activity import Activity, describe, tensors_of
from ...nn.core.container import Decorator
from ...nn.core.module import INPUT_PASS, Module, Pass
from ...nn.core.registry import register
from .description import Description, Masking


def checked_mask(mask: Tensor | bool, min_dims: int = 1) -> Tensor | bool:
    """`mask` as Torch7 holds it: bytes that are 1 for padding, or False for no padding."""
    if mask is False:
        return mask
    if not isinstance(mask, Tensor) or mask.is_floating_point() or mask.dim() < min_dims:
        form = "time x batch" if min_dims > 1 else "a batch"
        raise ValueError(f"a zero mask is False, or {form} of booleans or bytes, not {describe(mask)}")
    return mask.byte()


class MaskingDecorator(Decorator):
    def _masked_backward(
        self, input: Activity, gradOutput: Activity, padding: Tensor | None, request: Pass
    ) -> Activity:
        """As in Lua, only the input's gradient comes from the masked gradOutput."""
        inner = self._inner()
        if request.wants_input:
            masked = gradOutput if padding is None else zero_rows(gradOutput, padding)
            self._call_backward(inner, input, masked, INPUT_PASS)
        if request.scale is not None:
            method = "accGradParameters" if request.wants_input else request.method
            self._call_backward(inner, input, gradOutput, Pass(method, False, request.scale))
        return inner.gradInput


@register("nn.MaskZero", when=lambda fields: "v2" in fields)
class MaskZero(MaskingDecorator):
    """`y = module(x)`, but zero for the samples that `setZeroMask` marks.

    As in Lua, the parameters of the last layer inside learn from padding too.

    Args:
        module: Any module that keeps the batch dimension.
        v1: Whether the padding is instead the samples whose input, or its first tensor, is all zeros.
        maskinput: Whether to zero the padding in the input, in place, and in its gradient.
        maskoutput: Whether to zero it in the output, and in its gradient.

    Shape: that of `module`, which must take a batch. The mask is `(N)`, or `(T, N)` for a sequence.
    """

    _is_namesake: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("gradOutput",)

    maskinput: bool = False
    maskoutput: bool = True
    zeroMask: Tensor | bool | None = None

    def __init__(
        self, module: Module, v1: bool | None = False, maskinput: bool | None = False, maskoutput: bool | None = True
    ) -> None:
        super().__init__(module)
        self.v2 = not v1
        self.maskinput = bool(maskinput)
        self.maskoutput = maskoutput is not False

    def description(self) -> Description:
        """Which samples are padding."""
        return Description(masking=Masking(None, self.v2, self.zeroMask))

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Mark the padding: `zeroMask` is true for it, or is False if there is none."""
        self.zeroMask = checked_mask(zeroMask)

    def updateOutput(self, input: Activity) -> Activity:
        if not self.v2:
            self.zeroMask = is_padding(input, None).byte()
        padding = given_padding(self.zeroMask, input)
        if padding is not None and self.maskinput:
            for tensor in tensors_of(input):
                tensor.copy_(zero_rows(tensor, padding))
        output = self._call(self._inner(), "updateOutput", input)
        self.output = zero_rows(output, padding) if padding is not None and self.maskoutput else output
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, request: Pass) -> Activity:
        padding = given_padding(self.zeroMask, input)
        gradInput = self._masked_backward(input, gradOutput, padding if self.maskoutput else None, request)
        return (
            zero_rows(gradInput, padding)
            if request.wants_input and self.maskinput and padding is not None
            else gradInput
        )

    def clearState(self) -> MaskZero:
        self.zeroMask = None
        return super().clearState()

    def _before_type(self) -> None:
        self.zeroMask = None
