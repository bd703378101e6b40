"""FFT convolution: the function, and its autograd in eager calls."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import fft_operators
from .fft_passes import Direct, Passes, Spectra, check_shapes, gradients, passes_for, without_kernels
from .fft_plan import WORKSPACE
from .fft_shortcut import is_plain
from .operators import is_exported, is_transformed
from .writing import is_recorded


def fft_conv(
    imgs: Tensor,
    filters: Tensor,
    padding: int | Sequence[int] = 0,
    *,
    bias: Tensor | None = None,
    workspace: int = WORKSPACE,
) -> Tensor:
    """`F.conv2d(imgs, filters, bias, padding=padding)` through the Fourier transform, which pays for large filters.

    Rounding errors are relative to the largest value in a tile, and a NaN or infinity spoils its whole tile.

    Args:
        imgs: (N, C, H, W).
        filters: (F, C, kh, kw), of the same type and device.
        padding: (pad_y, pad_x), or one number for both.
        bias: (F), or None.
        workspace: The bytes that the spectra may take. The batch is split to fit, though never below one image.

    Returns:
        (N, F, H + 2·pad_y - kh + 1, W + 2·pad_x - kw + 1).
    """
    padding, workspace = _as_pair(padding), int(workspace)
    is_eager = not (is_dynamo_compiling() or is_transformed())
    if is_eager and is_plain(imgs, filters, bias, padding, workspace):
        return F.conv2d(imgs, filters, bias, 1, padding).contiguous()
    check_shapes(imgs, filters, bias, padding)
    if not is_eager and is_transformed():
        if is_exported():
            return F.conv2d(imgs, filters, bias, padding=padding)
        return without_kernels(imgs, filters, bias, padding, workspace)
    if not is_eager:
        return fft_operators.fft_conv(imgs, filters, bias, padding, workspace)
    passes = passes_for(imgs, filters, padding, workspace)
    if passes is None:
        return without_kernels(imgs, filters, bias, padding, workspace)
    if is_recorded(imgs, filters) or (bias is not None and is_recorded(bias)):
        return _FftConv.apply(imgs, filters, bias, padding, workspace, passes)
    return passes.forward(imgs, filters, bias)[0]


def _as_pair(padding: Any) -> tuple[int, int]:
    if type(padding) is int:
        return padding, padding
    try:
        pad_y, pad_x = map(operator.index, padding if isinstance(padding, Sequence) else (padding, padding))
    except (TypeError, ValueError):
        raise TypeError(f"fft_conv: padding must be an integer or (pad_y, pad_x), not {padding!r}") from None
    return pad_y, pad_x


class _FftConv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        imgs: Tensor,
        filters: Tensor,
        bias: Tensor | None,
        padding: tuple[int, int],
        workspace: int,
        passes: Passes | Direct,
    ) -> Tensor:
        ctx.options = padding, workspace
        output, spectra = passes.forward(imgs, filters, bias)
        of_imgs, of_filters = ctx.needs_input_grad[:2]
        ctx.save_for_backward(imgs, filters, spectra.imgs if of_filters else None, spectra.filters if of_imgs else None)
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        imgs, filters, *spectra = ctx.saved_tensors
        padding, workspace = ctx.options
        found = gradients(grad, imgs, filters, Spectra(*spectra), padding, workspace, ctx.needs_input_grad)
        return *found, grad.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None, None, None, None
