"""Calls what Inductor made of a graph without Dynamo's guards, which would repeat the check of the fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx

from .checking import Function


class Unguarded:
    """`function` through `torch.compile`, for arguments that are always like the first call's.

    Dynamo drops and reorders arguments and results. The first call shows how, and later ones do the same.
    """

    def __init__(self, function: Function, options: dict[str, Any]) -> None:
        self._options = {name.replace("-", "_"): value for name, value in options.items()}
        self._guarded = torch.compile(function, dynamic=False, backend=self._backend)
        # While the first call runs, each compiled graph that it reaches, with its arguments and results.
        self._runs: list[tuple[Function, Sequence[Tensor], Sequence[Tensor]]] = []
        self._direct: tuple[Function, list[int], list[int]] | None = None

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        if self._direct is None:
            return self._watch(arguments)
        compiled, taken, returned = self._direct
        known = [*arguments, *compiled(*map(arguments.__getitem__, taken))]
        return [known[position] for position in returned]

    def _backend(self, graph: fx.GraphModule, examples: list[Any]) -> Function:
        from torch._inductor import compile as inductor  # Importing it takes a second.

        compiled: Any = inductor(graph, examples, self._options)

        def watched(*given: Tensor) -> Sequence[Tensor]:
            self._runs.append((compiled, given, results := compiled(*given)))
            return results  # type: ignore[no-any-return]

        return watched

    def _watch(self, arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        results, runs, self._runs = self._guarded(*arguments), self._runs, []
        if len(runs) == 1 and len(set(map(id, arguments))) == len(arguments):
            compiled, given, made = runs[0]
            positions = {id(tensor): position for position, tensor in enumerate(arguments)}
            origins = {id(tensor): position for position, tensor in enumerate([*arguments, *made])}
            if all(id(tensor) in positions for tensor in given) and all(id(tensor) in origins for tensor in results):
                self._direct = compiled, [positions[id(x)] for x in given], [origins[id(x)] for x in results]
                del self._guarded  # Dynamo's cache refers back to this object, where the collector cannot see it.
        return results
