"""Divides a model into parts that are compiled, and layers that run eagerly between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from ..nn.core.activity import Activity
from ..nn.core.container import Sequential
from ..nn.core.errors import LayerError
from ..nn.core.module import Module, Pass
from ..nn.core.transient import Transient
from .eligibility import entangled, is_traceable, obstacles, routes
from .parameters import Parameters
from .whole import Whole
from .workshop import Workshop


class Compiled(Transient):
    """What a compiled module calls in place of its own `updateOutput` and `_backward`."""

    def __init__(self, module: Module, workshop: Workshop) -> None:
        self._module, self._workshop = module, workshop
        self._route: Whole | _Around | None = None

    def forward(self, input: Activity) -> Activity:
        while self._route is None or not self._route.is_current():
            self._route = self._plan()
        return self._route.forward(input)

    def backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if self._route is None:
            return self._module._backward(input, gradOutput, step)
        return self._route.backward(input, gradOutput, step)

    def parameters(self) -> Parameters | None:
        """All weights and gradients, if they can be cleared and stepped without asking each layer."""
        route = self._route
        if isinstance(route, Whole) and route.is_current() and route.parameters().are_plain:
            return route.parameters()
        return None

    def forget(self) -> None:
        """Drop what the latest forward kept."""
        if self._route is not None:
            self._route.forget()

    def _plan(self) -> Whole | _Around:
        module, workshop = self._module, self._workshop
        if _is_whole(module, workshop):
            return Whole(module, workshop)
        workshop.barred.update(entangled(module))
        is_chain = routes(module) and type(module).updateOutput is Sequential.updateOutput
        return _Chain(module, workshop) if is_chain else _Around(module, workshop)


def _is_whole(module: Module, workshop: Workshop) -> bool:
    return next(obstacles(module, workshop.barred), None) is None


def _attach(part: Module, workshop: Workshop) -> None:
    """Compile a part of a model. A single layer has nothing to be fused with, and stays as it is."""
    if routes(part):
        part._py_compiled = Compiled(part, workshop)


class _Around:
    """The module runs its own methods, and those reach its compiled children."""

    def __init__(self, module: Module, workshop: Workshop) -> None:
        self._module, self._workshop = module, workshop
        self._outline = self._present_outline()
        self._obstacles = [layer for layer in obstacles(module, ()) if layer not in workshop.barred]
        self._prepare(self._outline[1])

    def _prepare(self, children: Sequence[Module]) -> None:
        for child in children:
            _attach(child, self._workshop)

    def _present_outline(self) -> tuple[bool, list[Module]]:
        is_router = routes(self._module)
        return is_router, [child for _, child in self._module._children()] if is_router else []

    def is_current(self) -> bool:
        return self._present_outline() == self._outline and not any(map(is_traceable, self._obstacles))

    def forward(self, input: Activity) -> Activity:
        return self._module.updateOutput(input)

    def backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return self._module._backward(input, gradOutput, step)

    def forget(self) -> None:
        pass


class _Chain(_Around):
    """A Sequential, whose neighbouring layers are compiled together where they can be."""

    def _prepare(self, children: Sequence[Module]) -> None:
        self._stages = Sequential()
        # For each stage, the position of its first layer, and whether it is a run of several.
        self._places: list[tuple[int, bool]] = []
        for is_whole, group in groupby(enumerate(children, 1), lambda entry: _is_whole(entry[1], self._workshop)):
            pending = list(group)
            # What a run writes into its input has to be seen outside it.
            while pending and (not is_whole or len(pending) == 1 or pending[0][1]._overwrites()):
                self._add_stage(*pending.pop(0), is_run=False)
            if pending:
                run = Sequential()
                run.modules += [layer for _, layer in pending]
                self._add_stage(pending[0][0], run, is_run=True)
        super()._prepare(self._stages.modules)

    def _add_stage(self, position: int, stage: Module, is_run: bool) -> None:
        self._stages.add(stage)
        self._places.append((position, is_run))

    def forward(self, input: Activity) -> Activity:
        with self._own_paths():
            self._module.output = self._stages.updateOutput(input)
        return self._module.output

    def backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if self._stages.output is not self._module.output:
            return super().backward(input, gradOutput, step)
        with self._own_paths():
            return self._stages._backward(input, gradOutput, step)

    def forget(self) -> None:
        self._stages.clearState()

    @contextmanager
    def _own_paths(self) -> Iterator[None]:
        """Let an error give the layer's place in the model, and not among the stages."""
        try:
            yield
        except LayerError as error:
            position, is_run = self._places[int(error.path.pop(0)) - 1]
            if is_run and error.path:
                position += int(error.path.pop(0)) - 1
            error.path.insert(0, str(position))
            raise
