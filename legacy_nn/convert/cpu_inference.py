"""Tunes a converted model for inference on a CPU."""

from __future__ import annotations

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..functional.winograd import winograd_convolution, winograd_filters

# Measured on AVX2: with fewer planes or pixels, or once the tiles outgrow the cache, the direct convolution wins.
_MIN_INPUT_PLANES, _MIN_OUTPUT_PLANES, _MIN_PIXELS, _MAX_ELEMENTS = 64, 128, 14 * 14, 2**21


class WinogradConv2d(nn.Module):
    """A frozen 3x3 convolution that takes Winograd's route at the sizes where that pays."""

    weight: Tensor
    bias: Tensor | None
    filters: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> None:
        super().__init__()
        self.padding = padding
        # Out of the state dict's reach, so that no weight can be loaded that leaves `filters` behind.
        for name, tensor in (("weight", weight), ("bias", bias), ("filters", winograd_filters(weight))):
            self.register_buffer(name, None if tensor is None else tensor.detach(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        fits = x.dim() == 4 and x.shape[1] == self.weight.shape[1] and min(x.shape[2:]) >= 3
        # In half precision, the transforms would leave too few digits.
        if fits and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
            pixels = x.numel() // x.shape[1]
            if pixels >= _MIN_PIXELS and pixels * max(self.weight.shape[:2]) <= _MAX_ELEMENTS:
                return winograd_convolution(x, self.filters, self.bias, self.padding)
        return F.conv2d(x, self.weight, self.bias, padding=self.padding)


def _faster(layer: nn.Module) -> nn.Module:
    if (
        type(layer) is nn.Conv2d
        and not (layer._forward_hooks or layer._forward_pre_hooks)
        and layer.weight is not None  # A tied layer is given its weight with each call.
        and layer.weight.dtype == torch.float32
        and (layer.kernel_size, layer.stride, layer.dilation, layer.groups) == ((3, 3), (1, 1), (1, 1), 1)
        and layer.padding_mode == "zeros"
        and not isinstance(layer.padding, str)
        and layer.in_channels >= _MIN_INPUT_PLANES
        and layer.out_channels >= _MIN_OUTPUT_PLANES
    ):
        return WinogradConv2d(layer.weight, layer.bias, (layer.padding[0], layer.padding[1]))
    for name, child in list(layer.named_children()):
        setattr(layer, name, _faster(child))
    return layer


def for_cpu_inference(net: nn.Module) -> nn.Module:
    """A frozen copy of `net` in evaluation mode, with channels last and Winograd's 3x3 convolution where it pays.

    That convolution errs by about 1e-5 of the largest output, and a NaN spreads to its neighbours.
    """
    frozen = copy.deepcopy(net).cpu().requires_grad_(False)
    for layer in frozen.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return _faster(frozen).eval()
