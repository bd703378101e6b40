"""Runs a graph of modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...nn.core import overwriting
from ...nn.core.activity import Activity, add, describe, is_absent, total
from ...nn.core.container import Container
from ...nn.core.mode import ModeField
from ...nn.core.module import Module, Pass
from ...nn.core.registry import register
from ...t7.errors import printable
from .node import Data, Node, as_nodes, listed, name_of
from .wiring import wire

__all__ = ["gModule"]


class Step(NamedTuple):
    """One line of a graph. Slot 0 holds the graph's input, and the step at position `i` fills slot `i + 1`.

    A step takes the value of its one input slot, or the list of the values of any other number of slots.
    It then picks the entry `select`, runs `module`, or with neither passes the value on.
    """

    data: Data
    inputs: tuple[int, ...]
    # Counts from 0.
    select: int | None
    # The length that the result must have, where later steps select from it.
    parts: int | None
    # The node whose module makes the step's first input, if no other step reads that.
    source: Data | None = None

    @property
    def module(self) -> Module | None:
        return self.data.get("module")

    @property
    def name(self) -> str | None:
        return name_of(self.data)


def _require_list(activity: Activity, length: int, what: str) -> None:
    if not isinstance(activity, list | tuple) or len(activity) != length:
        raise ValueError(f"{what} must be a list of {length}, not {describe(activity)}")


def _bare(values: list[Activity]) -> Activity:
    return values[0] if len(values) == 1 else values


def _with_sources(steps: list[Step]) -> tuple[Step, ...]:
    readers = Counter(slot for step in steps for slot in step.inputs)
    sources = {slot: step.data for slot, step in enumerate(steps, 1) if readers[slot] == 1 and step.module}
    return tuple(step._replace(source=sources.get(step.inputs[0])) if step.inputs else step for step in steps)


@register("nn.gModule")
class gModule(Container):
    """The graph that leads from the nodes `inputs` to the nodes `outputs`.

    Several inputs or outputs travel as a list, and a single one bare.

    Shape: `x or [x1, ..., xn] -> y or [y1, ..., ym]`.
    """

    _py_plan: tuple[Step, ...] | None = None
    # The time at which each slot was filled, by the clock of `overwriting`, if a write was recorded meanwhile.
    _py_times: tuple[int, ...] = ()

    train: Any = ModeField()
    forwardnodes: list[Node]
    backwardnodes: list[Node]
    innode: Node
    outnode: Node
    nInputs: int
    verbose: bool = False

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        super().__init__()
        vars(self).update(wire(as_nodes(inputs, "inputs"), as_nodes(outputs, "outputs")))
        self.modules = self._node_modules()

    def _node_modules(self) -> list[Module]:
        return [node.data["module"] for node in self.forwardnodes if node.data.get("module") is not None]

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if not vars(self).get("modules"):
            self.modules = self._node_modules()
        if "nInputs" not in vars(self):
            self.nInputs = len(listed(self.innode.children))

    def _plan(self) -> tuple[Step, ...]:
        """The graph as a straight line. The last step gives the output.

        With `nInputs` above 1 the input is a list of that length.
        """
        if self._py_plan is None:
            if self.nInputs > 1 and any(node.module is not None for node in listed(self.innode.children)):
                raise ValueError("this graph's inputs are wired as in nngraph's first release, which is not supported")
            slots = {id(self.innode.data): 0}
            steps = []
            for data in (node.data for node in self.forwardnodes if node.data is not self.innode.data):
                producers = [id(producer) for producer in listed(data.get("mapindex"))]
                if not all(producer in slots for producer in producers):
                    raise ValueError("forwardnodes lists a node before one that feeds it")
                if "criterion" in data:
                    raise ValueError(
                        "a node holds a bare criterion, as in nngraph's first release, which is not supported"
                    )
                select = data["selectindex"] - 1 if "selectindex" in data else None
                steps.append(Step(data, tuple(slots[p] for p in producers), select, data.get("nSplitOutputs")))
                slots[id(data)] = len(steps)
            if not steps or steps[-1].data is not self.outnode.data:
                raise ValueError("forwardnodes does not end with outnode")
            self._py_plan = _with_sources(steps)
        return self._py_plan

    def updateOutput(self, input: Activity) -> Activity:
        if self.nInputs > 1:
            _require_list(input, self.nInputs, "the input")
        self.innode.data["input"] = [input]
        values, times = [input], [overwriting.now]
        for data, inputs, select, parts, source in self._plan():
            if len(inputs) == 1:
                value = values[inputs[0]]
                data["input"] = [value]
            else:
                value = data["input"] = list(map(values.__getitem__, inputs))
            module = data.get("module")
            if module is not None:
                value = self._call(module, "updateOutput", value, source and source["module"])
            elif select is not None:
                if not isinstance(value, list | tuple):
                    raise ValueError(f"only a list can be split, not {describe(value)}")
                value = value[select]
            if parts is not None:
                _require_list(value, parts, "a value that is split")
            values.append(value)
            times.append(overwriting.now)
        self._py_times = () if times[0] == times[-1] else tuple(times)
        self.output = values[-1]
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        # As in Lua, each module gets the input that it had in the last forward, whatever `input` is.
        plan = self._plan()
        if not step.wants_input:
            return self._accumulate(step)
        if len(plan[-1].inputs) > 1:
            _require_list(gradOutput, len(plan[-1].inputs), "gradOutput")
        gradients: list[Activity] = [*[None] * len(plan), gradOutput]
        times = self._py_times
        for data, inputs, select, _, _ in reversed(plan):
            gradient = gradients.pop()
            module = data.get("module")
            if module is not None:
                if "input" not in data:
                    raise ValueError("backward needs a forward first")
                data["gradOutput"] = [gradient]
                gradient = self._call_backward(module, _bare(data["input"]), gradient, step)
            elif select is not None:
                gradient = [*[None] * select, gradient]
            if times and "input" in data:
                gradient = self._unwound(data["input"], gradient, [times[slot] for slot in inputs], len(gradients) - 1)
            if len(inputs) == 1:
                earlier = gradients[inputs[0]]
                gradients[inputs[0]] = gradient if earlier is None else add(earlier, gradient)
            elif not is_absent(gradient):
                for slot, part in zip(inputs, gradient, strict=False):
                    gradients[slot] = part if gradients[slot] is None else add(gradients[slot], part)
        return gradients[0]

    def _unwound(self, given: list[Activity], gradient: Activity, starts: list[int], position: int) -> Activity:
        """The gradient of a step's inputs as they were made, before other steps could overwrite them."""
        if is_absent(gradient):
            return gradient
        parts = zip(given, [gradient] if len(given) == 1 else gradient, starts, strict=False)
        unwound = [overwriting.unwound(x, part, start, self._py_times[position]) for x, part, start in parts]
        return unwound[0] if len(given) == 1 else unwound

    def _accumulate(self, step: Pass) -> None:
        for data, *_ in reversed(self._plan()):
            if data.get("module") is not None:
                if not data.get("gradOutput"):
                    raise ValueError(f"{step.method} needs an updateGradInput first")
                self._call_backward(data["module"], _bare(data["input"]), total(data["gradOutput"]), step)

    def findNode(self, name: str) -> Node:
        """The node annotated with this name, here or in a graph further in. `node.module.output` is its value."""
        graphs = [module for module in self.listModules() if isinstance(module, gModule)]
        named = [node for graph in graphs for node in graph.forwardnodes if node.name is not None]
        found = [node for node in named if node.name == name]
        if len(found) != 1:
            names = printable(", ".join(sorted({str(node.name) for node in named})), 600) or "none"
            raise LookupError(f"{len(found)} nodes are named {name!r}; the names are: {names}")
        return found[0]

    def _child_names(self) -> dict[int, str]:
        return {id(node.module): node.name for node in self.forwardnodes if node.data.get("annotations") and node.name}

    def _children(self) -> list[tuple[str, Module]]:
        """A module's step in a path is its node's name, where that is unambiguous."""
        names = self._child_names()
        uses = Counter(names.values())
        usable = {key: name for key, name in names.items() if name and uses[name] == 1 and name.isidentifier()}
        return [(usable.get(id(module), position), module) for position, module in super()._children()]

    def applyToModules(self, function: Any) -> None:
        # Each training step comes here twice, and needs none of the names that `_children` works out.
        for module in self.modules:
            function(module)

    def map(self, gm: gModule, func: Callable[[Module, Module], Any]) -> None:
        """Call `func` on each module and its counterpart in a graph of the same structure."""
        if [step.inputs for step in self._plan()] != [step.inputs for step in gm._plan()]:
            raise ValueError("the two graphs differ in structure")
        for mine, theirs in zip(self._node_modules(), gm._node_modules(), strict=True):
            func(mine, theirs)

    def insert(self, module: Module, index: int | None = None) -> gModule:
        raise TypeError("a graph's wiring is fixed: use replace, or put the graph in a Sequential")

    def remove(self, index: int | None = None) -> Module:
        raise TypeError("a graph's wiring is fixed: use replace, with nn.Identity() for a module to leave out")

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        result = callback(self)
        replacements: dict[int, Module] = {}
        for module in self._node_modules():
            if id(module) not in replacements:
                replacements[id(module)] = module.replace(callback)
        for node in self.forwardnodes:
            if node.module is not None:
                node.data["module"] = replacements[id(node.module)]
        self.modules[:] = [replacements.get(id(module), module) for module in self.modules]
        return result

    def clearState(self) -> gModule:
        for node in self.forwardnodes:
            for name in ("input", "gradOutput", "gradOutputBuffer"):
                node.data.pop(name, None)
        return super().clearState()
