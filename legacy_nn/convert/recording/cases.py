"""Finds code that does what a layer does on all inputs of a layout, and the cases that need code of their own."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...nn.core.activity import Activity, tensors_of
from ...nn.core.errors import LayerError
from ..errors import Unconvertible
from ..plan.recipe import Recipe
from ..runtime.recorded import has_shape
from . import trials
from .checks import Checker, Differs, Fails, OtherGradient
from .formulas import general_lines
from .layouts import Layout, layout_of
from .loops import rolled
from .parts import Twin, modules_in
from .statements import Line
from .traces import Setting, Trace, Tracer

_PROBES = 7
# A probe may by chance have a size that the layer treats apart, such as that of a saved buffer.
_FEWEST_AGREEING = 5
# Up to here a size may get code of its own, as a batch of one often needs.
_SMALL = 2
# The first of these that is quick enough is checked too.
_LARGE, _MOST_ELEMENTS, _MOST_LINES = (259, 67, 35), 1 << 17, 1 << 15


@dataclass
class Case:
    """The `body` of a method for the inputs that have `pattern`. Without one, they are rejected for `reason`."""

    pattern: Any
    body: tuple[str, ...] = ()
    has_backward: bool = False
    traces: list[Trace] = field(default_factory=list)
    # With a body: why sizes are fixed that Lua lets change.
    reason: str = ""


class Search:
    """Finds the cases of one layer in one mode. `recipe_for` makes a module of one case."""

    def __init__(
        self, tracer: Tracer, checker: Checker, training: bool | None, recipe_for: Callable[[Case], Recipe]
    ) -> None:
        self._tracer, self._checker, self._training, self._recipe_for = tracer, checker, training, recipe_for

    def cases(self, example: Activity) -> list[Case]:
        """The cases for inputs like `example`. The first whose pattern fits holds."""
        try:
            return self._cases(example, Setting(self._training))
        except OtherGradient:
            pass
        try:
            return self._cases(example, Setting(self._training, with_backward=True))
        except (Unconvertible, LayerError) as error:
            raise Unconvertible(f"its backward is not the derivative of its forward, and {_cause(error)}") from error

    def _cases(self, example: Activity, setting: Setting) -> list[Case]:
        fixed = Layout(example)
        case = self._case(fixed, setting, [self._tracer.steady_trace(fixed, setting)], [{}])
        self._check_values(self._recipe_for(case), example)

        def result(input: Activity) -> str | None:
            return trials.digest(Twin(self._tracer.parts, self._training), input, setting.with_backward)

        return self._widest(layout_of(example, result, len(modules_in(self._tracer.parts.layer)) > 1), setting)

    def _widest(self, layout: Layout, setting: Setting) -> list[Case]:
        failures: list[Exception] = []
        for narrower in layout.narrowings():
            try:
                cases = self._general(narrower, setting)
            except (Unconvertible, LayerError) as error:
                if isinstance(error, OtherGradient) and not setting.with_backward:
                    raise
                failures.append(error)
            else:
                # Where Lua itself fails, it took the first other sizes only by chance.
                cases[-1].reason = next((str(each) for each in failures if isinstance(each, Unconvertible)), "")
                return cases
        raise Unconvertible(_cause(failures[-1]))

    def _general(self, layout: Layout, setting: Setting) -> list[Case]:
        *probes, fresh = layout.probes(_PROBES + 1) if layout.sizes else [{}, {}]
        traces = [self._tracer.trace(layout, layout.sample(probe), setting) for probe in probes]
        case = self._case(layout, setting, traces, probes)
        recipe = self._recipe_for(case)
        odd = [probe for probe, trace in zip(probes, traces, strict=True) if trace not in case.traces]
        special: list[Case] = []
        for values in [
            fresh,
            *odd,
            *_edges(layout, len(traces[0].lines)),
            {size.name: size.value for size in layout.sizes},
        ]:
            input = layout.sample(values)
            try:
                if not any(has_shape(input, each.pattern) for each in special):
                    self._check(recipe, input)
            except Differs as error:
                small = {name: value for name, value in values.items() if value <= _SMALL}
                if not small or (isinstance(error, OtherGradient) and not setting.with_backward):
                    raise
                special += self._special(layout.pinned(small), setting, error)
        return [*special, case]

    def _special(self, layout: Layout, setting: Setting, error: Differs) -> list[Case]:
        """The cases for small sizes, at which the general code is not right."""
        cases = []
        with suppress(Unconvertible, LayerError):
            self._tracer.steady_trace(layout, setting)
            cases = self._widest(layout, setting)
        is_settled = not cases[-1].reason if cases else isinstance(error, Fails)
        return cases if is_settled else [*cases, Case(layout.pattern(), reason=str(error))]

    def _case(self, layout: Layout, setting: Setting, traces: list[Trace], probes: list[dict[str, int]]) -> Case:
        failure = None
        for arrange in (rolled, list):
            runs = [arrange(trace.lines) for trace in traces]
            alike = defaultdict(list)
            for position, run in enumerate(runs):
                alike[tuple(line.text for line in run)].append(position)
            chosen = max(alike.values(), key=len)
            try:
                if len(chosen) < min(_FEWEST_AGREEING, len(runs)):
                    raise Unconvertible(_parting([runs[positions[0]] for positions in alike.values()]))
                lines = general_lines([runs[i] for i in chosen], [probes[i] for i in chosen])
            except Unconvertible as error:
                failure = failure or error
            else:
                lines = re.sub(r"(?m)^(\w+) = (.*)\nreturn \1$", r"return \2", "\n".join(lines)).split("\n")
                body = (*layout.definitions(set(re.findall(r"(?<![.\w])\w+", "\n".join(lines)))), *lines)
                return Case(layout.pattern(), body, setting.with_backward, [traces[i] for i in chosen])
        raise Unconvertible(str(failure))

    def _check(self, recipe: Recipe, input: Activity) -> None:
        """On noise, or if Lua rejects that, on values like those of `input`."""
        candidates = (trials.noise_like(input, 1), trials.shuffled(input), input)
        any(self._checker.check(recipe, self._training, candidate) for candidate in candidates)

    def _check_values(self, recipe: Recipe, example: Activity) -> None:
        """Large values show clipping, and a zero gradient shows a small penalty."""
        self._checker.check(recipe, self._training, example)
        self._checker.check(recipe, self._training, trials.shuffled(example), gradient_spread=0)
        self._checker.check(recipe, self._training, trials.noise_like(example, 4), gradient_spread=1e4)


def _edges(layout: Layout, lines: int) -> Iterator[dict[str, int]]:
    """Each size in turn very small, middling and large, to find branches that the probes did not take."""
    others = {size.name: min(size.start, size.limit or size.start) for size in layout.sizes}
    elements = sum(tensor.numel() for tensor in tensors_of(layout.sample(others)))
    for size in layout.sizes:
        most = others[size.name] * min(_MOST_ELEMENTS / max(elements, 1), (_MOST_LINES / lines) ** 0.5)
        large = [value for value in _LARGE if value <= most][:1]
        for value in sorted({size.at_least(least) for least in (1, 2, 3, size.value // 2 + 1, *large)}):
            yield others | {size.name: value}


def _parting(runs: list[list[Line]]) -> str:
    """Says where runs go different ways."""
    lines = next((lines for lines in zip(*runs, strict=False) if len({line.text for line in lines}) > 1), runs[0][-1:])
    return f"at {lines[0].place} it takes other steps for other sizes"


def _cause(error: Exception | None) -> str:
    return error.reason if isinstance(error, LayerError) else str(error)
