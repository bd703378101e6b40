"""Records a layer on one input, and makes sure that nothing but the input's sizes decided what it did."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.errors import LayerError
from ...t7.sharing import storage_key
from ..errors import Unconvertible
from ..plan.recipe import Effects, Flow
from . import trials
from .layouts import Layout
from .parts import Parts, Twin, entries
from .recorder import Findings, Link, Outdated, Recorder, raised
from .statements import FEWEST_ROUNDS, Line, Script, needed_by
from .values import Value


class Setting(NamedTuple):
    """How a layer is run: in which mode, where None is its own, and whether backward follows."""

    training: bool | None
    with_backward: bool = False


class Trace(NamedTuple):
    lines: list[Line]
    # The names of the tensors and modules that the lines use.
    parts: list[str]
    # Where Lua read numbers out of tensors.
    reads: list[str]
    effects: Effects
    numbers_taken: dict[tuple[str, str], float]

    def signature(self) -> str:
        return repr([(line.text, line.numbers) for line in self.lines])


class Tracer:
    """Records one layer. `flow` says who else sees what it does to its input."""

    def __init__(self, parts: Parts, flow: Flow) -> None:
        self.parts, self._flow = parts, flow
        self.findings = Findings()
        # The tensors that some run has written, and for those that some run has needed, that run.
        self._written: set[str] = set()
        self._needed: dict[str, tuple[Activity, Setting]] = {}

    def trace(
        self, layout: Layout, input: Activity, setting: Setting, twin: Twin | None = None, answer: Any = None
    ) -> Trace:
        """Raises LayerError if Lua fails, and Outdated if the run shows something new about the layer."""
        twin, x = twin or Twin(self.parts, setting.training), trials.copy_of(input)
        flow = self._flow
        run = _Run(Recorder(twin, self.findings, answer), self.findings, layout, x)
        output = run.forward(flow.shared or flow.is_given, writes_back=flow.shared and not setting.with_backward)
        if setting.with_backward:
            run.backward(output)
        used = run.used_parts()
        self._written |= run.written
        self._needed = dict.fromkeys(used, (input, setting)) | self._needed
        self._classify()
        memories = list(map(storage_key, tensors_of(output)))
        effects = Effects(
            aliases=any(storage_key(tensor) in memories for tensor in tensors_of(x)),
            repeats=len(set(memories)) < len(memories),
            spoils=any(value.op == ".copy_" for value in run.results),
        )
        lines = Script(run.results, run.like, [size.name for size in layout.sizes]).lines()
        return Trace(lines, used, list(run.recorder.reads), effects, run.recorder.numbers_taken)

    def _classify(self) -> None:
        """A tensor that is both read and written is state if its old content makes a difference."""
        findings = self.findings
        unsorted = (self._needed.keys() & self._written) - findings.scratch - findings.state
        for name in unsorted:
            input, setting = self._needed[name]
            usual, spoiled = Twin(self.parts, setting.training), Twin(self.parts, setting.training)
            tensor = spoiled.present(name)
            tensor.data = 1e3 * torch.randn_like(tensor) if tensor.is_floating_point() else (tensor == 0).to(tensor)
            results = {trials.digest(twin, input, setting.with_backward) for twin in (usual, spoiled)}
            (findings.state if len(results) > 1 or self.parts.is_parameter(name) else findings.scratch).add(name)
        if unsorted:
            raise Outdated

    def steady_trace(self, layout: Layout, setting: Setting) -> Trace:
        """The trace on the example. Raises Unconvertible if other values, or a later call, would give another."""
        trace = partial(self.trace, layout, layout.example, setting)
        honest = trace()
        if setting.with_backward and honest.reads:
            for place in honest.reads:
                with suppress(LayerError):
                    self._link(place, trace)
            honest = trace()
        for place in honest.reads:
            for lie in _lies():
                with suppress(LayerError):
                    if trace(answer=partial(_answer, place, lie)).signature() != honest.signature():
                        raise Unconvertible(f"at {place} it reads a number out of a tensor, and goes on by its value")
        for key, count in self._counters(layout.example, setting):
            twin = Twin(self.parts, setting.training)
            vars(twin.layer)[key] = count
            with suppress(LayerError):
                if trace(twin=twin).signature() != honest.signature():
                    raise Unconvertible(f"what it does depends on its field {key}, a number that every call changes")
        return honest

    def _link(self, place: str, trace: Callable[..., Trace]) -> None:
        """Find the numbers that are, or are the inverse of, a multiple of the one read at `place` plus a constant."""
        runs = [trace(answer=partial(_answer, place, partial(_instead, n))).numbers_taken for n in (0.0, 1.0, 2.0)]
        for call, power in itertools.product(runs[0], (1, -1)):
            zero, one, two = (raised(run.get(call, math.nan), power) for run in runs)
            if zero != one and math.isclose(two - one, one - zero):
                self.findings.links[call] = Link(place, float(f"{one - zero:.14g}"), zero, power)

    def _counters(self, input: Activity, setting: Setting) -> Iterator[tuple[str, float]]:
        """The fields in which the layer counts its calls, each with values that it may reach."""
        twin, numbers = Twin(self.parts, setting.training), []
        for _ in range(2):
            trials.digest(twin, input, setting.with_backward)
            numbers.append({key: value for key, value in entries(twin.layer) if type(value) in (int, float)})
        for key, value in numbers[1].items():
            if numbers[0].get(key, value) != value:
                yield from ((key, later) for later in (value, 10**6 - 1, 10**6))


def _lies() -> list[Callable[[Any], Any]]:
    """Mild ones come first, since the number may be a size or the end of a loop."""
    signs = random.Random(0)
    return [
        lambda number: 2 * number + 1,
        lambda number: 0 * number,
        lambda number: type(number)(10**6),
        lambda number: type(number)(-(10**6)),
        *[lambda number: number + signs.choice((-1000, 1000))] * 3,
        lambda number: math.nan if isinstance(number, float) else 1,
    ]


def _instead(number: float, truth: float) -> float:
    return number


def _answer(target: str, lie: Callable[[Any], Any], place: str, truth: Any) -> Any:
    if place != target:
        return truth
    if isinstance(truth, list):
        return [_answer(target, lie, place, item) for item in truth]
    return not truth if isinstance(truth, bool) else lie(truth)


class _Run:
    """Gathers the `results` of a recording: the statements that give its output, gradients and new state."""

    def __init__(self, recorder: Recorder, findings: Findings, layout: Layout, input: Activity) -> None:
        self.recorder, self._findings, self._input = recorder, findings, input
        self._twin, self._tracker, self._make = recorder.twin, recorder.tracker, recorder.maker.make
        self._has_steps = any(dim is None for size in layout.sizes for _, dim in size.axes)
        self.results: list[Value] = []
        self.written: set[str] = set()
        recorder.give(input, self._make("given", "x"))
        self._given = {window: self._tracker.read(window) for window in map(self._tracker.window, tensors_of(input))}
        if not self._given:
            raise Unconvertible("its input holds no tensor")
        self.like = max(self._given.values(), key=lambda value: value.dtype.is_floating_point)  # type: ignore[union-attr]

    def forward(self, is_seen: bool, writes_back: bool) -> Activity:
        output = self.recorder.run(self._twin.layer.forward, self._input)
        if not tensors_of(output) or len(tensors_of(output)) < len(list(_leaves(output))):
            raise Unconvertible("its output holds something other than tensors")
        if list(map(Tensor.size, tensors_of(self._input))) != [window.shape for window in self._given] and is_seen:
            raise Unconvertible(
                "it reshapes its caller's tensor, which PyTorch cannot: give an example of the shape that it makes"
            )
        shared = {window.memory for window in self._given}
        sharing = {id(tensor) for tensor in tensors_of(output) if self._tracker.window(tensor).memory in shared}
        copies = {id(tensor): self._own(tensor) for tensor in tensors_of(output) if id(tensor) not in sharing}
        changes = self._changes()
        for window, given in self._given.items():
            if writes_back and (value := self._tracker.read(window)) is not given:
                self.results.append(self._make(".copy_", given, value, like=given))
                self._tracker.write(window, self.results[-1])
        for name in sorted(changes.keys() & self._findings.state):
            field = self.recorder.fields.get(name) or self._make("field", name)
            self.results.append(self._make("assign", field, changes[name], self._twin.parts.is_parameter(name)))
        self._return("outputs", map_tensors(lambda y: copies.get(id(y)) or self.recorder.read(y), output))
        return output

    def _own(self, tensor: Tensor) -> Value:
        """The value of an output that has its own memory in Lua."""
        value = shown = self.recorder.read(tensor)
        while shown.op not in (".expand", "given", "field") and (shown.op == "item" or shown is not shown.viewed()):
            shown = shown.args[0]
        return self._make(".clone", value, like=value) if shown.op in (".expand", "given", "field") else value  # type: ignore[no-any-return]

    def _changes(self) -> dict[str, Value]:
        """The new values of the layer's tensors."""
        changes = {}
        for name in self._twin.originals(Tensor):
            tensor = self._twin.present(name)
            if isinstance(tensor, Tensor) and (window := self._tracker.known(tensor)):
                value = self._tracker.read(window)
                if value.viewed() is not self.recorder.fields.get(name):
                    changes[name] = value
        self.written |= changes.keys()
        return changes

    def backward(self, output: Activity) -> None:
        recorder, parts, before = self.recorder, self._twin.parts, self._changes()
        self.results.append(self._make("backward"))
        recorder.is_in_backward = True
        gradOutput = trials.noise_like(output, 1)
        recorder.give(gradOutput, self._make("given", "grad_output"))
        gradInput = recorder.run(self._twin.layer.backward, self._input, gradOutput, 1)
        for name, value in self._changes().items():
            if name in self._findings.state and value is not before.get(name) and not parts.is_parameter(name):
                raise Unconvertible(f"its backward leaves something in {name} for a later call")
        self.results += recorder.accumulations
        for (weight, _), (_, gradient) in zip(parts.pairs, self._twin.pairs, strict=True):
            if (window := self._tracker.known(gradient)) and not (value := self._tracker.read(window)).is_zero():
                field = self._make("field", parts.name_of(weight))
                self.results.append(self._make("accumulate", field, recorder.maker.reshaped(value, weight.shape)))
        self._return("grad_inputs", recorder.read(trials.aligned(self._input, gradInput)))

    def _return(self, name: str, result: Any) -> None:
        def listed(item: Any) -> Any:
            if not isinstance(item, list):
                return item
            if not self._has_steps or len(item) < FEWEST_ROUNDS:
                return list(map(listed, item))
            value = self._make("list", name)
            for entry in item:
                value = self._make("append", value, listed(entry))
            return value

        self.results.append(self._make("return", listed(result)))

    def used_parts(self) -> list[str]:
        values = needed_by(self.results)
        for value in values:
            if value.op == "constant":
                value.op, value.args = "field", (self._twin.parts.constant(value.args[0]),)
        return list(dict.fromkeys(value.args[0] for value in values if value.op in ("field", "call")))


def _leaves(activity: Activity) -> Iterator[Any]:
    if isinstance(activity, list | tuple | dict):
        for item in activity.values() if isinstance(activity, dict) else activity:
            yield from _leaves(item)
    else:
        yield activity
