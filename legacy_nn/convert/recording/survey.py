"""Runs a whole model on its example, to see what its Lua layers are given, and to check its conversion."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

import torch

from ...nn.core.activity import Activity, describe, map_tensors, tensors_of
from ...nn.core.errors import LayerError
from ...nn.core.interception import intercepting
from ...nn.core.module import Module
from ..building import Builder
from ..checking import checked_error
from ..errors import ConversionError
from ..plan.lowering import Conversion
from ..plan.recipe import Recipe
from .layouts import Layout
from .parts import modules_in
from .trials import SameDraws, copy_of


class Source(Enum):
    """The input of the model from which that of a layer came."""

    EXAMPLE = auto()
    OTHER_BATCH = auto()
    # A batch of one, which some layers squeeze, or a batch of examples.
    OTHER_RANK = auto()


class Survey:
    """`inputs` has, by the id of each Lua layer, what it was given, once for each shape."""

    def __init__(self, model: Module, example: Activity) -> None:
        self._model, self._example = model, copy_of(example)
        if not tensors_of(example):
            raise TypeError(f"the example must be a tensor or a list of tensors, not {describe(example)}")
        self.inputs: defaultdict[int, dict[str, tuple[Source, Activity]]] = defaultdict(dict)
        try:
            self._watch(self._example, Source.EXAMPLE)
        except LayerError as error:
            raise ConversionError(f"the model does not take the example: {error}") from error
        if any(id(layer) not in self.inputs for layer in modules_in(model) if layer._needs_recording):
            for mode in ("training", "evaluate"):
                self._try(self._example, Source.EXAMPLE, mode)
        layout = Layout(self._example)
        batch = next(iter(layout.axes().values()), 1)
        axes = [axis for axis, length in layout.axes().items() if axis[1] == 0 and length == batch]
        # A vector is more likely one sample than a batch.
        axes = axes if any(x.dim() > 1 for x in tensors_of(example)) else []
        larger, single = (layout.stretched(dict.fromkeys(axes, length)) for length in (batch + 3, 1))
        self._checked = [self._example, *[larger] * self._try(larger, Source.OTHER_BATCH)]
        self._try(single, Source.OTHER_RANK)
        self._try(map_tensors(lambda x: torch.stack([x, x, x]), self._example), Source.OTHER_RANK)

    def _try(self, input: Activity, source: Source, mode: str | None = None) -> bool:
        try:
            self._watch(input, source, mode)
        except LayerError:
            return False
        return True

    def _watch(self, input: Activity, source: Source, mode: str | None = None) -> None:
        copies: dict[int, Any] = {}
        twin, seen = copy.deepcopy(self._model, copies), []
        originals = {id(copies[id(layer)]): layer for layer in modules_in(self._model) if layer._needs_recording}

        def note(layer: Any, method: str, run: Callable[[], Activity], arguments: Any) -> Activity:
            if id(layer) in originals and method in ("forward", "updateOutput"):
                seen.append((originals[id(layer)], copy_of(arguments[0])))
            return run()

        with intercepting(note):
            x = copy_of(input)
            note(twin, "forward", partial((getattr(twin, mode)() if mode else twin).forward, x), [x])
        for layer, given in seen:
            self.inputs[id(layer)].setdefault(repr(map_tensors(lambda x: x.shape, given)), (source, given))

    def check(self, root: Recipe, conversion: Conversion) -> None:
        """Each layer was right alone. This finds what one leaves for another, in memory or in a Lua variable."""
        for input in self._checked:
            net, twin = Builder(conversion).build(root).eval(), copy.deepcopy(self._model).evaluate()
            try:
                with torch.random.fork_rng(), SameDraws(input), torch.no_grad():
                    want, got = twin.forward(copy_of(input)), net(copy_of(input))
            except (LayerError, NotImplementedError):
                # Evaluation mode is Lua's to reject, or the conversion has warned of it.
                return
            except (RuntimeError, ValueError) as error:
                raise ConversionError(f"the converted model fails on an input of {describe(input)}: {error}") from error
            checked_error(got, want)
