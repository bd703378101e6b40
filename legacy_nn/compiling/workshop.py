"""What all the compiled parts of one model share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, fx

from ..nn.core.activity import Activity
from ..nn.core.module import Module
from .fields import Fields, layout_of
from .programs import Program, programs_for


class CompileWarning(RuntimeWarning):
    """A compiled model runs a call uncompiled, with the same result but more slowly."""


class Workshop:
    """`Module.compile` describes the arguments."""

    def __init__(self, backend: Any, options: dict[str, Any] | None, cuda_graphs: bool) -> None:
        # With these random numbers, a seed gives the draws of the uncompiled model.
        own = {"fallback_random": True} if backend == "inductor" else {}
        self._settings = {"backend": backend, "options": own | (options or {}) or None}
        self.cuda_graphs = cuda_graphs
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

    def _compile(self, graph: fx.GraphModule | Callable[[], Any]) -> Callable[..., Sequence[Tensor]]:
        function = graph.forward if isinstance(graph, fx.GraphModule) else graph
        return torch.compile(function, dynamic=False, **self._settings)
