"""Arithmetic on a list of tensors. Elements pair up in order, and the output has the first tensor's shape."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional import table
from ...functional.shape import shaped
from ...t7.values import Storage
from ..core.module import Formula
from ..core.overwriting import may_overlap
from ..core.parameterless import Parameterless
from ..core.registry import register
from .table import OfTable

__all__ = [
    "CAddTable",
    "CAddTensorTable",
    "CDivTable",
    "CMaxTable",
    "CMinTable",
    "CMulTable",
    "CSubTable",
    "MixtureTable",
]


@register("nn.CAddTable")
class CAddTable(OfTable, Parameterless):
    """The sum. In place, it is written into the first tensor.

    Shape: `n x [(...)] -> (...)`.
    """

    _backward_reads_values: ClassVar[bool] = False

    inplace: bool = False

    def __init__(self, ip: bool | None = False) -> None:
        super().__init__()
        self.inplace = bool(ip)

    @property
    def _output_is_scratch(self) -> bool:  # type: ignore[override]
        return self._py_write is None

    def formula(self) -> Formula:
        return partial(table.add_all, inplace=self.inplace)

    def _input_gradient(self, input: Sequence[Tensor], gradOutput: Tensor) -> list[Tensor]:
        gradients = [shaped(gradOutput, x.shape) for x in input]
        for place in range(len(input) - 1, 1, -1) if self.inplace else ():
            # An entry that is the first one again has become the sum of those before it.
            if may_overlap(input[place], input[0]) and input[place].data_ptr() == input[0].data_ptr():
                gradients[1:place] = [each + shaped(gradients[place], each.shape) for each in gradients[1:place]]
        return gradients


@register("nn.CMulTable")
class CMulTable(OfTable, Parameterless):
    """The product.

    Shape: `n x [(...)] -> (...)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("tout",)

    def formula(self) -> Formula:
        return partial(table.multiply_all)

    def _input_gradient(self, input: Sequence[Tensor], gradOutput: Tensor) -> list[Tensor]:
        return [
            table.multiply_all([shaped(gradOutput, x.shape), *input[:place], *input[place + 1 :]])
            for place, x in enumerate(input)
        ]


@register("nn.CSubTable")
class CSubTable(OfTable, Parameterless):
    """The first minus the second.

    Shape: `[(...), (...)] -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(table.subtract)

    def _input_gradient(self, input: Sequence[Tensor], gradOutput: Tensor) -> list[Tensor]:
        return [shaped(gradOutput, input[0].shape), -shaped(gradOutput, input[1].shape)]


@register("nn.CDivTable")
class CDivTable(OfTable):
    """The first divided by the second.

    Shape: `[(...), (...)] -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(table.divide)


@register("nn.CMaxTable")
class CMaxTable(OfTable):
    """The largest at each place. A tie's gradient goes to the first.

    Shape: `n x [(...)] -> (...)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("maxIdx", "mask", "maxVals", "gradMaxVals")

    def formula(self) -> Formula:
        return partial(table.extreme_of, largest=True)


@register("nn.CMinTable")
class CMinTable(OfTable):
    """The smallest at each place. A tie's gradient goes to the first.

    Shape: `n x [(...)] -> (...)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("minIdx", "mask", "minVals", "gradMaxVals")

    def formula(self) -> Formula:
        return partial(table.extreme_of, largest=False)


@register("nn.CAddTensorTable")
class CAddTensorTable(OfTable):
    """[x, [a, b]] gives [x + a, x + b].

    Shape: `[(...), n x [(...)]] -> n x [(...)]`.
    """

    def formula(self) -> Formula:
        return partial(table.add_to_each)


@register("nn.MixtureTable")
class MixtureTable(OfTable):
    """The sum of experts, weighted by gates. The input is [gates, experts], with gates ([batch,] experts).

    The experts are a list, or the slices of a tensor along `dim`, by default the first after the batch.

    Shape: `[([N,] E), E x [([N,] ...)]] -> ([N,] ...)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("_gaterView", "_expert", "_expert2"),
        *("_expertView", "_expertView2", "_sum"),
    )

    dim: int | None = None

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim
        self.size, self.size2 = Storage(), Storage()
        self.batchSize = 0
        self.backwardSetup = False

    def formula(self) -> Formula:
        return partial(table.mixture, dim=None if self.dim is None else self.dim - 1)
