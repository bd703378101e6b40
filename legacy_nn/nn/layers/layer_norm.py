"""Layer normalisation."""

from __future__ import annotations

import math

from ..core.arguments import default
from ..core.container import ConcatTable, Sequential
from ..core.registry import register
from .distance import Normalize
from .reduction import Mean
from .scaling import Add, CMul, MulConstant
from .shape import Identity, Replicate
from .table_arithmetic import CSubTable

__all__ = ["LayerNormalization"]


@register("nn.LayerNormalization")
class LayerNormalization(Sequential):
    """`(x - mean) / sqrt(var + eps / nOutput)` over a vector. With `affine`, a gain and an offset follow.

    As in Torch7, the rows of a batch get each other's means: only one row at a time comes out as the formula says.

    Shape: `([N,] nOutput) -> ([N,] nOutput)`.
    """

    def __init__(
        self, nOutput: int, bias: float | None = 0, eps: float | None = 1e-10, affine: bool | None = True
    ) -> None:
        super().__init__()
        mean = Sequential().add(Mean(1, 1)).add(Replicate(nOutput, 1, 1))
        self.add(ConcatTable().add(Identity()).add(mean)).add(CSubTable())
        self.add(Normalize(2, default(eps, 1e-10))).add(MulConstant(math.sqrt(nOutput)))
        if affine is not False:
            gain, offset = CMul(nOutput), Add(nOutput)
            gain.weight.fill_(1)
            offset.bias.fill_(default(bias, 0))
            self.add(gain).add(offset)
