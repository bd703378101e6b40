"""The layer of allenai/XNOR-Net."""

from __future__ import annotations

from functools import partial

from ..functional.addons import binarize
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register

__all__ = ["BinActiveZ"]


@register("nn.BinActiveZ")
class BinActiveZ(Module):
    """The sign of the input. The gradient passes where the input is strictly between -1 and 1.

    Shape: `(...) -> (...)`.
    """

    def formula(self) -> Formula:
        return partial(binarize)
