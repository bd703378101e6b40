"""Tries a model without changing its mode or state, and without a second copy of its weights."""

from __future__ import annotations

import copy
from typing import Any

from torch import Tensor

from ..nn.core.activity import Activity, map_tensors
from ..nn.core.module import Module
from ..nn.layers.indexing import LookupTable
from ..t7.traversal import holders, tensors_in


def trial_copy(model: Module) -> Module:
    """A copy for running forward in evaluate mode. It shares the tensors that this does not write into."""
    memo: dict[int, Any] = {}
    for layer in holders(model):
        if not isinstance(layer, Module):
            continue
        parameters = [weight for _, _, weight in layer._own_parameters()]
        unused = ["gradInput", *(gradient for _, gradient in layer._parameter_fields)]
        if _only_reads(layer):
            unused += ["output", *layer._torch7_buffers]
        shared = set(map(id, [*map(vars(layer).get, unused), *(parameters if _only_reads(layer) else ())]))
        memo.update((id(tensor), tensor.detach()) for tensor in tensors_in(layer) if id(tensor) in shared)
        # A deep copy of one flattened parameter would take the storage of them all.
        memo.update((id(weight), weight.clone()) for weight in parameters if id(weight) not in memo)
    return copy.deepcopy(model, memo).evaluate()


def _only_reads(layer: Module) -> bool:
    shrinks_rows = isinstance(layer, LookupTable) and layer.maxNorm is not None
    return type(layer).updateOutput is Module.updateOutput and not shrinks_rows


def trial_forward(model: Module, input: Activity) -> Activity:
    """What `model` gives in evaluate mode. `input` does not change either."""
    return trial_copy(model).forward(map_tensors(Tensor.clone, input))
