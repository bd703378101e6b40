"""Cuts a recorded graph into one compiled function for each of Lua's methods.

Forward hands on exactly the values that the layers' backward reads, and weights are read anew by each function. So the
methods may be called in any order in which the uncompiled model's may, with the same results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx

from ..nn.core.activity import Activity
from .checking import Checked
from .fields import Fields
from .rewriting import aten, call, is_view, rewrite, tensors_at
from .tracing import Call, Trace, Untraceable, trace

# The methods whose values each one may read.
_EARLIER = {
    "forward": (),
    "backward": ("forward",),
    "updateGradInput": ("forward",),
    "accGradParameters": ("forward", "updateGradInput"),
}
Compiler = Callable[[fx.GraphModule], Callable[..., Sequence[Tensor]]]


@dataclass(frozen=True, eq=False)
class Program:
    """`function(*arguments, *fields, *kept)` gives the distinct results, the gradients' terms, and what to keep."""

    function: Callable[..., Sequence[Tensor]]
    call: Call
    # Positions among the call's tensors and among the fields'. A kept value has a method and a position.
    arguments: list[int]
    fields: list[int]
    kept: list[tuple[str, int]]
    result_count: int
    written: list[int]
    is_random: bool
    # The one device of all its tensors, if there is one.
    device: torch.device | None


def programs_for(fields: Fields, input: Activity, with_backward: bool, compiler: Compiler) -> dict[str, Program]:
    """The program of each method, for inputs like this one. Raises Untraceable."""
    recorded = trace(fields, input, with_backward)
    rewrite(recorded.graph.graph, with_backward)
    cutter = _Cutter(recorded, len(fields.tensors))
    # The later methods come first, since they decide what the earlier ones keep.
    programs = {method: cutter.program(method, compiler) for method in reversed(recorded.calls)}
    if any(program is None or (program.is_random and method != "forward") for method, program in programs.items()):
        raise Untraceable(fields.layers)
    return {method: program for method, program in programs.items() if program is not None}


class _Cutter:
    def __init__(self, recorded: Trace, field_count: int) -> None:
        self._trace = recorded
        self._nodes = list(recorded.graph.graph.nodes)
        marker, *given = (node for node in self._nodes if node.op == "placeholder")
        self._fields = {node: place for place, node in enumerate(given[len(given) - field_count :])}
        self._method_of: dict[fx.Node, str] = {}
        starts, method = dict(zip(marker.users, recorded.calls, strict=True)), "forward"
        for node in self._nodes:
            self._method_of[node] = method = starts.get(node, method)
        # Writes into fields stand at the very end.
        self._writes = [node for node in self._nodes if node.target is aten.copy_.default]
        self._kept: dict[str, dict[fx.Node, int]] = {method: {} for method in recorded.calls}
        outputs = iter(self._nodes[-1].args[0])
        self._arguments, self._outputs = {}, {}
        for method, recorded_call in recorded.calls.items():
            self._arguments[method] = [next(outputs) for _ in range(recorded_call.argument_count)]
            self._outputs[method] = [next(outputs).args[0] for _ in range(recorded_call.output_count)]
        self._given = {node for arguments in self._arguments.values() for node in arguments}

    def program(self, method: str, compiler: Compiler) -> Program | None:
        """None if the method would need what no earlier one can hand it."""
        positions = {node: position for position, node in enumerate(self._arguments[method])}
        sources, body = self._needed(method)
        arguments = [node for node in sources if node in positions]
        fields = [node for node in sources if node in self._fields]
        kept = [node for node in sources if node not in positions and node not in self._fields]
        if any(self._method_of[node] not in _EARLIER[method] for node in kept):
            return None
        recorded_call = self._trace.calls[method]
        devices = {tensor.device for node in (*sources, *body) for tensor in tensors_at(node)}
        written = self._trace.written if method == "forward" else []
        graph, is_random = self._graph(method, [*arguments, *fields, *kept], body), any(map(_draws, body))
        function = compiler(graph)
        if not is_random:
            changed = {
                position for position, node in enumerate(fields, len(arguments)) if self._fields[node] in written
            }
            function = Checked(function, graph, recorded_call.output_count, changed)
        return Program(
            function,
            recorded_call,
            [positions[node] for node in arguments],
            [self._fields[node] for node in fields],
            [self._keep(node) for node in kept],
            recorded_call.output_count - len(recorded_call.learners),
            written,
            is_random,
            devices.pop() if len(devices) == 1 else None,
        )

    def _keep(self, node: fx.Node) -> tuple[str, int]:
        method = self._method_of[node]
        return method, self._kept[method].setdefault(node, len(self._kept[method]))

    def _needed(self, method: str) -> tuple[list[fx.Node], list[fx.Node]]:
        """The values that the method is given, and the operations that it runs, both in the graph's order."""
        pending = [*self._outputs[method], *self._kept[method]]
        if method == "forward":
            # A layer whose output is dropped still moves its statistics on, and the generator.
            has_effect = (node for node in self._nodes if _draws(node) or node.target is aten.native_batch_norm.default)
            pending += [*self._writes, *(node for node in has_effect if self._method_of[node] == method)]
        sources, body = set(), set()
        while pending:
            node = pending.pop()
            is_earlier = self._method_of[node] in _EARLIER[method] and not is_view(node) and node.op != "get_attr"
            if node in self._given or node in self._fields or is_earlier:
                sources.add(node)
            elif node not in body:
                body.add(node)
                pending += node.all_input_nodes
        return sorted(sources), sorted(body)

    def _graph(self, method: str, sources: Iterable[fx.Node], body: Iterable[fx.Node]) -> fx.GraphModule:
        graph = fx.Graph()
        copies: dict[fx.Node, Any] = {node: graph.placeholder(f"given_{node.name}") for node in sources}
        for node in body:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        outputs = [call(graph, aten.contiguous.default, copies[node]) for node in self._outputs[method]]
        graph.output((*outputs, *(copies[node] for node in self._kept[method])))
        return fx.GraphModule(self._trace.graph, graph)


def _draws(node: fx.Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
