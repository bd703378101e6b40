"""What a recurrent layer says of itself. The fused paths and conversion read nothing else of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...nn.core.activity import Activity
from ...nn.core.module import Module

# Each kind of cell, with its gates in PyTorch's order. Torch7's own GRUs reset the state before the matrix.
GATES = {"lstm": "ifgo", "gru": "rzn", "reset_first_gru": "rzn", "rnn_tanh": "h", "rnn_relu": "h"}
_BY_GATE = ("weight_ih", "weight_hh", "bias", "bias_hh")


class Cell(NamedTuple):
    """A step whose equations we know."""

    kind: str
    # A letter for each block of rows in `weight_ih`, `weight_hh`, `bias` and `bias_hh`.
    gates: str
    # Those, and an LSTM's `peepholes` (i f o, hidden) or projection `weight_hr` (outputs, hidden).
    weights: dict[str, Tensor]

    def for_torch(self) -> dict[str, Tensor]:
        """The weights with their gates in PyTorch's order, each contiguous."""

        def reordered(weight: Tensor) -> Tensor:
            blocks = dict(zip(self.gates, weight.chunk(len(self.gates)), strict=True))
            return torch.cat([blocks[gate] for gate in GATES[self.kind]])

        moved = _BY_GATE if self.gates != GATES[self.kind] else ()
        # PyTorch transposes a whole matrix faster than it joins transposed blocks.
        weights = {name: weight.contiguous() for name, weight in self.weights.items()}
        return {name: reordered(weight) if name in moved else weight for name, weight in weights.items()}


class Wiring(NamedTuple):
    """A step made of any modules: `step([x, h])` gives `h`, or with `has_cell` `step([x, h, c])` gives `[h, c]`."""

    step: Module
    # The size of one sample's state, or a list of such.
    sizes: Any = None
    sample_dims: int = 1
    has_cell: bool = False
    # What runs on `x` alone at the first step, in place of a state of zeros.
    first: Module | None = None


class State(NamedTuple):
    """What a layer carries between calls. Each list is `[h]`, `[h, c]`, or empty for zeros."""

    # When it outlasts a sequence: "always", "never", in the mode "train" or "eval", or in "both".
    remembers: str = "always"
    # What the next call goes on from, and what each new sequence begins with.
    current: Sequence[Activity] = ()
    start: Sequence[Activity] = ()
    # The field or method through which the caller has given a state of another kind.
    given: str | None = None
    # Whether another batch size begins a new sequence, where otherwise it is an error.
    restarts: bool = False


class Masking(NamedTuple):
    """Which samples are padding, and get zeros for an output and a state."""

    # Those whose input is all zeros. A sample has `sample_dims` dimensions, or with None all but the first.
    sample_dims: int | None = 1
    # Or else those that setZeroMask marks. `mask` is its latest argument.
    is_given: bool = False
    mask: Tensor | bool | None = None


class Description(NamedTuple):
    """A recurrent layer. It has `cells`, one for each level and direction, or `wiring`, or both."""

    cells: Sequence[Cell] = ()
    wiring: Wiring | None = None
    state: State = State()
    masking: Masking | None = None
    # The rows of a zero mask that a step layer has yet to hand to its steps.
    step_masks: Tensor | None = None
    batch_first: bool = False
    # The number of steps of a sequencer that repeats its input.
    repeats: int | None = None


def first_set(module: Module, *fields: str) -> str | None:
    """The first of `fields` that `module` has a value in."""
    return next((field for field in fields if vars(module).get(field) is not None), None)
