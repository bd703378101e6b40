"""Counts a model's parameters."""

from __future__ import annotations

from collections.abc import Hashable

from torch import Tensor

from ..nn.core.module import Module
from ..t7.sharing import storage_key


def place(tensor: Tensor) -> Hashable:
    """Equal for tied tensors, also if one is transposed or reshaped."""
    return storage_key(tensor), tensor.storage_offset(), tensor.numel()


def parameter_count(model: Module) -> int:
    """How many numbers training can change. Tied ones count once, and a weight that is computed from others not at all.

    Args:
        model: A legacy module.
    """
    return sum({place(weight): weight.numel() for weight in model.parameters()[0]}.values())
