"""The small layers that the recurrent ones are built of or used with."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from torch import Tensor

from ...functional.sequences import expand_second, lookup_from_zero, reverse_along, scalar_add
from ...nn.core.module import Formula, Module
from ...nn.core.parameterless import ShapePreserving
from ...nn.core.registry import register
from ...nn.layers import noise
from ...nn.layers.indexing import LookupTable
from ...nn.layers.linear import Linear
from ...nn.layers.shape import Identity

__all__ = ["CopyGrad", "Dropout", "ExpandAs", "LinearNoBias", "LookupTableMaskZero", "SAdd", "SeqReverseSequence"]


@register("nn.Dropout", when=lambda fields: "lazy" in fields)
class Dropout(noise.Dropout):
    """The rnn package replaces nn's Dropout, and gives the later arguments other meanings.

    In training `y = x * mask / (1 - p)`, where each element of the mask is 0 with the probability `p`.

    Args:
        p: The share of the elements that is dropped.
        v1: Whether to scale by `1 - p` in evaluation, in place of dividing in training.
        inplace: Whether to overwrite the input.
        lazy: Whether the mask lasts until the next backward.
        mono: Whether one mask serves the whole batch.

    Shape: `(...) -> (...)`.
    """

    def __init__(
        self,
        p: float | None = 0.5,
        v1: bool | None = False,
        inplace: bool | None = False,
        lazy: bool | None = False,
        mono: bool | None = False,
    ) -> None:
        super().__init__(p, v1, inplace, lazy=lazy, mono=mono)


@register("nn.LinearNoBias")
class LinearNoBias(Linear):
    """`y = weight @ x`.

    Args:
        inputSize: The features of the input.
        outputSize: The features of the output.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__(inputSize, outputSize, False)


@register("nn.CopyGrad")
class CopyGrad(Identity):
    """An Identity whose gradInput is a copy.

    Shape: `(...) -> (...)`.
    """

    formula = Identity.formula

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return gradOutput.clone()


@register("nn.ExpandAs")
class ExpandAs(Module):
    """`[a, b] -> [a, b.expand_as(a)]`.

    Shape: `[(...), (...)] -> [(...), (...)]`. Each dimension of `b` is that of `a`, or 1.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("sum1", "sum2")

    def __init__(self) -> None:
        super().__init__()
        self.output, self.gradInput = [], []

    def formula(self) -> Formula:
        return partial(expand_second)


@register("nn.SAdd")
class SAdd(ShapePreserving):
    """`y = x + addend`, or with `negate` its negative.

    Shape: `(...) -> (...)`.
    """

    negate: bool = False

    def __init__(self, addend: float, negate: bool | None = False) -> None:
        super().__init__()
        self.addend = addend
        self.negate = bool(negate)

    def formula(self) -> Formula:
        return partial(scalar_add, addend=self.addend, negate=self.negate)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return -gradOutput if self.negate else gradOutput


@register("nn.SeqReverseSequence")
class SeqReverseSequence(ShapePreserving):
    """Reverses the dimension `dim`, which is 1, 2 or 3.

    Shape: `(...) -> (...)`.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        if dim not in (1, 2, 3):
            raise ValueError(f"the dimension must be 1, 2 or 3, not {dim}")
        self.dim = dim

    def formula(self) -> Formula:
        return partial(reverse_along, dim=self.dim - 1)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return reverse_along(gradOutput, self.dim - 1)


@register("nn.LookupTableMaskZero")
class LookupTableMaskZero(LookupTable):
    """A LookupTable in which the index 0 gives zeros. `weight` has an extra first row, which each forward zeroes.

    Args:
        nIndex: The largest index.
        nOutput: The features of a row.

    Shape: `([N,] T) -> ([N,] T, nOutput)`.
    """

    _departs_from_formula = "the padding's row gets a gradient, as in Torch7, which forward then discards"

    def __init__(self, nIndex: int, nOutput: int) -> None:
        super().__init__(nIndex + 1, nOutput)

    def formula(self) -> Formula:
        return partial(lookup_from_zero, **super().formula().keywords)

    def _compute(self, input: Tensor) -> Tensor:
        self.weight[0] = 0
        try:
            return self.formula()(input.to(self.weight.device))
        except IndexError:
            raise IndexError(f"the indices must be from 0, for padding, to {len(self.weight) - 1}") from None

    _backward = LookupTable._backward

    def _add_rows(self, target: Tensor, input: Tensor, gradOutput: Tensor, scale: float) -> None:
        super()._add_rows(target, input + 1, gradOutput, scale)
