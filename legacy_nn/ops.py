"""The original CUDA sources' operations as functions that work under autograd, on any device."""

from .kernels.spherical import spherical_conv, spherical_deconv, spherical_fc
from .kernels.window_gate import window_gate

__all__ = ["spherical_conv", "spherical_deconv", "spherical_fc", "window_gate"]
