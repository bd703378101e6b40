"""cunnx's mixtures of experts."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .tracing import fx_leaf


class WindowMixture(nn.Module):
    """Mixes the window of `expert` that `gater` chooses with the gater's scales. Gives `[values, window starts]`."""

    def __init__(self, gater: nn.Module, expert: nn.Module, mix: nn.Module, dense_input: bool) -> None:
        super().__init__()
        self.gater, self.expert, self.mix, self.dense_input = gater, expert, mix, dense_input

    @fx_leaf
    def forward(self, x: Any) -> list[Tensor]:
        starts, scales = self.gater(x)
        window = [x, torch.ones_like(starts)] if self.dense_input else x
        return [self.mix([self.expert([*window, starts])[0], scales]), starts]


class BlockMixture(nn.Module):
    """A chain of experts. All but the last get the indices and scales of their output blocks from `gater`."""

    def __init__(self, gater: nn.Module, *experts: nn.Module) -> None:
        super().__init__()
        self.gater, self.experts = gater, nn.ModuleList(experts)

    @fx_leaf
    def forward(self, x: Any) -> Tensor:
        gates = [self.gater(x)] if len(self.experts) == 2 else self.gater(x)
        for position, gate in enumerate(gates):
            x = self.experts[position]([x, gate])
        return self.experts[-1](x)
