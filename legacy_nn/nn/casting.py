"""Layers that change the number type or the device."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from ..functional.shape import cast, identity
from ..t7.layout import TENSOR_TYPES
from .module import Formula
from .parameterless import Parameterless
from .registry import register


def empty_of_type(name: str | torch.dtype | None) -> Tensor:
    """An empty tensor of a Torch7 type. Without a GPU, CUDA types stay on the CPU, as they do in `load`."""
    if name is None or isinstance(name, torch.dtype):
        return torch.empty(0, dtype=name)
    if name not in TENSOR_TYPES:
        raise ValueError(f'{name!r} is not a Torch7 tensor type, such as "torch.FloatTensor"')
    device = "cuda" if "Cuda" in name and torch.cuda.is_available() else "cpu"
    return torch.empty(0, dtype=TENSOR_TYPES[name], device=device)


@register("nn.Copy")
class Copy(Parameterless):
    """Copies from `intype` to `outtype`, such as "torch.FloatTensor". The types are those of gradInput and output.

    Equal types pass through unless `forceCopy`. With `dontCast`, the model's casts leave the types alone.
    """

    dontCast: bool | None = None
    _py_passes_through = False

    def __init__(
        self,
        intype: str | torch.dtype | None = None,
        outtype: str | torch.dtype | None = None,
        forceCopy: bool | None = False,
        dontCast: bool | None = None,
    ) -> None:
        self.gradInput = empty_of_type(intype)
        self.output = empty_of_type(outtype)
        self.dontCast = dontCast
        self._py_passes_through = not forceCopy and self.output.type() == self.gradInput.type()

    def _keeps_dtype(self) -> bool:
        return bool(self.dontCast)

    def formula(self) -> Formula:
        return partial(identity) if self._py_passes_through else partial(cast, dtype=self.output.dtype)

    def updateOutput(self, input: Tensor) -> Tensor:
        return super().updateOutput(input if self._py_passes_through else input.to(self.output.device))

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self._py_passes_through:
            return gradOutput
        return gradOutput.to(input if self.gradInput is None else self.gradInput)

    def _upgrade(self, version: int) -> None:
        # Lua passes values through with a closure. A file stripped of its output no longer says which type to give.
        closures = self._py_origin.hidden if self._py_origin else ()
        self._py_passes_through = "updateOutput" in closures or self.output is None
        super()._upgrade(version)
