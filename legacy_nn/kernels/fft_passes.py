"""The three passes of FFT convolution on the CUDA kernels or without them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional import fft_conv as twin
from .checks import check_alike, check_rank, check_shape
from .extension import Launch, cuda, has_kernels, launch_for
from .fft_plan import Plan, Tiling, choose_plan, tile_count


def check_shapes(imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> tuple[int, ...]:
    """Gives the output's shape."""
    if filters is None:
        raise TypeError("fft_conv: filters must be a tensor, not None")
    check_alike("fft_conv", imgs=imgs, filters=filters, bias=bias)
    check_rank("fft_conv", "imgs", imgs, 4)
    check_rank("fft_conv", "filters", filters, 4)
    batch, channels, height, width = imgs.shape
    maps, filter_channels, kh, kw = filters.shape
    if min(padding) < 0:
        raise ValueError(f"fft_conv: padding must not be negative, but is {padding}")
    if min(channels, height, width, maps, kh, kw) == 0:
        raise ValueError(f"fft_conv: only the batch may be empty, not {tuple(imgs.shape)} or {tuple(filters.shape)}")
    if channels != filter_channels:
        raise ValueError(f"fft_conv: imgs have {channels} channels, but filters have {filter_channels}")
    if bias is not None:
        check_shape("fft_conv", "bias", bias, (maps,))
    height, width = height + 2 * padding[0], width + 2 * padding[1]
    if kh > height or kw > width:
        raise ValueError(f"fft_conv: the {kh}x{kw} filters are larger than the {height}x{width} padded images")
    return batch, maps, height - kh + 1, width - kw + 1


@cache
def _sizes(device: int) -> tuple[int, ...]:
    return tuple(cuda.fft_sizes(device))


def can_run(imgs: Tensor) -> bool:
    return imgs.dtype is not torch.float64 and imgs.numel() > 0 and has_kernels(imgs)


def plan_for(imgs: Tensor, filters: Tensor, padding: tuple[int, int], workspace: int) -> Plan | None:
    """How the kernels would serve checked arguments, or None if they cannot."""
    if not can_run(imgs):
        return None
    shapes = tuple(map(int, imgs.shape)), tuple(map(int, filters.shape))
    return choose_plan(*shapes, padding, workspace, _sizes(imgs.get_device()))


def passes_for(imgs: Tensor, filters: Tensor, padding: tuple[int, int], workspace: int) -> Passes | None:
    """The CUDA passes for checked arguments, or None if the twin has to serve them."""
    plan = plan_for(imgs, filters, padding, workspace)
    on = plan and launch_for(imgs)
    return Passes(on, plan, padding) if on and plan else None


class Spectra(NamedTuple):
    """What forward has computed that backward needs again."""

    imgs: Tensor | None = None
    filters: Tensor | None = None


_NO_SPECTRA = Spectra()


class Passes(NamedTuple):
    """Forward and backward in float32, whatever the tensors' type. Good for the stream that was current when made."""

    on: Launch
    plan: Plan
    padding: tuple[int, int]

    def forward(self, imgs: Tensor, filters: Tensor, bias: Tensor | None) -> tuple[Tensor, Spectra]:
        (batch, _, height, width), (maps, _, kh, kw), (pad_y, pad_x) = imgs.shape, filters.shape, self.padding
        shape = batch, maps, height + 2 * pad_y - kh + 1, width + 2 * pad_x - kw + 1
        output = imgs.new_empty(shape, dtype=torch.float32)
        bias = None if bias is None else bias.float().contiguous()
        weights = self._transform(filters, self.plan.filters)
        for part, target in zip(self._parts(imgs), self._parts(output), strict=True):
            tiles = self._transform(part, self.plan.imgs)
            product = self._product(cuda.fft_product_output, tiles, weights, tiles.shape[1], maps)
            cuda.fft_inverse(self.on, target, product, bias, self.plan.size, self.plan.output)
            del product
        return output.to(imgs.dtype), Spectra(tiles if part is imgs else None, weights)

    def backward(
        self, imgs: Tensor, filters: Tensor, grad: Tensor, wanted: Sequence[bool], known: Spectra = _NO_SPECTRA
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of `imgs` and of `filters`, where `wanted`. Both use one transform of `grad`."""
        maps, channels = filters.shape[:2]
        imgs_grad = imgs.new_empty(imgs.shape, dtype=torch.float32) if wanted[0] else None
        filters_grad, weights = None, known.filters
        if wanted[0] and weights is None:
            weights = self._transform(filters, self.plan.filters)
        targets = self._parts(imgs if imgs_grad is None else imgs_grad)
        for part, grad_part, target in zip(self._parts(imgs), self._parts(grad), targets, strict=True):
            grads = self._transform(grad_part, self.plan.output)
            if wanted[0]:
                product = self._product(cuda.fft_product_imgs_grad, grads, weights, grads.shape[1], channels)
                cuda.fft_inverse(self.on, target, product, None, self.plan.size, self.plan.imgs)
                del product
            if wanted[1]:
                tiles = self._transform(part, self.plan.imgs) if known.imgs is None else known.imgs
                product = self._product(cuda.fft_product_filters_grad, grads, tiles, maps, channels)
                share = filters.new_empty(filters.shape, dtype=torch.float32)
                cuda.fft_inverse(self.on, share, product, None, self.plan.size, self.plan.filters)
                filters_grad = share if filters_grad is None else filters_grad.add_(share)
                del product, tiles
        return _in_type(imgs_grad, imgs), _in_type(filters_grad, filters)

    def _parts(self, batch: Tensor) -> Sequence[Tensor]:
        return (batch,) if batch.shape[0] <= self.plan.images_at_once else batch.split(self.plan.images_at_once)

    def _new_spectra(self, like: Tensor, rows: int, channels: int) -> Tensor:
        return like.new_empty(self.plan.spectra_shape(rows, channels), dtype=torch.complex64)

    def _transform(self, planes: Tensor, tiling: Tiling) -> Tensor:
        spectra = self._new_spectra(planes, planes.shape[0] * tile_count(tiling), planes.shape[1])
        cuda.fft_forward(self.on, spectra, planes.float().contiguous(), self.plan.size, tiling)
        return spectra

    def _product(self, kernel: Callable[..., None], left: Tensor, right: Any, rows: int, channels: int) -> Tensor:
        product = self._new_spectra(left, rows, channels)
        kernel(self.on, product, left, right)
        return product


def _in_type(gradient: Tensor | None, like: Tensor) -> Tensor | None:
    return None if gradient is None else gradient.to(like.dtype)


def without_kernels(
    imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int], workspace: int
) -> Tensor:
    if imgs.numel() == 0:
        return F.conv2d(imgs, filters, bias, padding=padding)
    return twin.fft_conv(imgs, filters, bias, padding, workspace)


def gradients(
    grad: Tensor,
    imgs: Tensor,
    filters: Tensor,
    known: Spectra,
    padding: tuple[int, int],
    workspace: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None]:
    """The gradients of `imgs` and of `filters`, or None where they are not `wanted`."""
    # A backward that is itself differentiated needs torch operations.
    passes = None if torch.is_grad_enabled() else passes_for(imgs, filters, padding, workspace)
    if passes is not None:
        return passes.backward(imgs, filters, grad, wanted, known)
    convolve = partial(without_kernels, bias=None, padding=padding, workspace=workspace)
    imgs_grad, filters_grad = torch.func.vjp(convolve, imgs, filters)[1](grad)
    return imgs_grad if wanted[0] else None, filters_grad if wanted[1] else None
