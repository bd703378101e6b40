"""Torch7's tensor types, and what differs between one Lua state's `torch` and another's."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from ...generator import Generator
from ...t7.layout import TENSOR_TYPES

_LARGEST = {dtype: torch.finfo(dtype).max for dtype in (torch.float16, torch.float32, torch.float64)}


@dataclass
class State:
    """One Lua state's settings.

    Attributes:
        default_type: The name of `torch.Tensor`.
        generator: Torch7's random stream. Until it is seeded, tensors draw from PyTorch's.
        seeds_layers: Whether seeding also makes our Python layers draw from that stream, in the whole process.
        layer_kernels: What makes them do so, for as long as it is kept.
        cuda_is_cpu: Whether Lua has asked for CUDA on a machine without it.
        only_device: Where tensors of every type go, while a layer runs for Python.
    """

    default_type: str = "torch.DoubleTensor"
    generator: Generator = field(default_factory=Generator)
    seeds_layers: bool = False
    layer_kernels: torch.library.Library | None = None
    cuda_is_cpu: bool = False
    only_device: str | None = None

    def placement(self, name: str | None = None) -> tuple[torch.dtype, str]:
        """The dtype and device of the tensor type `name`, or of the default type."""
        name = name or self.default_type
        if name not in TENSOR_TYPES:
            raise ValueError(f"{name} is not a tensor type")
        if self.only_device:
            return TENSOR_TYPES[name], self.only_device
        return TENSOR_TYPES[name], self.cuda_device() if name.startswith("torch.Cuda") else "cpu"

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Inside this block, PyTorch's default dtype is that of `torch.Tensor`, if PyTorch allows it."""
        before, dtype = torch.get_default_dtype(), TENSOR_TYPES[self.default_type]
        torch.set_default_dtype(dtype if dtype.is_floating_point else torch.float64)
        try:
            yield
        finally:
            torch.set_default_dtype(before)

    def cuda_device(self) -> str:
        """Where Cuda types live."""
        if torch.cuda.is_available():
            return "cuda"
        if not self.cuda_is_cpu:
            self.cuda_is_cpu = True
            warnings.warn("there is no GPU, so Lua's CUDA types and packages use the CPU", stacklevel=2)
        return "cpu"


def cast(value: float, dtype: torch.dtype) -> float:
    """`value` as C casts it to `dtype`: integers truncate and wrap, and floats overflow to infinity."""
    if dtype in _LARGEST:
        return value if abs(value) <= _LARGEST[dtype] else value * math.inf
    limits = torch.iinfo(dtype)
    whole = int(value) if abs(value) < 2**63 else -(2**63)
    return (whole - limits.min) % (1 << limits.bits) + limits.min
