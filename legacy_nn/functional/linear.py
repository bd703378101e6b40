"""Fully connected layers."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .indexing import zero_based
from .table import listed


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x` (in) or (batch, in) times `weight` (out, in) transposed, plus `bias` (out)."""
    if x.dim() not in (1, 2):
        raise ValueError("the input must be a vector or a matrix")
    return F.linear(x, weight, bias)


def bilinear(pair: Sequence[Tensor], weight: Tensor, bias: Tensor | None) -> Tensor:
    """`a @ weight[k] @ b + bias[k]` for the rows of a (batch, in1) and b (batch, in2)."""
    a, b = listed(pair)
    if a.dim() != 2 or b.dim() != 2 or (a.shape[0], a.shape[1], b.shape[1]) != (b.shape[0], *weight.shape[1:]):
        raise ValueError(f"expected matrices with as many rows, and {weight.shape[1]} and {weight.shape[2]} columns")
    products = (torch.einsum("ni,kij->nkj", a, weight) * b[:, None]).sum(2)
    return products if bias is None else products + bias


def partial_linear(x: Tensor, weight: Tensor, bias: Tensor | None, outputs: Tensor) -> Tensor:
    """The `outputs`, which count from 1, of a linear layer on `x` (batch, in)."""
    if x.dim() != 2:
        raise ValueError("the input must be a matrix")
    rows = zero_based(outputs, weight.shape[0])
    return F.linear(x, weight[rows], None if bias is None else bias.flatten()[rows])


def weight_norm(v: Tensor, g: Tensor, size: tuple[int, ...], dim: int) -> Tensor:
    """A weight of `size` whose slices along `dim` are the rows of `v`, scaled to the lengths `g`."""
    rows = v * (g.view(-1, 1) / (v.square().sum(1, keepdim=True) + 1e-4).sqrt())
    return rows.view(size[dim], *size[:dim], *size[dim + 1 :]).movedim(0, dim)


def row_lengths(v: Tensor, eps: float) -> Tensor:
    return torch.linalg.vector_norm(v, dim=1, keepdim=True).clamp(min=eps)


def scaled_rows(v: Tensor, g: Tensor, eps: float) -> Tensor:
    """The rows of `v` (out, in), scaled to the lengths `g` (out, 1)."""
    return v * (g.view(-1, 1) / row_lengths(v, eps))


def linear_weight_norm(x: Tensor, v: Tensor, g: Tensor, bias: Tensor | None, eps: float) -> Tensor:
    return linear(x, scaled_rows(v, g, eps), bias)


def matrix_product(pair: Sequence[Tensor], transpose_first: bool, transpose_second: bool) -> Tensor:
    """The product of two matrices, or of two batches of them."""
    a, b = listed(pair)
    a, b = a.mT if transpose_first else a, b.mT if transpose_second else b
    return torch.mm(a, b) if a.dim() == 2 else torch.bmm(a, b)


def matrix_vector_product(pair: Sequence[Tensor], transpose: bool) -> Tensor:
    """A matrix times a vector, or a batch of each."""
    matrix, vector = listed(pair)
    return matrix_product([matrix, vector.unsqueeze(-1)], transpose, False).squeeze(-1)
