"""Layers that choose what a sample uses. Each gives `[indices, values]`, with indices that count from 1."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.conditional import input_window, lazy_k_best, read_window, sort_with_indices, window_gate2
from ...nn.core import autodiff
from ...nn.core.activity import Activity
from ...nn.core.arguments import default, from_one
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register
from .window_gate import WindowGate, values_gradient

__all__ = ["LazyKBest", "Sort", "WindowGate2"]


class _Selection(Module):
    # The field in which Torch7 keeps the indices.
    _indices_field: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self.output = [torch.empty(0, dtype=torch.int64), torch.empty(0)]

    def _backward(self, input: Tensor, gradOutput: Activity, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        return autodiff.gradients(self, lambda x: self.formula()(x)[1], input, values_gradient(gradOutput))[0]

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        # Lua writes into these two, and returns the table that holds them.
        fields["output"] = fields[self._indices_field], fields["_output"] = [
            torch.empty(0, dtype=torch.int64),
            self._empty(),
        ]
        return fields


@register("nn.Sort")
class Sort(_Selection):
    """Sorts a matrix along `dim`.

    Shape: `(N, D) -> [(N, D), (N, D)]`.
    """

    _indices_field: ClassVar[str] = "indice"
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_input",)

    def __init__(self, dim: int | None = 2, descending: bool | None = False) -> None:
        super().__init__()
        self.dim, self.descending = default(dim, 2), bool(descending)
        self.notDim = 1 if self.dim == 2 else 2

    def formula(self) -> Formula:
        return partial(sort_with_indices, dim=from_one(self.dim), descending=self.descending)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"_cuda": False}


@register("nn.LazyKBest")
class LazyKBest(_Selection):
    """Not a true top-k: slot j has the largest of a row's positions j, j + k, j + 2k, ...

    Shape: `(N, D) -> [(N, k), (N, k)]`.
    """

    _indices_field: ClassVar[str] = "_indice"

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def formula(self) -> Formula:
        if self.k not in (1, 2, 4, 8, 16, 32):
            raise ValueError(f"k must be a power of two up to 32, not {self.k}")
        return partial(lazy_k_best, k=self.k)

    def _summary(self) -> str:
        return f"({self.k})"


@register("nn.WindowGate2")
class WindowGate2(WindowGate):
    """Places its window as WindowGate does, and fills it with a window of the input, each value repeated.

    Shape: `(N, inputSize) -> [(N), (N, outputWindowSize)]`.
    """

    _py_columns: Tensor | None = None

    def formula(self) -> Formula:
        sizes: dict[str, Any] = {"window_size": self.outputWindowSize, "output_size": self.outputSize}
        return partial(window_gate2, **sizes, noise_stdv=self.noiseStdv, training=self.train is not False)

    def _compute(self, input: Tensor) -> list[Tensor]:
        noise = None if self.train is False else input.new_empty(len(input)).normal_(0, self.noiseStdv)
        self.outputIndice, self._py_columns, self.centroid, self.normalizedCentroid = input_window(
            input, noise, self.outputWindowSize, self.outputSize
        )
        self._output = read_window(input, self._py_columns)
        return [self.outputIndice, self._output]

    def _backward(self, input: Tensor, gradOutput: Activity, step: Pass) -> Tensor | None:
        if not step.wants_input:
            return None
        if self._py_columns is None or len(self._py_columns) != len(input):
            raise ValueError("backward needs a forward of this batch first")
        return autodiff.gradients(
            self, lambda x: read_window(x, autodiff.constant(self._py_columns)), input, values_gradient(gradOutput)
        )[0]
