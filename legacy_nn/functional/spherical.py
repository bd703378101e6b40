"""Spherical convolution over an octree.

A map (children, 4) has a link in each row: (input row, filter, output row, size of the link's family), from 0.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def tile_by_filter(used: Tensor, filters: int) -> tuple[Tensor, Tensor]:
    """Lay out links that use the filters `used` in tiles of 128, each of one filter.

    Gives each link's slot in the layout, and each tile's filter.
    """
    counts = used.new_zeros(filters).scatter_add(0, used, torch.ones_like(used))
    tiles = (counts + 127) // 128
    tile_ends = tiles.cumsum(0)
    padding_before = 128 * (tile_ends - tiles) - (counts.cumsum(0) - counts)
    slots = used.argsort().argsort() + padding_before[used]
    # The number of tiles is a bound that depends on shapes alone, so the last few stay empty.
    every_tile = torch.arange(used.shape[0] // 128 + filters, device=used.device)
    return slots, (every_tile[:, None] >= tile_ends[:-1]).sum(1)


def sum_over_links(
    x: Tensor, filter: Tensor, bias: Tensor | None, map: Tensor, rows: int, mean: bool, layout: tuple[Tensor, Tensor]
) -> Tensor:
    """`y[d] = bias + sum of filter[f] @ x[s]` over the links (s, f, d, n), each divided by n if `mean`."""
    slots, tile_filters = layout
    tiles, (_, outputs, inputs) = tile_filters.shape[0], filter.shape
    tiled = x.new_zeros(128 * tiles, inputs).index_copy(0, slots, x.index_select(0, map[:, 0]))
    products = tiled.view(tiles, 128, inputs) @ filter.index_select(0, tile_filters).transpose(1, 2)
    products = F.embedding(slots, products.flatten(0, 1))
    if mean:
        products = products / map[:, 3:]
    y = products.new_zeros(rows, outputs).scatter_add(0, map[:, 2:3].expand(-1, outputs), products)
    return y if bias is None else y + bias


def spherical(
    x: Tensor | list[Tensor], filter: Tensor, bias: Tensor | None, map: Tensor | None, rows: int | None, mean: bool
) -> Tensor:
    """Convolution (`mean`) or deconvolution of `x` (nodes, in) with `filter` (filters, out, in), to (rows, out).

    Without a `map`, the input is the pair of `x` and its map.
    """
    features, links = (x[0], x[1].long()) if map is None else (x, map.long())
    assert isinstance(features, Tensor)
    if rows is None:
        rows = int(links[:, 2].max()) + 1 if mean else links.shape[0]
    return sum_over_links(features, filter, bias, links, rows, mean, tile_by_filter(links[:, 1], filter.shape[0]))
