"""The cells that torch.nn lacks. Like its own, each is `cell(x, state) -> state`, and None is a state of zeros."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...functional.masking import first_tensor
from ...functional.recurrent import gru_step, lstm_step
from .tracing import fx_leaf


class GatedCell(nn.Module):
    """The weights of a cell, with the gates stacked along the first dimension."""

    def __init__(self, input_size: int, gates: int, output_size: int) -> None:
        super().__init__()
        self.weight_ih = nn.Parameter(torch.zeros(gates, input_size))
        self.weight_hh = nn.Parameter(torch.zeros(gates, output_size))
        self.bias = nn.Parameter(torch.zeros(gates))


class ResetFirstGRUCell(GatedCell):
    """A GRU cell that applies the reset gate before the recurrent matrix, where torch.nn.GRUCell does so after."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, 3 * hidden_size, hidden_size)

    def forward(self, x: Tensor, h: Tensor | None = None) -> Tensor:
        h = x.new_zeros(*x.shape[:-1], self.weight_hh.shape[1]) if h is None else same_batch(h, x)
        return gru_step(F.linear(x, self.weight_ih, self.bias), h, self.weight_hh)


class PeepholeLSTMCell(GatedCell):
    """An LSTM cell whose gates i, f and o also see the cell. The output gate sees the new one."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, 4 * hidden_size, hidden_size)
        self.peepholes = nn.Parameter(torch.zeros(3, hidden_size))

    def forward(self, x: Tensor, state: Any = None) -> tuple[Tensor, Tensor]:
        h, c = state or [x.new_zeros(*x.shape[:-1], self.weight_hh.shape[1])] * 2
        from_input = F.linear(x, self.weight_ih, self.bias)
        return lstm_step(from_input, same_batch(h, x), c, self.weight_hh, peepholes=self.peepholes)


class ProjectedLSTMCell(GatedCell):
    """An LSTM cell whose output is projected by `weight_hr` before it is fed back."""

    def __init__(self, input_size: int, hidden_size: int, proj_size: int) -> None:
        super().__init__(input_size, 4 * hidden_size, proj_size)
        self.weight_hr = nn.Parameter(torch.zeros(proj_size, hidden_size))

    def forward(self, x: Tensor, state: Any = None) -> tuple[Tensor, Tensor]:
        h, c = state or [x.new_zeros(*x.shape[:-1], size) for size in self.weight_hr.shape]
        return lstm_step(F.linear(x, self.weight_ih, self.bias), same_batch(h, x), c, self.weight_hh, self.weight_hr)


class StateInInput(nn.Module):
    """One step of `cell`, from `[x, h]` to `h`, or from `[x, h, c]` to `[h, c]`."""

    def __init__(self, cell: nn.Module) -> None:
        super().__init__()
        self.cell = cell

    @fx_leaf
    def forward(self, x: list[Tensor]) -> Any:
        return self.cell(x[0], x[1]) if len(x) == 2 else list(self.cell(x[0], (x[1], x[2])))


def same_batch(state: Tensor, x: Tensor) -> Tensor:
    if state.shape[:-1] != x.shape[:-1]:
        raise ValueError("the state is that of another batch size: call model.apply(forget) first")
    return state


class CustomCell(nn.Module):
    """The next state is `step([x, state])`, or with `has_cell` `step([x, output, cell])`.

    `sizes` is the size of one sample's state, or a list of such. A sample of `x` has `sample_dims` dimensions.
    """

    def __init__(self, step: nn.Module, sizes: Any, sample_dims: int = 1, has_cell: bool = False) -> None:
        super().__init__()
        self.step, self.sizes, self.sample_dims, self.has_cell = step, sizes, sample_dims, has_cell

    def forward(self, x: Any, state: Any = None) -> Any:
        if state is None:
            like = first_tensor(x)
            batch = like.shape[: like.dim() - self.sample_dims]
            state = zeros(next(self.parameters(), like), batch, self.sizes)
        return self.step([x, *state] if self.has_cell else [x, state])


def zeros(like: Tensor, batch: Any, sizes: Any) -> Any:
    if isinstance(sizes, list):
        return [zeros(like, batch, part) for part in sizes]
    return like.new_zeros(*batch, *sizes)


class SimpleRNNCell(nn.Module):
    """`first(x)` at the first step, and after that `later([x, previous output])`."""

    def __init__(self, first: nn.Module, later: nn.Module) -> None:
        super().__init__()
        self.first, self.later = first, later

    def forward(self, x: Any, state: Any = None) -> Any:
        return self.first(x) if state is None else self.later([x, state])
