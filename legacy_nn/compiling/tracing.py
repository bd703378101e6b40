"""Runs Lua's methods on a copy of a model whose tensors have no values, and records their operations as one graph.

So the graph computes whatever the layers' formulas and gradients do, and nothing is stated a second time.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from ..nn.core import autodiff, withheld
from ..nn.core.activity import Activity, map_tensors, tensors_of
from ..nn.core.container import Sequential
from ..nn.core.errors import LayerError
from ..nn.core.module import Module
from ..nn.core.overwriting import may_overlap
from ..t7.sharing import storage_key
from ..t7.traversal import holders, tensors_in
from ..t7.values import Origin, Storage
from .fields import Fields, scratch_names, settings_of
from .lstm import RecordedTape
from .parameters import own_parameters
from .states import States, carries_state

BACKWARD_METHODS = ("backward", "updateGradInput", "accGradParameters")


class Untraceable(Exception):
    """The model cannot be recorded with `layers` in it."""

    def __init__(self, layers: Iterable[Module]) -> None:
        super().__init__()
        self.layers = list(layers)


class Call(NamedTuple):
    """One recorded call of a method."""

    # The method's result, whose tensors have no values.
    result: Activity
    # For each tensor of the result, its position among the call's arguments and then its distinct results.
    origins: list[int]
    # The parameters whose gradients it adds to, by their place in `own_parameters`.
    learners: list[int]
    argument_count: int
    output_count: int


class Trace(NamedTuple):
    """The calls of `calls`, one after the other.

    The graph takes a marker, the input's tensors and the fields'. Each call begins with a use of the marker. For each
    call, the graph gives its arguments, and then copies of its distinct results and of what it adds to the gradients.
    """

    graph: fx.GraphModule
    calls: dict[str, Call]
    # The fields that forward writes into.
    written: list[int]


def trace(fields: Fields, input: Activity, with_backward: bool) -> Trace:
    """Record forward, and perhaps the backward methods after it. Raises Untraceable.

    `input` is the model's input with its initial states. Forward's result is its output with their written fields.
    """
    recorder = _Recorder(fields, input, with_backward)
    examples = [torch.empty(0), *map(_like, tensors_of(input)), *fields.tensors]
    try:
        with _as_compiler(), torch.inference_mode(False), torch.no_grad():
            graph = make_fx(lambda *given: recorder.run(*given), tracing_mode="fake")(*examples)
            graph = make_fx(torch.func.functionalize(graph), tracing_mode="fake")(*examples)
    except Untraceable:
        raise
    except Exception as error:
        raise Untraceable(recorder.blamed(error)) from error
    # To the graph, each field is memory of its own.
    for written in (fields.tensors[place] for place in recorder.written):
        if any(other is not written and may_overlap(written, other) for other in fields.tensors):
            raise Untraceable(fields.layers)
    return Trace(graph, recorder.calls, recorder.written)


def rebuilt(template: Activity, tensors: Iterable[Tensor]) -> Activity:
    """`template`, with `tensors` in the places of its own."""
    remaining = iter(tensors)
    return map_tensors(lambda _: next(remaining), template)


def _like(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)


@contextmanager
def _as_compiler() -> Iterator[None]:
    """Formulas skip their checks of values, and batch normalisation is one operation on every device."""
    with autodiff.substituted(torch.compiler, {"_is_compiling_flag": True}), autodiff.without_replay():
        before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
        try:
            yield
        finally:
            torch.backends.cudnn.enabled = before


class _Recorder:
    def __init__(self, fields: Fields, input: Activity, with_backward: bool) -> None:
        self._fields, self._input, self._with_backward = fields, input, with_backward
        self._sizes = {id(storage): list(storage) for storage in fields.storages}
        self._twins: list[Module] = []
        self.calls: dict[str, Call] = {}
        self.written: list[int] = []

    def run(self, *examples: Any) -> list[Tensor]:
        # Without symbols for unknown values, the very layer that asks for a value fails.
        with autodiff.substituted(examples[0].fake_mode, {"shape_env": None}):
            return self._record(examples)

    def _record(self, examples: Sequence[Tensor]) -> list[Tensor]:
        count = len(examples) - len(self._fields.tensors)
        marker, arguments, tensors = examples[0], list(examples[1:count]), list(examples[count:])
        marker.neg()
        model = self._copy(tensors)
        settings = [settings_of(twin) for twin in self._twins]
        output, written = self._forward(model, arguments, tensors)
        recorded = self._note("forward", arguments, [output, written])
        versions = _versions(tensors)
        for method in BACKWARD_METHODS if self._with_backward else ():
            marker.neg()
            recorded += self._backward(model, method, output)
        changed = {id(tensor) for tensor, old in zip(tensors, versions, strict=True) if tensor._version != old}
        self._refuse_stateful(settings, changed)
        return recorded

    def blamed(self, error: Exception) -> list[Module]:
        """The layers of the class that failed, or all if that is not known."""
        layers = self._fields.layers
        failed = type(error.layer) if isinstance(error, LayerError) else None
        return [layer for layer in layers if type(layer) is failed] or layers

    def _copy(self, tensors: Sequence[Tensor]) -> Module:
        """The model with `tensors` in its fields, and with no trace of earlier calls."""
        layers = self._fields.layers
        memo: dict[int, Any] = {id(tensor): tensor for holder in holders(layers[0]) for tensor in tensors_in(holder)}
        for layer in layers:
            scratch = [layer._py_withheld, *map(vars(layer).get, scratch_names(layer))]
            memo |= {id(old): torch.empty(0, dtype=old.dtype, device=old.device) for old in tensors_of(scratch)}
            memo |= {id(old): old for old in (layer._py_origin, *scratch) if isinstance(old, Origin | Storage)}
        memo |= {key: tensors[place] for key, place in self._fields.places.items()} | self._sizes
        model = copy.deepcopy(layers[0], memo)
        self._twins = [memo[id(layer)] for layer in layers]
        for twin in self._twins:
            withheld.release(twin)
            if carries_state(twin):
                twin._py_new_tape = partial(RecordedTape, self._with_backward)
        return model.clearState()

    def _forward(self, model: Module, arguments: list[Tensor], tensors: list[Tensor]) -> Activity:
        of_arguments, of_fields = _versions(arguments), _versions(tensors)
        (input, initial), states = rebuilt(self._input, arguments), States(self._twins)
        states.begin_with(initial)
        before = states.fields()
        output = [model.forward(input), states.written_since(before)]
        # The graph works on copies, so other layers and the caller could not see what shares memory with what.
        if _versions(arguments) != of_arguments:
            raise Untraceable(self._at_end(0))
        made = [tensor for tensor in _distinct(tensors_of(output), arguments) if tensor.numel()]
        given = set(map(storage_key, [*arguments, *tensors]))
        if any(storage_key(tensor) in given for tensor in made) or any(may_overlap(*p) for p in combinations(made, 2)):
            raise Untraceable(self._at_end(-1))
        running = {id(vars(twin).get(name)) for twin in self._twins for name in twin._running_fields}
        self.written = [
            place
            for place, tensor in enumerate(tensors)
            if tensor._version != of_fields[place] or id(tensor) in running
        ]
        return output

    def _backward(self, model: Module, method: str, output: Activity) -> list[Tensor]:
        input, gradOutput = map_tensors(_like, [self._input[0], output])
        sums = []
        for twin, name, weight in own_parameters(self._twins):
            sums.append(torch.zeros(weight.shape, dtype=weight.dtype, device=weight.device))
            vars(twin)[name] = sums[-1]
        gradInput, arguments = getattr(model, method)(input, gradOutput), tensors_of([input, gradOutput])
        if any(_versions(arguments)):
            raise Untraceable(self._fields.layers)
        return self._note(method, arguments, gradInput, sums)

    def _note(
        self, method: str, arguments: list[Tensor], result: Activity, sums: Sequence[Tensor] = ()
    ) -> list[Tensor]:
        made = _distinct(tensors_of(result), arguments)
        positions = {id(tensor): position for position, tensor in enumerate([*arguments, *made])}
        learners = [place for place, total in enumerate(sums) if total._version]
        origins = [positions[id(tensor)] for tensor in tensors_of(result)]
        outputs = [*made, *(sums[place] for place in learners)]
        self.calls[method] = Call(result, origins, learners, len(arguments), len(outputs))
        # A later call may overwrite a result, as an in-place AddConstant does when it restores its input.
        return [*arguments, *map(torch.clone, outputs)]

    def _at_end(self, end: int) -> list[Module]:
        """The first or last layer of a Sequential, or else the whole model."""
        model = self._fields.layers[0]
        while isinstance(model, Sequential) and model.modules:
            model = model.modules[end]
        return [model]

    def _refuse_stateful(self, settings: list[dict[str, Any]], changed: set[int]) -> None:
        """Of all that layers change in their fields, only forward's writes into tensors would reach the model."""
        stateful = []
        for layer, twin, before in zip(self._fields.layers, self._twins, settings, strict=True):
            after = settings_of(twin)
            is_same = after.keys() == before.keys() and all(after[name] is before[name] for name in after)
            if not is_same or any(id(value) in changed for value in after.values()):
                stateful.append(layer)
        if stateful:
            raise Untraceable(stateful)


def _versions(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor._version for tensor in tensors]


def _distinct(tensors: Sequence[Tensor], known: Sequence[Tensor]) -> list[Tensor]:
    left_out = set(map(id, known))
    return list({id(tensor): tensor for tensor in tensors if id(tensor) not in left_out}.values())
