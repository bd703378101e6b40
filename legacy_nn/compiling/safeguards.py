"""Keeps known faults of PyTorch out of a recorded graph, with operators that the compiler cannot look into."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx

from ..kernels.operators import operator

aten = torch.ops.aten
# Those that take `(x, dim, indices, ...)`.
_ALONG_A_DIMENSION = {aten.index_select, aten.index_add, aten.index_copy, aten.gather, aten.scatter, aten.scatter_add}


def _in_range(indices: Tensor, first: int, count: int) -> Tensor:
    low, high = map(int, indices.aminmax())
    if low < first or high >= count:
        raise IndexError(f"an index is outside {first}..{count - 1}")
    return indices.clone(memory_format=torch.contiguous_format)


def _average_pool_backward(
    grad: Tensor,
    x: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    kernel = aten.avg_pool2d_backward if len(kernel_size) == 2 else aten.avg_pool3d_backward
    window = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor
    gradient: Tensor = kernel(grad.contiguous(), x.contiguous(), *window)
    return gradient.contiguous()


average_pool_backward = operator(
    "average_pool_backward", _average_pool_backward, lambda _, x, *__: x.new_empty(x.shape)
)
in_range = operator("indices_in_range", _in_range, lambda indices, *_: indices.new_empty(indices.shape))


def safeguard(node: fx.Node) -> None:
    """Change `node` if it needs that. New nodes go to the graph's present place of insertion."""
    kind = getattr(node.target, "overloadpacket", None)
    arguments: Any = node.args
    if kind in (aten.avg_pool2d_backward, aten.avg_pool3d_backward):
        # The gradient is wrong with padding in CUDA's channels-last kernel, and with ceil mode in Inductor's.
        if any(arguments[4]) or arguments[5]:
            node.target = average_pool_backward
    elif kind is aten.embedding:
        _check(node, arguments[1], 0)
    elif kind in _ALONG_A_DIMENSION:
        _check(node, arguments[2], arguments[1])
    elif kind in (aten.index, aten.index_put):
        for dim, indices in enumerate(arguments[1]):
            if indices is not None:
                _check(node, indices, dim, wraps=True)


def _check(node: fx.Node, indices: fx.Node, dim: int, wraps: bool = False) -> None:
    """On a CPU, Inductor's own check of an index would end the process."""
    x, values = node.all_input_nodes[0].meta["val"], indices.meta["val"]
    if x.is_cpu and x.dim() and values.numel() and values.dtype in (torch.int32, torch.int64):
        checked = node.graph.call_function(in_range, (indices, -x.shape[dim] if wraps else 0, x.shape[dim]))
        checked.meta["val"] = values
        node.replace_input_with(indices, checked)
