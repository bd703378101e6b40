"""The original CUDA sources' operations as functions that work under autograd, on any device."""

from .kernels.fft_conv import fft_conv
from .kernels.spherical import spherical_conv, spherical_deconv, spherical_fc
from .kernels.window_gate import window_gate

__all__ = ["fft_conv", "spherical_conv", "spherical_deconv", "spherical_fc", "window_gate"]
