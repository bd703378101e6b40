"""SpatialConvolution through the Fourier transform."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...kernels.checks import check_alike
from ...kernels.fft_conv import WORKSPACE, fft_conv
from ...kernels.fft_passes import check_shapes, passes_for
from ...t7.values import typename
from ..core.module import Module, Pass
from ..core.registry import register
from .convolution import PlanarConvolution, SpatialConvolution
from .window import checked_gradient

__all__ = ["SpatialConvolutionFFT"]


@register("nn.SpatialConvolutionFFT")
class SpatialConvolutionFFT(SpatialConvolution):
    """A SpatialConvolution of stride 1 that runs `ops.fft_conv`, which is quicker for large filters.

    It converts to a Conv2d, and is saved as a SpatialConvolution so that Torch7 can read the file.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] nOutputPlane, H + 2 * padH - kH + 1, W + 2 * padW - kW + 1)`.
    """

    formula = SpatialConvolution.formula

    @classmethod
    def from_convolution(cls, convolution: PlanarConvolution) -> SpatialConvolutionFFT:
        """A stand-in for `convolution`, which shares its parameters and their gradients."""
        if not isinstance(convolution, PlanarConvolution):
            raise TypeError(f"{typename(convolution) or type(convolution).__name__} is not a convolution of images")
        _check_geometry(convolution)
        convolution.parameters()  # A file may have been stripped of the gradients.
        module = cls.__new__(cls)
        vars(module).update(vars(convolution))
        module._upgrade(cls._version)
        return module

    def _configure(self, *arguments: Any) -> None:  # type: ignore[override]
        super()._configure(*arguments)
        _check_geometry(self)

    def _images(self, input: Tensor) -> Tensor:
        _check_geometry(self)
        return input[None] if isinstance(input, Tensor) and input.dim() == 3 else input

    def _recompute(self, input: Tensor) -> Tensor:
        imgs = self._images(input)
        output = fft_conv(imgs, self._filters(), self._padding, bias=self.bias)
        return output if imgs is input else output[0]

    def _compute(self, input: Tensor) -> Tensor:
        return self._recompute(input)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        imgs, filters, padding = self._images(input), self._filters(), (self.padH, self.padW)
        grad = checked_gradient(gradOutput, check_shapes(imgs, filters, self.bias, padding))
        check_alike("fft_conv", input=imgs, gradOutput=grad)
        passes = passes_for(imgs, filters, padding, WORKSPACE, backward=True)
        if passes is None:
            return Module._backward(self, input, grad[0] if imgs is not input else grad, step)
        # Forward's spectra are not kept: backward may be given another input, or find the weights changed.
        gradInput, of_filters = passes.backward(imgs, filters, grad, (step.wants_input, step.scale is not None))
        if of_filters is not None:
            gradWeight = self._gradient("gradWeight", self.weight)
            gradWeight.add_(of_filters.view(gradWeight.shape), alpha=step.scale)
            if self.bias is not None:
                self._gradient("gradBias", self.bias).add_(grad.sum((0, 2, 3)), alpha=step.scale)
        return None if gradInput is None else gradInput.view(input.shape)

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        return SpatialConvolution._typename, self._version, []


def _check_geometry(layer: PlanarConvolution) -> None:
    if (*layer._stride, *layer._dilation, layer._groups) != (1, 1, 1, 1, 1):
        raise ValueError(
            "FFT convolution needs a stride, a dilation and a group count of 1, "
            f"not {layer._stride}, {layer._dilation} and {layer._groups}"
        )
