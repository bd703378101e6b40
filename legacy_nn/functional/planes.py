"""Small layers of the add-on packages that treat the planes of an image alike."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .resampling import check_single_image
from .surrogate import with_gradient_of


def check_planes(x: Tensor, planes: int) -> None:
    if x.dim() not in (3, 4) or x.shape[-3] != planes:
        raise ValueError(f"the input must be an image of {planes} planes, or a batch of them")


def standardize_planes(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """`(x - mean) / std`, with a pair for each plane of `x` (batch, planes, height, width)."""
    check_planes(x, mean.numel())
    return (x - mean.view(-1, 1, 1)) / std.view(-1, 1, 1)


def affine_planes(x: Tensor, scale: Tensor, shift: Tensor, inplace: bool) -> Tensor:
    """`x * scale + shift`, with a pair for each plane of `x` (batch, planes) or (batch, planes, height, width)."""
    if x.dim() not in (2, 4) or x.shape[1] != scale.numel():
        raise ValueError(f"the input must be a batch of vectors or images with {scale.numel()} planes")
    shape = (-1,) if x.dim() == 2 else (-1, 1, 1)
    y = torch.addcmul(shift.reshape(shape), x, scale.reshape(shape))
    return x.copy_(y) if inplace else y


def subtract_image(x: Tensor, mean: Tensor) -> Tensor:
    """`x` (batch, planes, height, width) less the image `mean`. The batch is optional."""
    return x - mean.reshape(x.shape[-3:])


def scale_planes(pair: Sequence[Tensor]) -> Tensor:
    """Images (batch, planes, height, width) times factors (batch, planes, 1, 1)."""
    images, factors = pair
    if factors.dim() != images.dim() or factors.shape[1] != images.shape[1]:
        raise ValueError("the factors must have the dimensions and the planes of the images")
    return images * factors.expand_as(images)


def mix_planes(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear map with `weight` (out, in) of each pixel of `x` (batch, in, height, width). The batch is optional."""
    return F.conv2d(x, weight[:, :, None, None], bias.flatten())


def pixels_as_rows(x: Tensor) -> Tensor:
    """(planes, height, width) to (height * width, planes)."""
    check_single_image(x)
    return x.flatten(1).t().clone(memory_format=torch.contiguous_format)


def rows_as_pixels(pair: Sequence[Tensor]) -> Tensor:
    """Rows (height * width, planes) to (planes, height, width), the size of the image that comes with them."""
    rows, image = pair
    return rows.t().unflatten(1, image.shape[1:]).clone(memory_format=torch.contiguous_format)


def joined_planes(x: Tensor | Sequence[Tensor]) -> Tensor:
    """A batch of images, or several joined along their planes."""
    return x if isinstance(x, Tensor) else torch.cat(list(x), 1)


def appended_planes(pair: Sequence[Tensor | Sequence[Tensor]]) -> list[Tensor | Sequence[Tensor]]:
    """The list of earlier features with the newest at its end, from `[newest, earlier]`."""
    newest, earlier = pair
    return [earlier, newest] if isinstance(earlier, Tensor) else [*earlier, newest]


def smoothed_sum(x: Tensor, kernels: Sequence[Tensor]) -> Tensor:
    """The sum of the planes of `x` correlated with each of `kernels` in turn, repeated for each plane."""
    for kernel in kernels:
        height, width = kernel.shape
        total = F.pad(x.sum(0, keepdim=True), (width // 2, (width - 1) // 2, height // 2, (height - 1) // 2))
        x = F.conv2d(total, kernel[None, None]).expand_as(x)
    return x


def normalize_contrast(
    x: Tensor, kernel: Tensor, second_kernel: Tensor | None, planes: int, threshold: float | None
) -> Tensor:
    """Subtract the local mean of `x` (planes, height, width), and divide by its local deviation.

    The divisor is at least `threshold`, which by default is the mean deviation.
    """
    x = x[None] if x.dim() == 2 else x
    check_single_image(x)
    check_planes(x, planes)
    kernels = [kernel] if second_kernel is None else [kernel, second_kernel]
    coverage = smoothed_sum(torch.ones_like(x), kernels)
    centred = x - smoothed_sum(x, kernels) / coverage
    deviation = smoothed_sum(centred.square(), kernels).clamp(min=torch.finfo(x.dtype).tiny).sqrt() / coverage
    least = deviation.detach().mean().clamp(min=1e-3) if threshold is None else threshold
    return centred / torch.where(deviation > least, deviation, least)


def binary_convolution(x: Tensor, weight: Tensor, stride: tuple[int, ...], padding: tuple[int, ...]) -> Tensor:
    """Convolve with the signs of `weight`, and scale each output plane by its filter's mean magnitude.

    Backward leaves that scale out, and scales each input plane's gradient by its own weights' mean magnitude.
    """
    magnitudes = weight.detach().abs()
    signs = with_gradient_of(torch.ones_like(weight).masked_fill(weight < 0, -1), weight)
    y = F.conv2d(with_gradient_of(x, x * magnitudes.mean((0, 2, 3))[:, None, None]), signs, None, stride, padding)
    return with_gradient_of(y * magnitudes.mean((1, 2, 3))[:, None, None], y)


def unit_pixels(x: Tensor) -> Tensor:
    """Scale each pixel of `x` (batch, planes, height, width) to length 1."""
    if x.dim() != 4:
        raise ValueError("the input must be a batch of images")
    return x * (x.square().sum(1, keepdim=True) + 1e-5).rsqrt()


def mirror_borders(x: Tensor, padding: tuple[int, ...]) -> Tensor:
    """Pad `x` (batch, planes, height, width) with its mirror image, edge included. The border gives no gradient."""
    if x.dim() != 4:
        raise ValueError("the input must be a batch of images")
    left, right, top, bottom = (max(amount, 0) for amount in padding)
    x = F.pad(x, [min(amount, 0) for amount in padding])
    for dim, before, after in ((2, top, bottom), (3, left, right)):
        mirror = x.detach().flip(dim)
        x = torch.cat([mirror.narrow(dim, x.shape[dim] - before, before), x, mirror.narrow(dim, 0, after)], dim)
    return x
