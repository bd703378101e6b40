"""Convolution through the Fourier transform."""

import torch
import torch.nn.functional as F
from torch import Tensor


def fast_fft_size(length: int) -> int:
    """The first even size from `length` on with no prime factor above 5."""
    size = length + length % 2
    while 30**20 % size:
        size += 2
    return size


def fft_tiles(outputs: int, kernel: int) -> tuple[int, int, int]:
    """Cut one axis into tiles: their count, the outputs that each gives, and the size of their transform.

    Transforming a large image whole would make each filter's spectrum as large as the image.
    """
    count = -(-outputs // max(32, 3 * kernel))
    step = -(-outputs // count)
    return count, step, fast_fft_size(step + kernel - 1)


def fft_conv(imgs: Tensor, filters: Tensor, bias: Tensor | None, padding: tuple[int, int], workspace: int) -> Tensor:
    """`F.conv2d(imgs, filters, bias, padding=padding)`, on as many images at a time as fit `workspace` bytes."""
    _, channels, height, width = imgs.shape
    maps, _, kh, kw = filters.shape
    pad_y, pad_x = padding
    out_h, out_w = height + 2 * pad_y - kh + 1, width + 2 * pad_x - kw + 1
    (down, step_y, size_y), (across, step_x, size_x) = fft_tiles(out_h, kh), fft_tiles(out_w, kw)
    size, half = (size_y, size_x), size_x // 2 + 1
    real = torch.promote_types(imgs.dtype, torch.float32)
    # On a GPU, a complex64 product would drop to TF32 whenever the user allows that.
    product = torch.complex128 if imgs.is_cuda or real == torch.float64 else torch.complex64

    def by_frequency(planes: Tensor) -> Tensor:
        """(..., channels, y, x) to (frequencies, rows, channels)."""
        spectra = torch.fft.rfft2(planes.to(real), size).reshape(-1, channels, size_y * half)
        return spectra.permute(2, 0, 1).contiguous().to(product)

    def convolve(part: Tensor) -> Tensor:
        part = F.pad(part, (pad_x, pad_x + across * step_x - out_w, pad_y, pad_y + down * step_y - out_h))
        tiles = part.unfold(2, step_y + kh - 1, step_y).unfold(3, step_x + kw - 1, step_x)
        spectra = by_frequency(tiles.movedim(1, 3)) @ weights
        spectra = spectra.permute(1, 2, 0).reshape(-1, down, across, maps, size_y, half)
        tiles = torch.fft.irfft2(spectra, size)[..., :step_y, :step_x]
        return tiles.permute(0, 3, 1, 4, 2, 5).reshape(-1, maps, down * step_y, across * step_x)[..., :out_h, :out_w]

    weights = by_frequency(filters).conj_physical().mT
    # About four copies of an image's spectra exist at once.
    per_image = 4 * product.itemsize * size_y * half * down * across * max(channels, maps)
    at_once = max(1, (workspace - weights.numel() * product.itemsize) // per_image)
    output = torch.cat([convolve(part) for part in imgs.split(at_once)])
    return (output if bias is None else output + bias[:, None, None]).to(imgs.dtype)
