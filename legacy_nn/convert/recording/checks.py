"""Compares generated code with the Lua layer that it was recorded from."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ...nn.core.activity import Activity, describe, map_tensors, paired, tensors_of
from ..building import Builder
from ..checking import checked_error
from ..errors import ConversionError, Unconvertible
from ..plan.lowering import Conversion
from ..plan.recipe import Recipe, view_key
from ..runtime.modules import KeepingCopies
from . import trials
from .parts import Parts, Twin

# Against the length of the expected gradient.
_TOLERANCES = {torch.float64: 1e-6, torch.float32: 1e-4}
_HALF_TOLERANCE = 2e-2
# Inside modules, rounding moves a few values to the other side of a kink, which changes their gradients altogether.
_FOR_KINKS = 50


class Differs(Unconvertible):
    """The code gives other numbers than Lua."""


class Fails(Differs):
    """The code raises an error where Lua does not."""


class OtherGradient(Differs):
    """The code's forward is right, and its gradients are not Lua's."""


class Checker:
    def __init__(self, parts: Parts, conversion: Conversion) -> None:
        self._parts, self._conversion = parts, conversion
        self.backward_changes_parameters = False

    def check(self, recipe: Recipe, training: bool | None, input: Activity, gradient_spread: float = 1) -> bool:
        """Raises Differs, or gives whether Lua takes `input`. A second call shows what the first leaves behind."""
        twin, x, later = Twin(self._parts, training), trials.copy_of(input), trials.shuffled(input)
        if (output := trials.forward(twin, x)) is None:
            return False
        expected = None
        if not self._conversion.for_inference and all(y.isfinite().all() for y in tensors_of(output)):
            expected = trials.backward(twin, x, trials.noise_like(output, gradient_spread))
            self.backward_changes_parameters |= bool(expected and expected.changes_parameters)
        later_output = trials.forward(twin, trials.copy_of(later))

        builder = Builder(self._conversion)
        net = builder.build(recipe)
        net = net if training is None else net.train(training)
        guarded = KeepingCopies(net) if any(part.effects.spoils for part in recipe.walk()) else net
        x = map_tensors(lambda t: t.requires_grad_(bool(expected) and t.is_floating_point()), trials.copy_of(input))
        with torch.set_grad_enabled(bool(expected)):
            got = _compared(guarded, x, output, f"on an input of {describe(input)}")
            error = _gradient_error(net, builder, x, got, expected) if expected else 0
        if later_output is not None:
            _compared(guarded, later, later_output, "on a second call")
        if not error <= 1:
            raise OtherGradient(f"the recorded code gives other gradients than Lua on an input of {describe(input)}")
        return True


def _compared(net: nn.Module, input: Activity, expected: Activity, occasion: str) -> Activity:
    try:
        with trials.SameDraws(input):
            got = net(input)
    except Exception as error:
        raise Fails(f"the recorded code fails {occasion}: {error}") from error
    try:
        checked_error(got, expected)
    except ConversionError as error:
        raise Differs(f"the recorded code differs from Lua {occasion}:{str(error).partition(':')[2]}") from None
    return got


def _gradient_error(net: nn.Module, builder: Builder, x: Activity, output: Activity, lua: trials.Gradients) -> float:
    """The largest error of a gradient, as a multiple of what rounding explains."""
    originals = builder.originals()
    keys = {weight: view_key(originals[view_key(weight)]) for weight in net.parameters() if weight.requires_grad}
    wanted = [
        *_pairs(x, lua.gradInput),
        *((w, lua.parameters[key]) for w, key in keys.items() if key in lua.parameters),
    ]
    seeds = [(y, seed) for y, seed in paired(output, lua.gradOutput) if y.requires_grad]
    found: Any = [None] * len(wanted)
    if seeds and wanted:
        outputs, given = zip(*seeds, strict=True)
        try:
            with trials.SameDraws(x):
                found = torch.autograd.grad(outputs, [source for source, _ in wanted], given, allow_unused=True)
        except RuntimeError:
            return math.inf
    floor = 1e-2 * max((_length(want) for _, want in wanted), default=0) + 1e-20
    slack = _FOR_KINKS if next(net.children(), None) else 1
    errors = [0.0]
    for (source, want), got in zip(wanted, found, strict=True):
        difference = want if got is None else got.flatten() - want.flatten()
        error = _length(difference.where(want.isfinite().view(difference.shape), 0).nan_to_num(math.inf), False)
        errors.append(error / max(_length(want), floor) / (slack * _TOLERANCES.get(source.dtype, _HALF_TOLERANCE)))
    return max(errors)


def _length(x: Tensor, only_finite: bool = True) -> float:
    return float((x.nan_to_num(0, 0, 0) if only_finite else x).detach().double().norm())


def _pairs(input: Activity, gradient: Activity) -> Iterator[tuple[Tensor, Tensor]]:
    if isinstance(input, list):
        for pair in zip(input, gradient, strict=True):
            yield from _pairs(*pair)
    elif gradient is not None:
        yield input, gradient
