"""Builds a network over the legacy model's own memory, for writing it to a file."""

from __future__ import annotations

import torch
from torch import Tensor

from ..t7.sharing import bytes_of
from .building import Builder
from .plan.lowering import Conversion


class BorrowingBuilder(Builder):
    def __init__(self, conversion: Conversion) -> None:
        super().__init__(conversion)
        self._borrowed: set[int] = set()

    def _own(self, tensor: Tensor) -> Tensor:
        if not (tensor.is_cpu and tensor.is_contiguous() and tensor.numel()) or tensor.data_ptr() in self._borrowed:
            return super()._own(tensor)
        self._borrowed.add(tensor.data_ptr())
        # A storage of its own, or else a file would get all of the one that flattened parameters share.
        return torch.frombuffer(bytes_of(tensor), dtype=tensor.dtype).view(tensor.shape)
