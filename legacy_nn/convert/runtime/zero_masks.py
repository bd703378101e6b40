"""The modules of converted models whose padding is marked by a mask, as in torch/rnn."""

from typing import Any

from torch import Tensor, nn

from ...functional.masking import given_padding, is_padding, zero_rows
from ...functional.sequences import pack_sequences, unpack_sequences
from .tracing import fx_leaf


def set_zero_mask(module: nn.Module, mask: Tensor | bool) -> None:
    """Mark the padding of a converted model's next input, as `setZeroMask` did.

    Args:
        module: The converted model, or a part of it.
        mask: `(time, batch)` for sequences, and true for padding. False says that there is none.
    """
    if isinstance(module, TakesMask):
        module.take(mask)
    else:
        for child in module.children():
            set_zero_mask(child, mask)


class TakesMask(nn.Module):
    """Wraps `layer`, and keeps the mask of `set_zero_mask`. Until then it has `saved`, that of the Torch7 file."""

    def __init__(self, layer: nn.Module, saved: Tensor | bool | None = None) -> None:
        super().__init__()
        self.layer = layer
        self.given: Any = None
        self.register_buffer("saved", saved if isinstance(saved, Tensor) else None)
        if saved is False:
            set_zero_mask(self, False)

    def take(self, mask: Tensor | bool) -> None:
        self.given = mask

    def mask(self) -> Any:
        return self.saved if self.given is None else self.given


class Masked(TakesMask):
    """Zeroes the output of `layer` for the samples that the mask marks."""

    @fx_leaf
    def forward(self, x: Any, *state: Any) -> Any:
        padding = given_padding(self.mask(), x)
        output = self.layer(x, *state)
        return output if padding is None else zero_rows(output, padding)


class MaskedInput(TakesMask):
    """Zeroes the padding in the input of `layer`, and with `and_output` in its output too.

    With `by_zeros` the padding is the samples whose first tensor is all zeros, and no mask is needed.
    """

    def __init__(self, layer: nn.Module, saved: Any = None, and_output: bool = True, by_zeros: bool = False) -> None:
        super().__init__(layer, saved)
        self.and_output, self.by_zeros = and_output, by_zeros

    @fx_leaf
    def forward(self, x: Any) -> Any:
        padding = is_padding(x, None) if self.by_zeros else given_padding(self.mask(), x)
        if padding is None:
            return self.layer(x)
        output = self.layer(zero_rows(x, padding))
        return zero_rows(output, padding) if self.and_output else output


class MaskedSteps(TakesMask):
    """Each call of `layer` is a time step, and uses up one row of the mask."""

    used = 0

    def take(self, mask: Tensor | bool) -> None:
        # One row alone comes from a step around this one.
        self.given, self.used = mask[None] if isinstance(mask, Tensor) and mask.dim() == 1 else mask, 0
        if mask is False:
            set_zero_mask(self.layer, False)

    def forward(self, *arguments: Any) -> Any:
        mask = self.mask()
        if isinstance(mask, Tensor):
            if self.used >= len(mask):
                raise ValueError("all steps of the zero mask are used: call set_zero_mask before each sequence")
            set_zero_mask(self.layer, mask[self.used])
            self.used += 1
        return self.layer(*arguments)


class MaskedSequence(TakesMask):
    """Gives `layer` the mask (time, batch) anew for each sequence."""

    @fx_leaf
    def forward(self, x: Tensor) -> Any:
        padding = given_padding(self.mask(), x, 2)
        set_zero_mask(self.layer, False if padding is None else padding)
        return self.layer(x)


class ReversedMask(TakesMask):
    """Gives `layer`, which reads a sequence backwards, the rows of the mask from last to first."""

    def take(self, mask: Tensor | bool) -> None:
        set_zero_mask(self.layer, mask.flip(0) if isinstance(mask, Tensor) else mask)

    @fx_leaf
    def forward(self, x: Any) -> Any:
        return self.layer(x)


class VariableLength(nn.Module):
    """Runs `layer` on a list of sequences, packed into one masked batch. `last_only` stacks their last outputs."""

    def __init__(self, layer: nn.Module, last_only: bool = False) -> None:
        super().__init__()
        self.layer, self.last_only = layer, last_only

    @fx_leaf
    def forward(self, sequences: list[Tensor]) -> Any:
        batch, padding, places = pack_sequences(sequences)
        set_zero_mask(self.layer, padding)
        return unpack_sequences(self.layer(batch), places, self.last_only)
