"""Kernels, and what is computed with them."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .conventions import chosen, fill, real, sides, stored, takes_destination
from .scaling import scale


def _half_squares(count: int, mean: float, sigma: float, side: int) -> Tensor:
    """Half the squared distance of `count` pixels from `mean`, in sigmas. Both are fractions of `side`."""
    return ((torch.arange(int(count), dtype=torch.float64) + 0.5 - mean * side) / (sigma * side)) ** 2 / 2


def _kernel(values: Tensor, normalize: bool, tensor: Tensor | None = None) -> Tensor:
    values = values / values.sum() if normalize else values
    return values.to(torch.get_default_dtype()) if tensor is None else tensor.copy_(stored(values, tensor.dtype))


def gaussian(
    size: int = 3,
    sigma: float = 0.25,
    amplitude: float = 1,
    normalize: bool = False,
    width: int | None = None,
    height: int | None = None,
    sigma_horz: float | None = None,
    sigma_vert: float | None = None,
    mean_horz: float = 0.5,
    mean_vert: float = 0.5,
    tensor: Tensor | None = None,
) -> Tensor:
    """A Gaussian kernel (height, width). Sigmas and means are fractions of its sides.

    Args:
        size: The default of `width` and `height`.
        sigma: The default of `sigma_horz` and `sigma_vert`.
        amplitude: The value at the mean.
        normalize: Make the sum 1 instead.
        mean_horz: Where the peak is, from the left.
        mean_vert: Where it is, from the top.
        tensor: A matrix to fill, which gives the size and type.
    """
    height, width = (height or size, width or size) if tensor is None else tensor.shape
    down = _half_squares(height, mean_vert, sigma_vert or sigma, height)
    across = _half_squares(width, mean_horz, sigma_horz or sigma, width)
    return _kernel(amplitude * torch.exp(-down[:, None] - across), normalize, tensor)


def gaussian1D(
    size: int = 3,
    sigma: float = 0.25,
    amplitude: float = 1,
    normalize: bool = False,
    mean: float = 0.5,
    tensor: Tensor | None = None,
) -> Tensor:
    """A Gaussian kernel (size,). `sigma`, `amplitude`, `normalize`, `mean` and `tensor` are as in `gaussian`."""
    size = size if tensor is None else len(tensor)
    return _kernel(amplitude * torch.exp(-_half_squares(size, mean, sigma, size)), normalize, tensor)


def laplacian(
    size: int = 3,
    sigma: float = 0.1,
    amplitude: float = 1,
    normalize: bool = False,
    width: int | None = None,
    height: int | None = None,
    sigma_horz: float | None = None,
    sigma_vert: float | None = None,
    mean_horz: float = 0.5,
    mean_vert: float = 0.5,
) -> Tensor:
    """A Laplacian of Gaussian (height, width). `size`, `sigma`, `amplitude` and `normalize` are as in `gaussian`.

    As in Lua, `mean_horz` and `sigma_horz` act down the kernel, and `mean_vert` and `sigma_vert` across it.
    """
    height, width = height or size, width or size
    down = _half_squares(height, mean_horz, sigma_horz or sigma, width)
    squares = down[:, None] + _half_squares(width, mean_vert, sigma_vert or sigma, height)
    return _kernel((1 - squares) * amplitude * torch.exp(-squares), normalize)


@takes_destination(tensors=2)
def convolve(src: Tensor, kernel: Tensor, mode: str = "valid") -> Tensor:
    """A true convolution, which flips the kernel.

    Args:
        src: (planes, height, width) or (height, width).
        kernel: (h, w) for every plane, (planes, h, w) for each its own, or (new planes, planes, h, w) to mix them.
        mode: "valid" shrinks the picture, "full" grows it, and "same" keeps its size. Beyond the edges it is 0.

    Returns:
        A picture in the type of `src`.
    """
    pads = chosen("the mode", mode, {"valid": False, "full": True, "same": True})
    (height, width), (rows, columns) = sides(src), kernel.shape[-2:]
    # Doubles are exact for integers, and no GPU computes them in TF32.
    planes = src.reshape(-1, height, width).double()
    weight = kernel.to(src).flip(-2, -1).double()
    if kernel.dim() < 4:
        weight = weight.expand(len(planes), rows, columns)[:, None]
    padding = (rows - 1, columns - 1) if pads else 0
    result = F.conv2d(planes, weight, padding=padding, groups=1 if kernel.dim() == 4 else len(planes))
    if mode == "same":
        result = result.narrow(1, (rows - 1) // 2, height).narrow(2, (columns - 1) // 2, width)
    result = result if src.is_floating_point() else result.long()
    return (result[0] if src.dim() == 2 and kernel.dim() < 4 else result).to(src.dtype).contiguous()


def gaussianpyramid(*args: Any) -> list[Tensor]:
    """Ever smaller pictures, as `gaussianpyramid([dst,] src, scales)`.

    Args:
        *args: `src` is a picture, `scales` lists sizes as fractions of it, and `dst` is a list to fill.

    Returns:
        A picture for each scale, taken from the one before after a 3 x 3 blur.
    """
    levels, src, scales = args if len(args) == 3 else ([], *args)
    (height, width), blur = sides(src), gaussian(normalize=True, tensor=torch.empty(3, 3, dtype=torch.float64))
    levels.extend(src.new_empty(0) for _ in scales[len(levels) :])
    for level, factor in zip(levels, scales, strict=False):
        fill(level, src if factor == 1 else scale(src, width * factor, height * factor, "simple"))
        src = stored(convolve(real(level), blur, "same"), src.dtype)
    return levels


def lcn(im: Tensor, ker: Tensor | None = None) -> Tensor:
    """Local contrast normalisation.

    Args:
        im: (height, width) or (1, height, width).
        ker: The weights (h, w) of a neighbourhood. By default, a Gaussian of 9 x 9.

    Returns:
        Doubles (height - h + 1, width - w + 1).
    """
    if im.shape[:-2] not in ((), (1,)):
        raise ValueError(f"lcn takes a grey picture, not {tuple(im.shape)}")
    grey = im.reshape(sides(im)).double()
    if ker is None:
        ker = gaussian(sigma=1.591 / 9, normalize=True, tensor=grey.new_empty(9, 9))
    grey = (grey - grey.mean()) / grey.std()
    mean = convolve(grey, ker)
    deviation = (convolve(grey * grey, ker) - mean * mean).clamp(min=1).sqrt()
    middle = grey.narrow(0, ker.shape[0] // 2, mean.shape[0]).narrow(1, ker.shape[1] // 2, mean.shape[1])
    return (middle - mean) / deviation


def _neighbours(im: Tensor, kern: Tensor, pad: float) -> Tensor:
    rows, columns = kern.shape
    if not rows % 2 == columns % 2 == 1:
        raise ValueError(f"the kernel's sides must be odd, not {rows} x {columns}")
    return convolve(F.pad(im.double(), (columns // 2, columns // 2, rows // 2, rows // 2), value=pad), kern)


def erode(im: Tensor, kern: Tensor | None = None, pad: float = 1) -> Tensor:
    """Erode the mask `im` (height, width) by the mask `kern`, by default 3 x 3. Beyond the edges it is `pad`."""
    kern = torch.ones(3, 3) if kern is None else kern
    return (_neighbours(im, kern, pad) == kern.sum().item()).to(im.dtype)


def dilate(im: Tensor, kern: Tensor | None = None, pad: float = 0) -> Tensor:
    """Dilate the mask `im` (height, width) by the mask `kern`, by default 3 x 3. Beyond the edges it is `pad`."""
    kern = torch.ones(3, 3) if kern is None else kern
    return (_neighbours(im, kern.flip(0, 1), pad) > 0).to(im.dtype)
