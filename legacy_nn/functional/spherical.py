"""Spherical convolution over an octree.

A map (children, 4) has a link in each row: (input row, filter, output row, size of the link's family), from 0.
"""

import torch
from torch import Tensor


def tile_length(links: int, filters: int) -> int:
    """Each tile takes a copy of its filter, and each filter wastes up to one tile. This keeps both costs small."""
    return min(max(links // (8 * max(filters, 1)) // 32 * 32, 32), 1024)


def lay_out_links(map: Tensor, filters: int, rows: int, mean: bool, length: int) -> tuple[Tensor, ...]:
    """Sort the links into tiles of `length`, each of one filter.

    Gives the input row of each place (tiles, length), the filter of each tile, and the way to the output. For a `mean`
    that is each place's output row, which is `rows` for an empty place, and each row's divisor. Otherwise it is each
    output row's place.
    """
    source, used, target, family = map.long().unbind(1)
    counts = used.new_zeros(filters).scatter_add(0, used, torch.ones_like(used))
    tiles = (counts + length - 1) // length
    tile_ends = tiles.cumsum(0)
    padding_before = length * (tile_ends - tiles) - (counts.cumsum(0) - counts)
    ranks = used.scatter(0, used.int().argsort(), torch.arange(used.shape[0], device=used.device))
    places = ranks + padding_before[used]
    # The number of tiles is a bound that depends on shapes alone, so the last few stay empty.
    every_tile = torch.arange(used.shape[0] // length + filters, device=used.device)
    tile_filters = (every_tile[:, None] >= tile_ends[:-1]).sum(1)
    empty = used.new_zeros(every_tile.shape[0] * length)
    sources = empty.scatter(0, places, source).view(-1, length)
    if not mean:
        return sources, tile_filters, used.new_zeros(rows).scatter(0, target, places)
    return (
        sources,
        tile_filters,
        (empty + rows).scatter(0, places, target),
        used.new_ones(rows).scatter(0, target, family),
    )


def sum_over_links(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    sources: Tensor,
    tile_filters: Tensor,
    ends: Tensor,
    divisors: Tensor | None = None,
) -> Tensor:
    """`y[d] = bias + the sum or mean of filter[f] @ x[s]` over the links (s, f, d, n), from `lay_out_links`."""
    tiled = x.index_select(0, sources.flatten()).unflatten(0, sources.shape)
    products = (tiled @ filter.index_select(0, tile_filters).transpose(1, 2)).flatten(0, 1)
    if divisors is None:
        y = products.index_select(0, ends)
        return y if bias is None else y + bias
    sums = products.new_zeros(divisors.shape[0] + 1, products.shape[1])
    y = sums.scatter_add(0, ends[:, None].expand_as(products), products)[:-1] / divisors[:, None]
    return y if bias is None else y + bias


def output_rows(map: Tensor, rows: int | None, mean: bool) -> int:
    """`rows`, or by default as many as the map writes."""
    if rows is not None:
        return rows
    return int(map[:, 2].max()) + 1 if mean else map.shape[0]


def spherical(
    x: Tensor | list[Tensor], filter: Tensor, bias: Tensor | None, map: Tensor | None, rows: int | None, mean: bool
) -> Tensor:
    """Convolution (`mean`) or deconvolution of `x` (nodes, in) with `filter` (filters, out, in), to (rows, out).

    Without a `map`, the input is the pair of `x` and its map.
    """
    features, links = x if map is None else (x, map)
    assert isinstance(features, Tensor)
    rows = output_rows(links, rows, mean)
    return sum_over_links(features, filter, bias, *lay_out_links(links, filter.shape[0], rows, mean, 128))
