"""Runs one method's program on a model's tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from operator import is_
from typing import NamedTuple

from torch import Tensor

from ..nn.core.activity import Activity
from ..t7.sharing import storage_key
from .cuda_graphs import Captured, can_capture, copies
from .fields import Fields
from .programs import Program
from .tracing import rebuilt

Kept = Sequence[Tensor]


class Outcome(NamedTuple):
    # The caller's to keep and to change.
    result: Activity
    # What to add to the gradients of the call's `learners`, and what later methods read. Both last until the next run.
    terms: Sequence[Tensor]
    kept: Kept


class Execution:
    """A program, and on a GPU its CUDA graph for the present addresses of the fields."""

    def __init__(self, program: Program, cuda_graphs: bool) -> None:
        self.program, self._cuda_graphs = program, cuda_graphs
        self.earlier = sorted({method for method, _ in program.kept})
        self._captured: Captured | None = None
        self._addresses: list[int] = []
        self._read: list[Kept] = []
        self._kept: Kept = ()

    def run(self, tensors: Sequence[Tensor], fields: Fields, kept: Mapping[str, Kept]) -> Outcome:
        """Run on the `tensors` of the call's arguments, and on what earlier methods `kept`."""
        program, call = self.program, self.program.call
        arguments = [tensors[position] for position in program.arguments]
        outputs: Sequence[Tensor]
        if self._cuda_graphs and can_capture(program.device):
            outputs = self._graph_for(arguments, fields, kept)(arguments)
            results, keeps = copies(outputs[: program.result_count]), self._kept
        else:
            arguments = [(x.detach() if x.requires_grad else x).contiguous() for x in arguments]
            outputs = program.function(*arguments, *self._residents(fields, kept))
            results, keeps = list(outputs[: program.result_count]), outputs[call.output_count :]
            if keeps:
                exposed = set(map(storage_key, [*tensors, *results]))
                keeps = [value.clone() if storage_key(value) in exposed else value for value in keeps]
        known = [*tensors, *results]
        result = rebuilt(call.result, [known[origin] for origin in call.origins])
        return Outcome(result, outputs[program.result_count : call.output_count], keeps)

    def _residents(self, fields: Fields, kept: Mapping[str, Kept]) -> list[Tensor]:
        """What the program reads where it lies."""
        own = [fields.tensors[place] for place in self.program.fields]
        return own + [kept[method][position] for method, position in self.program.kept]

    def _graph_for(self, arguments: Sequence[Tensor], fields: Fields, kept: Mapping[str, Kept]) -> Captured:
        program, read = self.program, [kept[method] for method in self.earlier]
        if self._captured is None or self._addresses != fields.addresses or not all(map(is_, read, self._read)):
            assert program.device is not None
            self._captured, self._kept = None, ()
            residents, written = self._residents(fields, kept), [fields.tensors[place] for place in program.written]
            captured = Captured(partial(self._densely, residents), arguments, program.device, written)
            self._captured, self._kept = captured, captured.outputs[program.call.output_count :]
            self._addresses, self._read = fields.addresses, read
        return self._captured

    def _densely(self, residents: Sequence[Tensor], *arguments: Tensor) -> list[Tensor]:
        """Inductor may pad a result's rows, and then one launch could not copy or add them all."""
        outputs, count = self.program.function(*arguments, *residents), self.program.call.output_count
        return [*(output.contiguous() for output in outputs[:count]), *outputs[count:]]
