"""What the LSTMs of a compiled part carry from one forward to the next. It goes in and out with each call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeGuard

from torch import Tensor

from ..nn.core.module import Module
from ..packages.torch_rnn import LSTM

# The fields that each forward of such a layer writes, and that stay readable.
_STARTS = tuple(LSTM._histories)
CARRIED = (*_STARTS, *LSTM._histories.values())


def carries_state(layer: Module) -> TypeGuard[LSTM]:
    return isinstance(layer, LSTM)


class States:
    """Those of `layers`."""

    def __init__(self, layers: Sequence[Module]) -> None:
        self.layers = list(filter(carries_state, layers))
        self._places = [(vars(layer), name) for layer in self.layers for name in CARRIED]

    def initial(self) -> list[Tensor | None]:
        """The states that the next forward goes on from, with None for zeros."""
        return [layer._remembered(name) if layer.remember_states else None for layer in self.layers for name in _STARTS]

    def begin_with(self, initial: Sequence[Tensor | None]) -> None:
        """Set the fields so that `initial()` gives these."""
        states = iter(initial)
        for layer in self.layers:
            layer.resetStates()
            for start, history in LSTM._histories.items():
                if (state := next(states)) is not None:
                    vars(layer).update({start: state, history: state.unsqueeze(LSTM._history_time)})

    def fields(self) -> list[Any]:
        return [own.get(name) for own, name in self._places]

    def written_since(self, earlier: Sequence[Any]) -> list[Any]:
        """The fields, with None for those that are as they were."""
        return [None if now is then else now for now, then in zip(self.fields(), earlier, strict=True)]

    def restore(self, earlier: Sequence[Any]) -> None:
        for (own, name), value in zip(self._places, earlier, strict=True):
            own[name] = value

    def write(self, values: Sequence[Any]) -> None:
        """Set the fields for which `values` is not None."""
        for (own, name), value in zip(self._places, values, strict=True):
            if value is not None:
                own[name] = value
