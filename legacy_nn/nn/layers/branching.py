"""Containers that run their modules side by side."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.shape import shaped
from ...functional.table import join, join_centred, listed
from ..core.activity import Activity, describe, total
from ..core.arguments import from_one
from ..core.container import Branching
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from .table import OfTable, entries, unjoined

__all__ = ["Concat", "DepthConcat", "MapTable", "Parallel", "ParallelTable"]

_SHARED_BY_CLONES = ("weight", "bias", "gradWeight", "gradBias")


@register("nn.ParallelTable")
class ParallelTable(OfTable, Branching):
    """Gives each module its own entry of a list, or row of a tensor, and lists their outputs.

    Shape: `[x1, ..., xn] -> [y1, ..., yn]`.
    """

    _print_style: ClassVar[str] = "branches"

    def __init__(self) -> None:
        super().__init__()
        self.output = []

    def updateOutput(self, input: Activity) -> list[Activity]:
        if not isinstance(input, list | tuple | Tensor) or len(input) < len(self.modules):
            raise ValueError(f"the input must be a list of {len(self.modules)}, not {describe(input)}")
        self.output = self._forward_each(input)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> list[Activity]:
        count = len(self.modules)
        return self._backward_each([input[i] for i in range(count)], entries(gradOutput, count), step)


@register("nn.Concat")
class Concat(Branching):
    """Gives the input to every module, and concatenates their outputs along `dimension`.

    Shape: `x -> (..., sum of the outputs' sizes, ...)`.
    """

    _print_style: ClassVar[str] = "branches"
    _output_is_scratch: ClassVar[bool] = True

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.dimension = dimension

    def _joining(self) -> Formula:
        """The function of the list of outputs."""
        return partial(join, dim=from_one(self.dimension))

    def _unjoined(self, gradOutput: Tensor, outputs: Sequence[Tensor]) -> list[Tensor]:
        return unjoined(gradOutput, outputs, from_one(self.dimension))

    def updateOutput(self, input: Activity) -> Tensor:
        self.output = self._joining()(self._forward_each([input] * len(self.modules)))
        return self.output

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        gradients = self._unjoined(gradOutput, [module.output for module in self.modules])
        parts = self._backward_each([input] * len(self.modules), gradients, step)
        return total(parts) if step.wants_input else None


@register("nn.DepthConcat")
class DepthConcat(Concat):
    """A Concat that centres smaller outputs in zeros.

    Shape: `x -> (..., sum of the outputs' sizes, ...)`.
    """

    def _joining(self) -> Formula:
        return partial(join_centred, dim=from_one(self.dimension))

    def _unjoined(self, gradOutput: Tensor, outputs: Sequence[Tensor]) -> list[Tensor]:
        if gradOutput.shape != self.output.shape:
            raise ValueError(f"the output is {describe(self.output)}")
        dim = from_one(self.dimension)
        pieces = gradOutput.split_with_sizes([output.shape[dim] for output in outputs], dim)
        return [_centre(piece, output.shape) for piece, output in zip(pieces, outputs, strict=True)]


def _centre(tensor: Tensor, size: Sequence[int]) -> Tensor:
    for dim, length in enumerate(size):
        if length != tensor.shape[dim]:
            tensor = tensor.narrow(dim, (tensor.shape[dim] - length) // 2, length)
    return tensor


@register("nn.Parallel")
class Parallel(Branching):
    """Gives each module its own slice along `inputDimension`, and concatenates along `outputDimension`.

    Shape: `(..., number of modules, ...) -> (..., sum of the outputs' sizes, ...)`.
    """

    _print_style: ClassVar[str] = "branches"

    def __init__(self, inputDimension: int, outputDimension: int) -> None:
        super().__init__()
        self.inputDimension = inputDimension
        self.outputDimension = outputDimension

    def _slices(self, input: Tensor) -> Sequence[Tensor]:
        slices = input.unbind(from_one(self.inputDimension))
        if len(slices) > len(self.modules):
            raise ValueError(f"there are {len(slices)} slices for {len(self.modules)} modules")
        return slices

    def updateOutput(self, input: Tensor) -> Tensor:
        self.output = join(self._forward_each(self._slices(input)), from_one(self.outputDimension))
        return self.output

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        slices = self._slices(input)
        used = self.modules[: len(slices)]
        gradients = unjoined(gradOutput, [module.output for module in used], from_one(self.outputDimension))
        parts = self._backward_each(slices, gradients, step)
        if not step.wants_input:
            return None
        return torch.stack([shaped(part, slices[0].shape) for part in parts], from_one(self.inputDimension))


@register("nn.MapTable")
class MapTable(OfTable, Branching):
    """Gives each entry of a list to its own clone of `module`. Unless `shared` is false, they share parameters.

    As in Torch7, `parameters()` lists those of every clone, and `updateParameters` steps shared ones once.

    Shape: `[x1, ..., xn] -> [y1, ..., yn]`.
    """

    shared: bool = True

    def __init__(self, module: Module | None = None, shared: bool | None = True) -> None:
        super().__init__()
        self.shared = shared is not False
        self.sharedparams = list(_SHARED_BY_CLONES)
        self.output = []
        if module is not None:
            self.add(module)

    @property
    def module(self) -> Module | None:
        return self.modules[0] if self.modules else None

    def add(self, module: Module) -> MapTable:
        if self.modules:
            raise ValueError("a MapTable holds a single module")
        return super().add(module)

    def _extend(self, count: int) -> None:
        if count and not self.modules:
            raise ValueError("there is no module to map")
        while len(self.modules) < count:
            self.modules.append(self.modules[0].clone(*self.sharedparams if self.shared else ()))

    def resize(self, n: int) -> None:
        """Keep `n` clones, counting the module itself, which always stays."""
        self._extend(n)
        del self.modules[max(n, 1) :]

    def updateOutput(self, input: Activity) -> list[Activity]:
        self._extend(len(listed(input)))
        self.output = self._forward_each(input)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> list[Activity]:
        self._extend(len(input))
        return self._backward_each(input, entries(gradOutput, len(input)), step)

    def updateParameters(self, learningRate: float) -> None:
        for module in self.modules[:1] if self.shared else self.modules:
            module.updateParameters(learningRate)

    def clearState(self) -> MapTable:
        del self.modules[1:]
        return super().clearState()

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # The first release held the names in `shared`.
        vars(self).setdefault("sharedparams", self.shared if isinstance(self.shared, list) else list(_SHARED_BY_CLONES))
        self.shared = self.shared is not False

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"module": self.module}

    def __repr__(self) -> str:
        first = [textwrap.indent(repr(child), "  ") for _, child in self._children()[:1]]
        return self._heading() + (f" {{\n{first[0]}\n}}" if first else " { }")
