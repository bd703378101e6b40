"""Keeps current the outputs that a script has taken from layers inside a model.

Torch7's layers wrote each output into one tensor, so a script could fetch it once, before its loop. Ours make new ones.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary, ref

from torch import Tensor

from ... import nn
from ...nn.core.module import Module

# In Torch7, these give a tensor of their input, and have none of their own.
_PASSING_ON = (nn.Identity, nn.SelectTable, nn.Contiguous, nn.Copy)


def _had_a_buffer(layer: Any) -> bool:
    if not isinstance(layer, Module) or layer._computes_in_lua:
        return False
    if isinstance(layer, nn.Sequential):
        return bool(layer.modules) and _had_a_buffer(layer.modules[-1])
    return isinstance(layer, nn.Concat) or not isinstance(layer, (nn.Container, *_PASSING_ON))


def _follow(held: Tensor | None, output: Any) -> bool:
    """Make `held` a view of all of `output`, if it can be one."""
    if held is None or not isinstance(output, Tensor) or (held.dtype, held.device) != (output.dtype, output.device):
        return False
    if held is not output:
        held.set_(output)  # type: ignore[call-overload]
    return True


class HeldOutputs:
    """One tensor for each layer whose `output` Lua has read, for as long as Lua keeps it."""

    def __init__(self) -> None:
        self._held: WeakKeyDictionary[Module, ref[Tensor]] = WeakKeyDictionary()

    def given(self, layer: Any, output: Tensor) -> Tensor:
        """What Lua gets for the field `output` of `layer`."""
        # A layer that Lua runs itself has such a tensor already.
        if any(output is reused for reused in vars(layer).get("_py_reused_output", ())) or not _had_a_buffer(layer):
            return output
        held = self._held[layer]() if layer in self._held else None
        if held is None or not _follow(held, output):
            # `output` may be the caller's own input, which must stay what it is.
            held = output.detach()
            self._held[layer] = ref(held)
        vars(layer)["output"] = held
        return held

    def refresh(self) -> None:
        """Call this after each forward."""
        for layer, held in list(self._held.items()) if self._held else ():
            if not _follow(held(), vars(layer).get("output")):
                del self._held[layer]
