"""The matrix class of cuMat.h, on PyTorch's tensors."""

from ._matrix import CuMat

__all__ = ["CuMat"]
