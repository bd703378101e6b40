"""The original CUDA sources' operations as functions that work under autograd, on any device."""

from .kernels.window_gate import window_gate

__all__ = ["window_gate"]
