"""What all the compiled parts of one model share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakSet

import torch
from torch import fx

from ..nn.core.activity import Activity
from ..nn.core.module import Module
from .fields import Fields, layout_of
from .programs import Program, programs_for

_INDUCTOR = {
    # With these random numbers, a seed gives the draws of the uncompiled model.
    "fallback_random": True,
    # In PyTorch 2.11 this pass turns OneHot's result into integers.
    "optimize_scatter_upon_const_tensor": False,
}


class CompileWarning(RuntimeWarning):
    """A compiled model runs a call uncompiled, with the same result but more slowly."""


class Workshop:
    """`Module.compile` describes the arguments."""

    def __init__(self, backend: Any, options: dict[str, Any] | None, cuda_graphs: bool) -> None:
        self._backend, self._options, self.cuda_graphs = backend, options or {}, cuda_graphs
        # The layers that must run eagerly, though their classes could be recorded.
        self.barred: WeakSet[Module] = WeakSet()
        self._programs: dict[Hashable, dict[str, Program]] = {}
        self._compile(lambda: ())  # Reports an unknown backend or option at once.

    def programs(self, fields: Fields, input: Activity, with_backward: bool) -> dict[str, Program]:
        """The programs for a part. Parts that differ only in their weights have the same. Raises Untraceable."""
        key = fields.signature, layout_of(input), with_backward
        if key not in self._programs:
            self._programs[key] = programs_for(fields, input, with_backward, self._compile)
        return self._programs[key]

    def _compile(self, graph: fx.GraphModule | Callable[[], Any]) -> Callable[..., Any]:
        own = _INDUCTOR if self._backend == "inductor" else {}
        function = graph.forward if isinstance(graph, fx.GraphModule) else graph
        return torch.compile(function, dynamic=False, backend=self._backend, options=own | self._options or None)
