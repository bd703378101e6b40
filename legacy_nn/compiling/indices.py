"""Checks indices before a compiled loop uses them. On a CPU, Inductor's own check would end the process."""

from __future__ import annotations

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


in_range = operator("indices_in_range", _in_range, lambda indices, *_: indices.new_empty(indices.shape))


def check_indices(node: fx.Node) -> None:
    """If `node` takes indices, let them pass through `in_range`, at the graph's present place of insertion."""
    kind = getattr(node.target, "overloadpacket", None)
    arguments: Any = node.args
    if kind is aten.embedding:
        _check(node, arguments[1], 0)
    elif kind in _ALONG_A_DIMENSION:
        _check(node, arguments[2], arguments[1])
    elif kind in (aten.index, aten.index_put):
        for dim, indices in enumerate(arguments[1]):
            if indices is not None:
                _check(node, indices, dim, wraps=True)


def _check(node: fx.Node, indices: fx.Node, dim: int, wraps: bool = False) -> None:
    x, values = node.all_input_nodes[0].meta["val"], indices.meta["val"]
    if x.is_cpu and x.dim() and values.numel() and values.dtype in (torch.int32, torch.int64):
        checked = node.graph.call_function(in_range, (indices, -x.shape[dim] if wraps else 0, x.shape[dim]))
        checked.meta["val"] = values
        node.replace_input_with(indices, checked)
