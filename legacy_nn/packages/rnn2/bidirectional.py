"""Layers that read a sequence in both directions."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ... import nn
from ...functional.sequences import reverse_sequence
from ...nn.core.activity import Activity
from ...nn.core.container import Decorator, Sequential
from ...nn.core.module import Formula, Module
from ...nn.core.parameterless import Parameterless
from ...nn.core.registry import register
from .._shared.sequence_layer import SequenceLayer
from .._shared.zero_mask import checked_mask
from ..rnn.blueprints import branches, chain
from ..rnn.sequence_layers import SeqBRNN
from ..rnn.sequencers import AbstractSequencer, Sequencer
from .sequence_layers import SeqGRU, SeqLSTM

__all__ = ["BiSequencer", "ReverseSequence", "ReverseUnreverse", "SeqBGRU", "SeqBLSTM"]

Self = TypeVar("Self", bound="_BothWays")


@register("nn.ReverseSequence")
class ReverseSequence(Parameterless):
    """`y[t] = x[T + 1 - t]`.

    Shape: `(T, ...) -> (T, ...)`, or a list of steps to a list of steps.
    """

    def formula(self) -> Formula:
        return partial(reverse_sequence)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return reverse_sequence(gradOutput)


@register("nn.ReverseUnreverse")
class ReverseUnreverse(Decorator):
    """`y = reversed(sequencer(reversed(x)))`. It reverses a zero mask too.

    Args:
        sequencer: A module that takes a whole sequence.

    Shape: that of `sequencer`.
    """

    def __init__(self, sequencer: Module) -> None:
        super().__init__(chain(ReverseSequence(), sequencer, ReverseSequence()))

    def getModule(self) -> Any:
        """The `sequencer`."""
        return self.layer("1.2")

    def setZeroMask(self, zeroMask: Tensor | bool) -> None:
        """Give the sequencer the rows of `zeroMask` from last to first. False marks no padding."""
        mask = checked_mask(zeroMask, min_dims=2)
        self.getModule().setZeroMask(mask.flip(0) if isinstance(mask, Tensor) else mask)

    def reinforce(self, reward: Any) -> None:
        """Raises TypeError, whatever `reward` is."""
        raise TypeError("as in Torch7, a reversed sequence takes no reward")


def _over_sequences(module: Module) -> Module:
    # Lua asks whether the name begins with "Seq", so a Sequential is taken to be a stack of such layers.
    takes_sequences = isinstance(module, AbstractSequencer | SequenceLayer | SeqBRNN) or type(module) is Sequential
    return module if takes_sequences else Sequencer(module)


class _BothWays(Decorator, AbstractSequencer):
    _torch7_tables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, forward: Module, backward: Module | None = None, merge: Module | None = None) -> None:
        if backward is None:
            backward = forward.clone()
            backward.reset()
        both = branches(_over_sequences(forward), ReverseUnreverse(_over_sequences(backward)))
        super().__init__(chain(both, merge or nn.CAddTable()))

    def getForward(self) -> Any:
        """The module that reads the sequence from its first step."""
        return self.layer("1.1.1")

    def getBackward(self) -> Any:
        """The module that reads the sequence from its last step."""
        return self.layer("1.1.2.1.2")

    def remember(self: Self, remember: str | None = None) -> Self:
        """Say when the forward direction goes on from the last sequence, by `remember`. The other never does."""
        self.getForward().remember(remember)
        self.getBackward().remember("neither")
        return self


@register("nn.BiSequencer", when=lambda fields: "forwardModule" not in fields)
class BiSequencer(_BothWays):
    """`y = merge([forward(x), reversed(backward(reversed(x)))])`.

    Args:
        forward: A step, or a module that takes whole sequences, as a Sequential is taken to.
        backward: The same for the other direction. By default a copy of `forward` with new weights.
        merge: A module for the pair of whole sequences. By default CAddTable.

    Shape: `(T, N, ...) -> (T, N, ...)`.
    """

    _is_namesake: ClassVar[bool] = True


@register("nn.SeqBLSTM")
class SeqBLSTM(_BothWays):
    """A SeqLSTM in each direction: `y = merge([forward(x), reversed(backward(reversed(x)))])`.

    Args:
        inputsize: The features of a step of the input.
        hiddensize: The features of each cell, and without a projection of each direction's output.
        outputsize: The features of each direction's output, if it is to be projected. Or `merge`.
        merge: By default CAddTable.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`, with the default `merge`.
    """

    def __init__(
        self, inputsize: int, hiddensize: int, outputsize: int | Module | None = None, merge: Module | None = None
    ) -> None:
        if isinstance(outputsize, Module):
            outputsize, merge = None, outputsize
        super().__init__(SeqLSTM(inputsize, hiddensize, outputsize), None, merge)


@register("nn.SeqBGRU")
class SeqBGRU(_BothWays):
    """A SeqGRU in each direction: `y = merge([forward(x), reversed(backward(reversed(x)))])`.

    Args:
        inputsize: The features of a step of the input.
        outputsize: The features of each direction's output.
        merge: By default CAddTable.

    Shape: `(T, N, inputsize) -> (T, N, outputsize)`, with the default `merge`.
    """

    def __init__(self, inputsize: int, outputsize: int, merge: Module | None = None) -> None:
        super().__init__(SeqGRU(inputsize, outputsize), None, merge)
