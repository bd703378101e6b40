"""Layers that Torch7 builds of other layers."""

from __future__ import annotations

from functools import partial

from ...functional.activation import crelu
from ..core.container import ConcatTable, Sequential
from ..core.module import Formula, Module
from ..core.registry import register
from .activation import ReLU
from .linear import Linear
from .reduction import Max
from .scaling import MulConstant
from .shape import Identity, View
from .table import JoinTable

__all__ = ["CReLU", "Maxout"]


@register("nn.Maxout")
class Maxout(Sequential):
    """The largest of `maxoutNumber` Linear layers, after the module `preprocess` if there is one.

    Shape: `([N,] inputSize) -> ([N,] outputSize)`.
    """

    def __init__(self, inputSize: int, outputSize: int, maxoutNumber: int, preprocess: Module | None = None) -> None:
        super().__init__()
        self.add(Linear(inputSize, outputSize * maxoutNumber))
        self.add(View(maxoutNumber, outputSize).setNumInputDims(1))
        if preprocess is not None:
            self.add(preprocess)
        self.add(Max(1, 2))


@register("nn.CReLU")
class CReLU(Sequential):
    """`relu(x)` and `relu(-x)`, joined along the first of a sample's `nInputDims` dimensions.

    Shape: `([N,] C, ...) -> ([N,] 2 * C, ...)`.
    """

    def __init__(self, nInputDims: int, inplace: bool | None = False) -> None:
        super().__init__()
        self.nInputDims = nInputDims
        self.inplace = bool(inplace)
        # Only Torch7 runs these.
        self.add(ConcatTable().add(Identity()).add(MulConstant(-1))).add(JoinTable(2)).add(ReLU(self.inplace))

    def formula(self) -> Formula:
        return partial(crelu, sample_dims=self.nInputDims)

    def __repr__(self) -> str:
        return self._heading()
