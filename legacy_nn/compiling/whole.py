"""Serves Lua's methods for a module that is compiled as a whole."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from operator import is_
from typing import Any

import torch
from torch import Tensor

from ..checking.replay import Mismatch, relative_error
from ..nn.core import autodiff, overwriting, withheld
from ..nn.core.activity import Activity, tensors_of
from ..nn.core.module import INPUT_PASS, Module, Pass
from ..t7.errors import printable
from .eligibility import obstacles
from .execution import Execution, Kept, Outcome
from .fields import Fields, layout_of
from .parameters import Parameters
from .settings import settings_for
from .tracing import Untraceable
from .workshop import CompileWarning, Workshop

# The combinations of shapes, modes and settings that one part is compiled for. Each holds its own GPU memory.
MAX_VARIANTS = 32
# How far rounding may move an output, against its largest value. TF32 and half precision take the second.
_ROUNDING, _COARSE_ROUNDING = 1e-4, 2e-2

# The execution of each method. A variant without any runs uncompiled.
Variant = dict[str, Execution]


@dataclass
class _Latest:
    """The latest forward, and the gradient pass since."""

    input: Activity
    output: Activity
    variant: Variant
    fields: Fields
    # Those of the input and the output.
    layout: Hashable
    versions: list[int]
    time: int
    generator_state: bytes | None
    # The fields of the states, before and after it.
    states: tuple[list[Any], list[Any]]
    kept: dict[str, Kept] = field(default_factory=dict)
    backward_arguments: tuple[Activity, Activity] | None = None


class Whole:
    def __init__(self, module: Module, workshop: Workshop) -> None:
        self._module, self._workshop = module, workshop
        self._fields: Fields | None = None
        # By the signature of the fields, and then by the input and the settings.
        self._variants: dict[Hashable, dict[Hashable, Variant]] = {}
        self._present: dict[Hashable, Variant] = {}
        self._trains = self._is_refused = self._is_settled = False
        # Whether backward has been called in evaluate mode, where forward otherwise keeps nothing.
        self._differentiates = False
        self._latest: _Latest | None = None

    def is_current(self) -> bool:
        """Whether the module can still be compiled as a whole. This also catches up with its fields."""
        if self._fields is not None and self._fields.are_current():
            return not self._is_refused
        if self._is_refused or any(True for _ in obstacles(self._module, self._workshop.barred)):
            return False
        self._look()
        return True

    def forward(self, input: Activity) -> Activity:
        """Call `is_current` first."""
        assert self._fields is not None
        self._latest, states = None, self._fields.states
        given = [input, states.initial()]
        tensors = tensors_of(given)
        try:
            variant = self._variant_for(given, tensors)
            if variant and not self._is_settled:
                self._settle()
                variant = self._variant_for(given, tensors)
        except Untraceable as refusal:
            # If the input is at fault, this raises, and no layer is barred for it.
            output = self._module.updateOutput(input)
            self._workshop.barred.update(refusal.layers)
            self._is_refused = True
            return output
        if not variant:
            return self._module.updateOutput(input)
        state = autodiff.generator_state(input) if variant["forward"].program.is_random else None
        try:
            (output, written), _, kept = self._run(variant["forward"], tensors, {})
        except Exception as error:
            # If the input is at fault, this raises the error that names the layer.
            output = self._module.updateOutput(input)
            _give_up(variant, error)
            return output
        before = states.fields()
        states.write(written)
        layout, versions = layout_of([input, output]) if len(variant) > 1 else None, _versions(output)
        self._latest = _Latest(
            input, output, variant, self._fields, layout, versions, overwriting.now, state, (before, states.fields())
        )
        self._latest.kept["forward"] = kept
        self._module.output = output
        return output

    def backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        latest = self._latest
        if latest is None or latest.output is not self._module.output:
            return self._module._backward(input, gradOutput, step)
        self._differentiates |= len(latest.variant) == 1
        failure = None
        if self._can_serve(latest, input, gradOutput, step):
            try:
                return self._serve(latest, overwriting.as_of(input, latest.time), gradOutput, step)
            except Exception as error:
                failure = error
        self._repeat_uncompiled(latest)
        gradInput = self._module._backward(input, gradOutput, step)
        if failure is not None:
            _give_up(latest.variant, failure)
        return gradInput

    def parameters(self) -> Parameters:
        """Call `is_current` first."""
        assert self._fields is not None
        return self._fields.parameters

    def forget(self) -> None:
        self._latest = None

    def _look(self) -> None:
        self._fields = fields = Fields(self._module)
        self._present = self._variants.get(fields.signature, {})
        self._trains = any(mode is not False for mode in fields.modes[1:] or fields.modes)
        self._is_settled = False

    def _settle(self) -> None:
        """Leave nothing in the layers that would be stale after a compiled call."""
        assert self._fields is not None
        inside = self._fields.layers[1:]
        if not inside or any(withheld.has_run(layer) or vars(layer).get("gradInput") is not None for layer in inside):
            _withhold_inside(self._fields)
            self._look()
        self._is_settled = True

    def _variant_for(self, input: Activity, tensors: list[Tensor]) -> Variant:
        assert self._fields is not None
        if not tensors or torch.is_autocast_enabled(tensors[0].device.type):
            return {}
        with_backward = self._trains or self._differentiates
        key = layout_of(input), with_backward, settings_for(tensors[0])
        if (known := self._present.get(key)) is not None:
            return known
        if sum(map(len, self._variants.values())) >= MAX_VARIANTS:
            message = f"compiled for {MAX_VARIANTS} shapes and settings already, so further ones run uncompiled"
            warnings.warn(message, CompileWarning, stacklevel=2)
            return {}
        programs = self._workshop.programs(self._fields, input, with_backward)
        self._variants[self._fields.signature] = self._present
        variant = {method: Execution(program, self._workshop.cuda_graphs) for method, program in programs.items()}
        return self._present.setdefault(key, variant)

    def _run(self, execution: Execution, tensors: list[Tensor], kept: dict[str, Kept]) -> Outcome:
        assert self._fields is not None
        device = "cpu" if tensors[0].is_cpu else tensors[0].device.type
        if not (torch.is_inference_mode_enabled() or torch.is_autocast_enabled(device)):
            return execution.run(tensors, self._fields, kept)
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(device, enabled=False):
            return execution.run(tensors, self._fields, kept)

    def _can_serve(self, latest: _Latest, input: Activity, gradOutput: Activity, step: Pass) -> bool:
        """Whether this is one of the calls that were recorded."""
        if len(latest.variant) <= 1 or layout_of([input, gradOutput]) != latest.layout or not self.is_current():
            return False
        assert self._fields is not None
        if self._fields is not latest.fields and self._fields.signature != latest.fields.signature:
            return False
        if not all(map(is_, latest.fields.states.fields(), latest.states[1])):
            return False
        if step.method == "accUpdateGradParameters" and not self.parameters().step_plainly:
            return False
        needs_gradients = "updateGradInput" in latest.variant[_recorded(step)].earlier
        return not needs_gradients or latest.backward_arguments is not None

    def _serve(self, latest: _Latest, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        method = _recorded(step)
        execution = latest.variant[method]
        if "updateGradInput" in execution.earlier and "updateGradInput" not in latest.kept:
            assert latest.backward_arguments is not None
            self._serve(latest, *latest.backward_arguments, INPUT_PASS)
        gradInput, terms, kept = self._run(execution, tensors_of([input, gradOutput]), latest.kept)
        if method != "accGradParameters":
            latest.backward_arguments = input, gradOutput
            latest.kept = {"forward": latest.kept["forward"], method: kept}
        if step.scale is not None:
            parameters, updates = self.parameters(), step.method == "accUpdateGradParameters"
            targets = parameters.weights if updates else parameters.gradients
            learners = [targets[place] for place in execution.program.call.learners]
            parameters.add(learners, terms, -step.scale if updates else step.scale)
        return gradInput

    def _repeat_uncompiled(self, latest: _Latest) -> None:
        """Leave in the layers what the latest calls would have left there, for a backward that was not recorded."""
        self._latest, module, states = None, self._module, latest.fields.states
        present, edits = states.fields(), states.written_since(latest.states[1])
        states.restore(latest.states[0])
        with ExitStack() as stack:
            for layer, mode in zip(latest.fields.layers, latest.fields.modes, strict=True):
                spares = {name: getattr(layer, name).clone() for name in layer._running_fields}
                stack.enter_context(autodiff.substituted(layer, {"train": mode, **spares}))
            input = overwriting.as_of(latest.input, latest.time)
            output = autodiff.replayed(module.updateOutput, input, latest.generator_state)
        if _versions(latest.output) == latest.versions and not _agree(output, latest.output):
            states.restore(present)
            _withhold_inside(latest.fields)
            module.output = None
            raise ValueError(
                "this backward needs values that the compiled forward did not keep, and the input, weights or layers "
                "have changed since: call forward again"
            )
        module.output = latest.output
        if latest.backward_arguments is not None:
            module._backward(*latest.backward_arguments, INPUT_PASS)
        states.write(edits)


def _withhold_inside(fields: Fields) -> None:
    carried = fields.states.fields()
    withheld.withhold_inside(fields.layers[0])
    fields.states.write(carried)


def _recorded(step: Pass) -> str:
    return "accGradParameters" if step.method == "accUpdateGradParameters" else step.method


def _versions(activity: Activity) -> list[int]:
    return [0 if tensor.is_inference() else tensor._version for tensor in tensors_of(activity)]


def _agree(one: Activity, other: Activity) -> bool:
    is_fine = all(tensor.is_cpu and tensor.element_size() > 2 for tensor in tensors_of(other))
    try:
        return relative_error(one, other) <= (_ROUNDING if is_fine else _COARSE_ROUNDING)
    except Mismatch:
        return False


def _give_up(variant: Variant, error: Exception) -> None:
    variant.clear()
    reason = printable(f"{type(error).__name__}: {error}", 600)
    warnings.warn(f"torch.compile failed, so this input runs uncompiled. {reason}", CompileWarning, stacklevel=2)
