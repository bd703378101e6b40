"""What all the compiled parts of one model share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakSet

import torch
from torch import fx

from ..nn.core.activity import Activity, tensors_of
from ..nn.core.module import Module
from .fields import Fields, layout_of
from .programs import Program, programs_for
from .settings import settings_for
from .unguarded import Unguarded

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
        torch.compile(lambda: (), backend=backend, options=options)  # Reports an unknown backend or option at once.

    def programs(self, fields: Fields, input: Activity, with_backward: bool) -> dict[str, Program]:
        """The programs for a part. Parts that differ only in their weights have the same. Raises Untraceable."""
        key = fields.signature, layout_of(input), with_backward, settings_for(tensors_of(input)[0])
        if key not in self._programs:
            self._programs[key] = programs_for(fields, input, with_backward, self._compile)
        return self._programs[key]

    def _compile(self, graph: fx.GraphModule) -> Callable[..., Any]:
        if self._backend == "inductor":
            return Unguarded(graph.forward, _INDUCTOR | self._options)
        return torch.compile(graph.forward, dynamic=False, backend=self._backend, options=self._options or None)
