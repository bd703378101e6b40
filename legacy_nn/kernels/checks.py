"""Checks on arguments. They run before anything is written, on every device, and cost little when they pass."""

import torch
from torch import Tensor

FLOATING = frozenset({torch.float32, torch.float64, torch.float16, torch.bfloat16})


def check_alike(operation: str, **tensors: Tensor | None) -> None:
    """The tensors have one floating-point type and are on one device. Any but the first may be None."""
    first = None
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            if tensor is None and first:
                continue
            raise TypeError(f"{operation}: {name} must be a tensor, not {type(tensor).__name__}")
        if first is None:
            first, dtype, device = name, tensor.dtype, tensor.device
            if dtype not in FLOATING:
                raise TypeError(f"{operation}: {name} must be float32, float64, float16 or bfloat16, not {dtype}")
        elif tensor.dtype is not dtype:
            raise TypeError(f"{operation}: {name} is {tensor.dtype}, but {first} is {dtype}")
        elif tensor.device != device:
            raise ValueError(f"{operation}: {name} is on {tensor.device}, but {first} is on {device}")


def check_rank(operation: str, name: str, tensor: Tensor, rank: int) -> None:
    if tensor.dim() != rank:
        raise ValueError(f"{operation}: {name} must have {rank} dimensions, but has shape {tuple(tensor.shape)}")


def check_shape(operation: str, name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{operation}: {name} must have shape {tuple(shape)}, not {tuple(tensor.shape)}")


def check_writable(operation: str, name: str, tensor: Tensor) -> None:
    strides = tensor.stride()
    if (
        0 in strides
        and tensor.numel()
        and any(n > 1 for n, step in zip(tensor.shape, strides, strict=True) if not step)
    ):
        raise ValueError(f"{operation}: {name} is an expanded view, so several of its elements are one in memory")
