"""The three passes of FFT convolution on the CUDA kernels or without them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache, partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..functional import fft_conv as twin
from .checks import check_alike, check_rank, check_shape
from .extension import Launch, cuda, has_kernels, in_type, launch_for
from .fft_choice import Shape, is_direct_quicker, is_twin_slower
from .fft_plan import Plan, Tiling, choose_plan, tile_count
from .precision import cudnn_without_tf32, is_precise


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
    """How the kernels would serve a forward pass, or None. The tensors may be a compiler's stand-ins."""
    shapes = tuple(map(int, imgs.shape)), tuple(map(int, filters.shape))
    plan = choose_plan(*shapes, padding, workspace, _sizes(imgs.get_device())) if can_run(imgs) else None
    return None if is_direct_quicker(*shapes, padding, plan, imgs.dtype, is_precise(imgs.dtype), False) else plan


def passes_for(
    imgs: Tensor, filters: Tensor, padding: tuple[int, int], workspace: int, backward: bool = False
) -> Passes | Direct | None:
    """The quickest way on a GPU through one direction, or None if `without_kernels` has to serve the arguments."""
    if not (can_run(imgs) and (on := launch_for(imgs))):
        return None
    return _passes(on, imgs.shape, filters.shape, padding, workspace, imgs.dtype, is_precise(imgs.dtype), backward)


@lru_cache(maxsize=1024)
def _passes(
    on: Launch,
    imgs: Shape,
    filters: Shape,
    padding: tuple[int, int],
    workspace: int,
    dtype: torch.dtype,
    precise: bool,
    backward: bool,
) -> Passes | Direct | None:
    plan = choose_plan(imgs, filters, padding, workspace, _sizes(on[0]))
    if is_direct_quicker(imgs, filters, padding, plan, dtype, precise, backward):
        return Direct(padding, precise)
    return plan and Passes(on, plan, padding, precise)


class Spectra(NamedTuple):
    """What forward has computed that backward needs again."""

    imgs: Tensor | None = None
    filters: Tensor | None = None


_NO_SPECTRA = Spectra()


class Passes(NamedTuple):
    """Forward and backward on the kernels. Good for the stream that was current when it was made."""

    on: Launch
    plan: Plan
    padding: tuple[int, int]
    precise: bool

    def forward(self, imgs: Tensor, filters: Tensor, bias: Tensor | None) -> tuple[Tensor, Spectra]:
        (batch, _, height, width), (maps, _, kh, kw), (pad_y, pad_x) = imgs.shape, filters.shape, self.padding
        output = imgs.new_empty(batch, maps, height + 2 * pad_y - kh + 1, width + 2 * pad_x - kw + 1)
        bias, weights = None if bias is None else bias.contiguous(), None
        for part, target in zip(self._parts(imgs), self._parts(output), strict=True):
            weights, tiles = self._transform((filters, self.plan.filters, weights), (part, self.plan.imgs, None))
            product = self._product(cuda.fft_product_output, tiles, weights, tiles.shape[1], maps)
            self._invert(product, target, self.plan.output, bias)
            del product
        return output, Spectra(tiles if part is imgs else None, weights)

    def backward(
        self, imgs: Tensor, filters: Tensor, grad: Tensor, wanted: Sequence[bool], known: Spectra = _NO_SPECTRA
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of `imgs` and of `filters`, where `wanted`. Both use one transform of `grad`."""
        plan, (maps, channels), parts = self.plan, filters.shape[:2], self._parts(imgs)
        imgs_grad, filters_grad, weights = None, None, known.filters
        # Tiles that overlap, and the shares of a split batch, are added in float32.
        if wanted[0]:
            imgs_grad = imgs.new_empty(imgs.shape, dtype=torch.float32 if tile_count(plan.imgs) > 1 else None)
        targets = parts if imgs_grad is None else self._parts(imgs_grad)
        for part, grad_part, target in zip(parts, self._parts(grad), targets, strict=True):
            grads = None
            if wanted[0]:
                weights, grads = self._transform((filters, plan.filters, weights), (grad_part, plan.output, None))
                product = self._product(cuda.fft_product_imgs_grad, grads, weights, grads.shape[1], channels)
                self._invert(product, target, plan.imgs)
                del product
            if wanted[1]:
                tiles, grads = self._transform((part, plan.imgs, known.imgs), (grad_part, plan.output, grads))
                product = self._product(cuda.fft_product_filters_grad, grads, tiles, maps, channels)
                share = filters.new_empty(filters.shape, dtype=torch.float32 if len(parts) > 1 else None)
                self._invert(product, share, plan.filters)
                filters_grad = share if filters_grad is None else filters_grad.add_(share)
                del product, tiles
        return _like(imgs_grad, imgs), _like(filters_grad, filters)

    def _parts(self, batch: Tensor) -> Sequence[Tensor]:
        return (batch,) if batch.shape[0] <= self.plan.images_at_once else batch.split(self.plan.images_at_once)

    def _new_spectra(self, like: Tensor, rows: int, channels: int) -> Tensor:
        return like.new_empty(self.plan.spectra_shape(rows, channels), dtype=torch.complex64)

    def _transform(self, *requests: tuple[Tensor, Tiling, Tensor | None]) -> list[Tensor]:
        """The spectra of some planes, each cut in its own way. Those that are not given are made in one launch."""
        results, jobs = [], []
        for planes, tiling, spectra in requests:
            if spectra is None:
                spectra = self._new_spectra(planes, planes.shape[0] * tile_count(tiling), planes.shape[1])
                jobs.append((spectra, planes.contiguous(), tiling))
            results.append(spectra)
        if jobs:
            cuda.fft_forward(self.on, self.plan.size, jobs)
        return results

    def _product(self, kernel: Callable[..., None], left: Tensor, right: Tensor, rows: int, channels: int) -> Tensor:
        product = self._new_spectra(left, rows, channels)
        kernel(self.on, product, left, right, self.precise)
        return product

    def _invert(self, spectra: Tensor, planes: Tensor, tiling: Tiling, bias: Tensor | None = None) -> None:
        cuda.fft_inverse(in_type(self.on, planes.dtype), self.plan.size, (spectra, planes, tiling), bias)


def _like(gradient: Tensor | None, given: Tensor) -> Tensor | None:
    return gradient if gradient is None or gradient.dtype is given.dtype else gradient.to(given.dtype)


class Direct(NamedTuple):
    """The same passes by cuDNN."""

    padding: tuple[int, int]
    precise: bool

    def forward(self, imgs: Tensor, filters: Tensor, bias: Tensor | None) -> tuple[Tensor, Spectra]:
        with self._precision():
            return _conv2d(imgs, filters, bias, self.padding), _NO_SPECTRA

    def backward(
        self, imgs: Tensor, filters: Tensor, grad: Tensor, wanted: Sequence[bool], known: Spectra = _NO_SPECTRA
    ) -> tuple[Tensor | None, Tensor | None]:
        geometry = (1, 1), self.padding, (1, 1), False, (0, 0), 1
        with self._precision():
            found = torch.ops.aten.convolution_backward(grad, imgs, filters, None, *geometry, (*wanted[:2], False))
        return found[0].contiguous() if wanted[0] else None, found[1].contiguous() if wanted[1] else None

    def _precision(self) -> AbstractContextManager[None]:
        return cudnn_without_tf32() if self.precise else nullcontext()


def _conv2d(imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> Tensor:
    """With a result in the type and the layout that the transform gives."""
    device = "cuda" if imgs.is_cuda else "cpu"
    with torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext():
        return F.conv2d(imgs, filters, bias, padding=padding).contiguous()


def without_kernels(
    imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int], workspace: int
) -> Tensor:
    if imgs.numel() == 0:
        return F.conv2d(imgs, filters, bias, padding=padding)
    # On a GPU, autograd would let cuDNN round float32 to TF32.
    may_be_direct = imgs.is_cpu or (imgs.is_cuda and imgs.dtype is torch.float64)
    if may_be_direct and is_twin_slower(imgs.shape, filters.shape, padding):
        return _conv2d(imgs, filters, bias, padding)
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
    passes = None if torch.is_grad_enabled() else passes_for(imgs, filters, padding, workspace, backward=True)
    if passes is not None:
        return passes.backward(imgs, filters, grad, wanted, known)
    convolve = partial(without_kernels, bias=None, padding=padding, workspace=workspace)
    imgs_grad, filters_grad = torch.func.vjp(convolve, imgs, filters)[1](grad)
    return imgs_grad if wanted[0] else None, filters_grad if wanted[1] else None
