"""Layers that have CUDA kernels. `to_torch` keeps those, while source and ONNX get the plain form."""

from __future__ import annotations

from torch import nn

from ...functional.spherical import spherical
from ...functional.window_gate import window_gate
from ...nn.spatial.fft_convolution import SpatialConvolutionFFT
from ...nn.spatial.spherical import SphericalConvolution, SphericalDeconvolution
from ...packages.cunnx.window_gate import WindowGate
from ..plan.lowering import Site, from_formula, lowers
from ..plan.recipe import Recipe
from ..runtime import kernels
from ..runtime.spherical import Spherical


@lowers(SpatialConvolutionFFT)
def _fft_convolution(module: SpatialConvolutionFFT, site: Site) -> Recipe:
    return from_formula(module, site).with_kernels(nn.Conv2d, kernels.FFTConv2d)


@lowers(SphericalConvolution, SphericalDeconvolution)
def _spherical(module: SphericalConvolution | SphericalDeconvolution, site: Site) -> Recipe:
    applied = from_formula(module, site)
    if module.map is None:
        return applied.with_kernels(spherical, kernels.spherical)
    return Recipe(Spherical, **applied.keywords).with_kernels(Spherical, kernels.SphericalOnKernels)


@lowers(WindowGate)
def _window_gate(module: WindowGate, site: Site) -> Recipe:
    return from_formula(module, site).with_kernels(window_gate, kernels.gate)
