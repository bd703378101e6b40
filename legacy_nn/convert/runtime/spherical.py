"""Spherical convolution with a map of its own."""

from typing import Any

from torch import Tensor, nn

from ...functional.spherical import lay_out_links, sum_over_links, tile_length
from .tracing import fx_leaf


class Spherical(nn.Module):
    """Convolution (`mean`) or deconvolution of (nodes, in) with `filter` (filters, out, in), to (rows, out).

    The links of `map` are sorted once, and again when a state dict is loaded. Call `sort_links` after any other change.
    """

    def __init__(self, filter: Tensor, bias: Tensor | None, map: Tensor, rows: int, mean: bool) -> None:
        super().__init__()
        self.filter, self.bias, self.map = filter, bias, nn.Buffer(map)
        self.rows, self.mean = rows, mean
        self.sort_links()
        self.register_load_state_dict_post_hook(type(self).sort_links)

    def sort_links(self, *_: Any) -> None:
        filters = len(self.filter)
        layout = lay_out_links(self.map, filters, self.rows, self.mean, tile_length(len(self.map), filters))
        self.layout = ("sources", "tile_filters", "ends", "divisors")[: len(layout)]
        for name, tensor in zip(self.layout, layout, strict=True):
            self.register_buffer(name, tensor, persistent=False)

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        return sum_over_links(x, self.filter, self.bias, *[getattr(self, name) for name in self.layout])

    def extra_repr(self) -> str:
        return f"rows={self.rows}, mean={self.mean}"
