"""Gives the recipe of one Lua layer: its cases in both modes, as a class, with its tensors and modules."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from torch import Tensor

from ...nn.core.activity import Activity, describe, map_tensors
from ...nn.core.errors import LayerError
from ...nn.core.paths import walk
from ...t7.values import typename
from ..errors import Refusal, Unconvertible
from ..plan.lowering import Site
from ..plan.recipe import Flow, Held, Recipe
from ..runtime.recorded import has_shape
from .cases import Case, Search
from .checks import Checker
from .classes import Modes, class_for
from .layouts import Layout
from .parts import Parts, Twin
from .recorder import Outdated
from .survey import Source
from .traces import Setting, Tracer
from .trials import copy_of, forward


class InnerRefusal(Exception):
    """A module inside the layer cannot be converted."""


class Recording:
    """The conversion of the layer at `site`, which was seen to take `inputs`. The first comes from the example."""

    def __init__(self, site: Site, inputs: Iterable[tuple[Source, Activity]]) -> None:
        self._site, self._inputs = site, list(inputs)
        self._parts = Parts(site.module)
        self._tracer, self._checker = Tracer(self._parts, site.flow), Checker(self._parts, site.conversion)
        self._inner: dict[str, Recipe] = {}

    def recipe(self) -> Recipe:
        """Raises Unconvertible, unless the layer can be converted in the mode that it is in."""
        while True:
            try:
                training, modes = self._modes()
            except Outdated:
                continue
            except LayerError as error:
                raise Unconvertible(error.reason) from error
            except InnerRefusal:
                raise Unconvertible("a layer inside it cannot be converted") from None
            for remark in dict.fromkeys(self._remarks(modes)):
                warnings.warn(str(Refusal(self._site.path, str(typename(self._site.module)), remark)), stacklevel=2)
            return self._recipe(modes).in_mode(training) if training is not None else self._recipe(modes)

    def _modes(self) -> tuple[bool | None, Modes]:
        """The mode that the layer is in, if that matters, and the cases of each."""
        if self._site.conversion.for_inference:
            return None, {False: self._cases(None)}
        own, example = self._signature(None), self._inputs[0][1]
        matching = [mode for mode in (True, False) if self._signature(mode) == own]
        flag = vars(self._site.module).get("train")
        training = matching[0] if len(matching) == 1 else flag is not False
        modes: Modes = {training: self._cases(None)}
        try:
            if forward(Twin(self._parts, not training), copy_of(example)) is None:
                raise Unconvertible("Lua fails on the example")
            modes[not training] = self._cases(not training)
        except (Unconvertible, LayerError) as error:
            modes[not training] = str(error)
        bodies = [cases if isinstance(cases, str) else [case.body for case in cases] for cases in modes.values()]
        return None if flag is None and bodies[0] == bodies[1] else training, modes

    def _signature(self, training: bool | None) -> str | None:
        example = self._inputs[0][1]
        with suppress(LayerError, Unconvertible):
            return self._tracer.trace(Layout(example), example, Setting(training)).signature()
        return None

    def _cases(self, training: bool | None) -> list[Case]:
        search = Search(self._tracer, self._checker, training, lambda case: self._recipe({False: [case]}))
        cases: list[Case] = []
        ranks = set()
        for source, input in self._inputs:
            case = next((case for case in cases if has_shape(input, case.pattern)), None)
            is_new_rank = (rank := repr(map_tensors(Tensor.dim, input))) not in ranks
            ranks.add(rank)
            if case is None and source is Source.EXAMPLE:
                cases += search.cases(input)
            elif case is None and is_new_rank and source is Source.OTHER_RANK:
                with suppress(Unconvertible, LayerError):
                    cases += search.cases(input)
            elif source is not Source.OTHER_RANK and not (case and case.body):
                reason = next((each.reason for each in (case, *cases) if each and each.reason), "")
                if reason:
                    raise Unconvertible(f"it cannot be made to hold for an input of {describe(input)}: {reason}")
                cases += search.cases(input)
        return cases

    def _remarks(self, modes: Modes) -> Iterable[str]:
        if self._checker.backward_changes_parameters:
            yield "its backward changes its parameters, which the converted layer does not do"
        for training, cases in modes.items():
            if isinstance(cases, str):
                yield f"it will raise an error in {'training' if training else 'evaluation'} mode: {cases}"
            else:
                yield from (f"it will reject some sizes that Lua takes: {c.reason}" for c in cases if c.reason)

    def _recipe(self, modes: Modes) -> Recipe:
        traces = [trace for cases in modes.values() if isinstance(cases, list) for c in cases for trace in c.traces]
        used = {name for trace in traces for name in trace.parts}
        arguments = {name: self._argument(name) for name in self._parts.named if name in used}
        arguments = dict(sorted(arguments.items(), key=lambda entry: entry[0] != "weight"))
        buffers = {name: isinstance(held, Held) and not held.trainable for name, held in arguments.items()}
        recipe = Recipe(class_for(str(typename(self._site.module)), buffers, modes), **arguments)
        effects = ("aliases", "repeats", "spoils")
        return recipe.having(**{name: any(getattr(trace.effects, name) for trace in traces) for name in effects})

    def _argument(self, name: str) -> Any:
        value = self._parts.named[name].value
        if isinstance(value, Tensor):
            return Held(value, self._parts.is_parameter(name) and value.is_floating_point())
        if name not in self._inner:
            site, refusals = self._site, self._site.conversion.refusals
            label = next((path for path, _, inner in walk(site.module) if inner is value), name)
            before = len(refusals)
            path = f"{site.path}.{label}" if site.path else label
            self._inner[name] = Site(site.conversion, value, path, Flow(shared=False)).recipe()
            if len(refusals) > before:
                raise InnerRefusal
        return self._inner[name]
