"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, 2016), which needs a quarter of the multiplications."""

import torch
import torch.nn.functional as F
from torch import Tensor

_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_FILTER_TIMES_24 = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))
_OUTPUT = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))


def _transformed(tiles: Tensor, matrix: tuple[tuple[int, ...], ...]) -> Tensor:
    """`matrix` applied to the first two dimensions of `tiles`. The others become one."""
    rows = tiles.new_tensor(matrix)
    size = len(tiles)
    return rows @ (rows @ tiles.reshape(size, -1)).view(len(rows), size, -1)


def winograd_filters(weight: Tensor) -> Tensor:
    """The filters (out, in, 3, 3) as `winograd_convolution` takes them: (36, in, out)."""
    filters = _transformed(weight.double().permute(2, 3, 1, 0), _FILTER_TIMES_24) / 24**2
    return filters.view(36, weight.shape[1], -1).to(weight.dtype)


def winograd_convolution(x: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> Tensor:
    """`F.conv2d` of a batch `x`, with stride 1. The output has its channels last in memory."""
    batch, planes, height, width = x.shape
    top, left = padding
    height, width = height + 2 * top - 2, width + 2 * left - 2
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, left, left + -width % 4, top, top + -height % 4))
    tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
    down, across = tiles.shape[3:5]
    products = torch.bmm(_transformed(tiles, _INPUT).view(36, -1, planes), filters)
    blocks = _transformed(products.view(6, 6, -1), _OUTPUT).view(4, 4, batch, down, across, -1)
    y = blocks.permute(2, 3, 0, 4, 1, 5).reshape(batch, 4 * down, 4 * across, -1)[:, :height, :width]
    return (y.contiguous() if bias is None else y + bias).permute(0, 3, 1, 2)
