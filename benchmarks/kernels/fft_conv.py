"""FFT convolution. Its floor is the traffic when each whole image's spectrum is written once and read once."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F

from legacy_nn import ops
from legacy_nn.kernels.fft_conv import WORKSPACE
from legacy_nn.kernels.fft_passes import passes_for

from .timing import Case, dtype_of, randn

SHAPES = {  # images, channels, side, filters, filter side, padding
    "small 5x5": (128, 32, 32, 64, 5, 2),
    "large 9x9": (64, 128, 64, 128, 9, 0),
}
PASSES = ("conv", "bprop_imgs", "bprop_filters")


def ours(which, pad, imgs, filters, grad, *_):
    if which == "conv":
        return ops.fft_conv(imgs, filters, pad)
    wanted = which == "bprop_imgs", which == "bprop_filters"
    return passes_for(imgs, filters, (pad, pad), WORKSPACE, backward=True).backward(imgs, filters, grad, wanted)


def with_torch_fft(which, pad, imgs, filters, grad, *_):
    side = imgs.shape[-1] + 2 * pad

    def transform(planes, padding=0):
        planes = F.pad(planes, (padding, side - planes.shape[-1] - padding) * 2) if planes.shape[-1] < side else planes
        return torch.fft.rfft2(planes).flatten(2).permute(2, 0, 1).contiguous()

    def invert(spectra, first, count):
        planes = torch.fft.irfft2(spectra.permute(1, 2, 0).unflatten(2, (side, -1)), (side, side))
        return planes[..., first : first + count, first : first + count].contiguous()

    if which == "conv":
        return invert(transform(imgs, pad) @ transform(filters).mH, 0, grad.shape[-1])
    if which == "bprop_imgs":
        return invert(transform(grad) @ transform(filters), pad, imgs.shape[-1])
    return invert(transform(grad).mH @ transform(imgs, pad), 0, filters.shape[-1])


def with_cudnn(which, pad, channels_last, *buffers):
    imgs, filters, grad = buffers[3:] if channels_last else buffers[:3]
    if which == "conv":
        return F.conv2d(imgs, filters, padding=pad)
    if which == "bprop_imgs":
        return torch.nn.grad.conv2d_input(imgs.shape, filters, grad, padding=pad)
    return torch.nn.grad.conv2d_weight(imgs, filters.shape, grad, padding=pad)


def training_step(convolve, pad, imgs, filters, grad, *_):
    leaves = imgs.detach().requires_grad_(), filters.detach().requires_grad_()
    return torch.autograd.grad(convolve(*leaves, padding=pad), leaves, grad)


def original(which, pad, drivers, imgs, filters, grad, *_):
    drivers.fft_conv_plan(*imgs.shape, filters.shape[0], *filters.shape[2:], pad, pad)
    return drivers.fft_conv_calls(imgs, filters, grad)[PASSES.index(which)]


def buffers(*shapes, dtype=torch.float32):
    plain = [randn(*shape).to(dtype) for shape in shapes]
    return *plain, *(tensor.contiguous(memory_format=torch.channels_last) for tensor in plain)


def cases() -> Iterator[Case]:
    for label, (batch, channels, side, maps, kernel, pad) in SHAPES.items():
        padded = side + 2 * pad
        out = padded - kernel + 1
        shapes = (batch, channels, side, side), (maps, channels, kernel, kernel), (batch, maps, out, out)
        planes = sum(4 * a * b * h * w for a, b, h, w in shapes)
        spectra = sum(8 * a * b * padded * (padded // 2 + 1) for a, b, _, _ in shapes)
        make = partial(buffers, *shapes)
        for which in PASSES:
            eager = {
                "torch.fft": partial(with_torch_fft, which, pad),
                "cuDNN": partial(with_cudnn, which, pad, False),
                "cuDNN NHWC": partial(with_cudnn, which, pad, True),
            }
            yield Case(
                f"fft_conv {which}, {label}",
                make,
                partial(ours, which, pad),
                eager,
                planes + 2 * spectra,
                compiled={"torch.fft": eager["torch.fft"]},
                original=partial(original, which, pad),
            )
        eager = {"cuDNN": partial(training_step, F.conv2d, pad)}
        # The three given spectra are written once and read twice, and the three computed ones as before.
        step = partial(training_step, ops.fft_conv, pad)
        yield Case(f"fft_conv all passes, {label}", make, step, eager, 2 * planes + 5 * spectra)
        for unit in ("tf32", "bfloat16"):
            dtype = dtype_of(unit)
            eager = {
                "cuDNN": partial(with_cudnn, "conv", pad, False),
                "cuDNN NHWC": partial(with_cudnn, "conv", pad, True),
            }
            moved = planes * dtype.itemsize // 4 + 2 * spectra
            make = partial(buffers, *shapes, dtype=dtype)
            yield Case(f"fft_conv conv, {label}, {unit}", make, partial(ours, "conv", pad), eager, moved, unit=unit)
