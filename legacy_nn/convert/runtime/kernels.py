"""What `to_torch` puts in place of plain layers, so that they keep our kernels. Generated source never holds these."""

from typing import Any

import torch
from torch import Tensor, nn

from ...kernels.fft_conv import fft_conv
from ...kernels.spherical import convolve
from ...kernels.window_gate import window_gate
from .tracing import fx_leaf


class FFTConv2d(nn.Conv2d):
    """A Conv2d of stride 1, padded with zeros, that runs `ops.fft_conv`."""

    def forward(self, input: Tensor) -> Tensor:
        # Neither TorchScript nor torch.fx can follow the kernels' checks.
        if not torch.jit.is_scripting() and isinstance(input, Tensor):
            return self._through_fft(input)
        return self._conv_forward(input, self.weight, self.bias)

    @torch.jit.unused
    def _through_fft(self, input: Tensor) -> Tensor:
        imgs, filters, bias = _autocast(input[None] if input.dim() == 3 else input, self.weight, self.bias)
        output = fft_conv(imgs, filters, self.padding, bias=bias)  # type: ignore[arg-type]
        return output[0] if input.dim() == 3 else output


def spherical(
    x: Tensor | list[Tensor], filter: Tensor, bias: Tensor | None, map: Tensor | None, rows: int | None, mean: bool
) -> Tensor:
    """`functional.spherical.spherical` on the kernels."""
    features, links = x if map is None else (x, map)
    return convolve(*_autocast(features, filter, bias), links, mean, rows, is_held=map is not None)


class SphericalOnKernels(nn.Module):
    """`Spherical` on the kernels, which follow any change to `map` by themselves."""

    def __init__(self, filter: Tensor, bias: Tensor | None, map: Tensor, rows: int, mean: bool) -> None:
        super().__init__()
        self.filter, self.bias, self.map = filter, bias, nn.Buffer(map)
        self.rows, self.mean = rows, mean

    @fx_leaf
    def forward(self, x: Tensor) -> Tensor:
        return spherical(x, self.filter, self.bias, self.map, self.rows, self.mean)

    def extra_repr(self) -> str:
        return f"rows={self.rows}, mean={self.mean}"


def gate(x: Tensor, noise_stdv: float, training: bool, **settings: float) -> list[Tensor]:
    """`functional.window_gate.window_gate` on the kernels."""
    if x.dim() != 2:
        raise ValueError("the input must be a matrix")
    noise = x.new_empty(x.shape[0]).normal_(0, noise_stdv) if training else None
    return list(window_gate(x, noise=noise, **settings))  # type: ignore[arg-type]


def _autocast(x: Any, filter: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """The three in the type that autocast gives a convolution."""
    device = x.device.type
    if x.is_meta or not torch.is_autocast_enabled(device) or x.dtype is torch.float64:
        return x, filter, bias
    dtype = torch.get_autocast_dtype(device)
    return x.to(dtype), filter.to(dtype), None if bias is None else bias.to(dtype)
