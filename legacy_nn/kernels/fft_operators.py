"""FFT convolution as operators.

`legacy_nn::fft_conv` is the one to call. It decomposes into `fft_conv_forward`, whose further results are the spectra
that `fft_conv_backward` uses again. They travel as float32, since Inductor does not compile complex tensors.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import fft_passes
from .fft_passes import Spectra, check_shapes, passes_for, plan_for, without_kernels
from .fft_plan import tile_count
from .operators import composite_operator, operator


def _pair(padding: Sequence[int]) -> tuple[int, int]:
    pad_y, pad_x = padding
    return int(pad_y), int(pad_x)


def _fft_conv(imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: Sequence[int], workspace: int) -> Tensor:
    padding, workspace = _pair(padding), int(workspace)
    check_shapes(imgs, filters, bias, padding)
    # With sizes left open, the twin would take minutes to trace, and a plan for the spectra would fix them.
    is_static = all(isinstance(size, int) for size in (*imgs.shape, *filters.shape))
    if is_static and not fft_passes.can_run(imgs):
        return without_kernels(imgs, filters, bias, padding, workspace)
    keeps = is_static and torch.is_grad_enabled()
    keep = [keeps and filters.requires_grad, keeps and imgs.requires_grad]
    return forward(imgs, filters, bias, padding, workspace, keep)[0]


def _forward(
    imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: Sequence[int], workspace: int, keep: Sequence[bool]
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and the spectra of the images and of the filters. Those not made, or not to `keep`, are empty."""
    padding = _pair(padding)
    check_shapes(imgs, filters, bias, padding)
    if passes := passes_for(imgs, filters, padding, workspace):
        output, spectra = passes.forward(imgs, filters, bias)
    else:
        output, spectra = without_kernels(imgs, filters, bias, padding, workspace), Spectra()
    of_imgs, of_filters = (
        made.view(torch.float32) if kept and made is not None else imgs.new_empty(0, dtype=torch.float32)
        for made, kept in zip(spectra, keep, strict=True)
    )
    return output.contiguous(), of_imgs, of_filters


def _forward_shapes(
    imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: Sequence[int], workspace: int, keep: Sequence[bool]
) -> tuple[Tensor, ...]:
    output = imgs.new_empty(check_shapes(imgs, filters, bias, _pair(padding)))
    plan = plan_for(imgs, filters, _pair(padding), int(workspace)) if any(keep) else None

    def spectra(kept: bool, rows: int) -> Tensor:
        if not (plan and kept):
            return imgs.new_empty(0, dtype=torch.float32)
        frequencies, rows, channels = plan.spectra_shape(rows, imgs.shape[1])
        return imgs.new_empty(frequencies, rows, 2 * channels, dtype=torch.float32)

    is_whole = plan is not None and plan.images_at_once >= imgs.shape[0]
    tiles = imgs.shape[0] * tile_count(plan.imgs) if plan else 0
    return output, spectra(keep[0] and is_whole, tiles), spectra(keep[1], filters.shape[0])


def _backward(
    grad: Tensor,
    imgs: Tensor,
    filters: Tensor,
    of_imgs: Tensor,
    of_filters: Tensor,
    padding: Sequence[int],
    workspace: int,
    wanted: Sequence[bool],
) -> tuple[Tensor, Tensor]:
    """The gradients of the images and of the filters. One that is not `wanted` is empty."""
    known = Spectra(*(kept.view(torch.complex64) if kept.numel() else None for kept in (of_imgs, of_filters)))
    found = fft_passes.gradients(grad, imgs, filters, known, _pair(padding), workspace, wanted)
    imgs_grad, filters_grad = (imgs.new_empty(0) if part is None else part.contiguous() for part in found)
    return imgs_grad, filters_grad


def _backward_shapes(grad: Tensor, imgs: Tensor, filters: Tensor, *others: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape if wanted else 0) for x, wanted in zip((imgs, filters), others[-1], strict=True))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    imgs, filters, _, *ctx.options, _ = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(imgs, filters, *output[1:])


def _differentiate(ctx: Any, grad: Tensor, *_: None) -> tuple[Tensor | None, ...]:
    *wanted, of_bias = ctx.needs_input_grad[:3]
    # Gradients that are to be differentiated in turn come from PyTorch's own operations.
    run: Any = _backward if torch.is_grad_enabled() else backward
    found = run(grad, *ctx.saved_tensors, *ctx.options, wanted)
    gradients = [part if is_wanted else None for part, is_wanted in zip(found, wanted, strict=True)]
    return *gradients, grad.sum((0, 2, 3)) if of_bias else None, None, None, None


forward = operator("fft_conv_forward", _forward, _forward_shapes)
backward = operator("fft_conv_backward", _backward, _backward_shapes)
torch.library.register_autograd(forward, _differentiate, setup_context=_save)
fft_conv = composite_operator("fft_conv", _fft_conv)
