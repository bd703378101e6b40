"""The ways in which nnx and Torch7's image package resize images."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .upsampling import upsample_image


def check_single_image(x: Tensor) -> None:
    if x.dim() != 3:
        raise ValueError("the input must be one image, planes x height x width")


def pad_two_dims(x: Tensor, padding: tuple[int, ...], y_dim: int, x_dim: int, value: float) -> Tensor:
    """Grow `x` by (left, right) along `x_dim` and (top, bottom) along `y_dim`. Negative amounts crop."""
    amounts = [0, 0] * x.dim()
    for dim, sides in ((x_dim, padding[:2]), (y_dim, padding[2:])):
        if not 0 <= dim < x.dim() or x.shape[dim] + min(sides[0], 0) + min(sides[1], 0) < 1:
            raise ValueError(f"dimension {dim + 1} of the input is missing or too small")
        amounts[2 * (x.dim() - 1 - dim) : 2 * (x.dim() - dim)] = sides
    return F.pad(x, amounts, value=value)


def scaled_size(
    lengths: tuple[int, ...], size: tuple[int | None, ...], ratio: tuple[float | None, ...], rounding: float
) -> tuple[int, ...]:
    """Each entry of `size`, or else `floor(length * ratio + rounding)`."""
    result = []
    for length, fixed, factor in zip(lengths, size, ratio, strict=True):
        if fixed is not None:
            result.append(int(fixed))
        elif factor is not None:
            result.append(torch.sym_int(length * factor + rounding))
        else:
            raise ValueError("give oheight or rheight, and owidth or rwidth")
    return tuple(result)


def resample_bilinear(x: Tensor, size: tuple[int | None, ...], ratio: tuple[float | None, ...]) -> Tensor:
    """Resize `x` (batch, planes, height, width) to `size` or by `ratio`, corners aligned. The batch is optional."""
    return upsample_image(x, None, scaled_size(x.shape[-2:], size, ratio, 0), "linear")


def resample(x: Tensor, size: tuple[int | None, ...], ratio: tuple[float | None, ...], mode: str, dim: int) -> Tensor:
    """Resize dimensions `dim` and `dim + 1`. `mode` is "simple", "average" or "bilinear".

    The first two work by a whole factor, so they may leave out the last rows and columns.
    """
    x = x.movedim((dim, dim + 1), (-2, -1))
    height, width = x.shape[-2:]
    rows, columns = scaled_size((height, width), size, ratio, 0.5)
    if (rows >= height) != (columns >= width):
        raise ValueError("one dimension cannot grow while the other shrinks")
    planes = x.reshape(-1, height, width)
    if mode == "bilinear":
        y = upsample_image(planes, None, (rows, columns), "linear")
    elif rows >= height:
        y = repeat_pixels(planes, ((rows + height - 1) // height, (columns + width - 1) // width), 1)
    elif mode == "average":
        y = F.avg_pool2d(planes, (height // rows, width // columns))
    else:
        y = planes[:, :: height // rows, :: width // columns]
    y = y[:, :rows, :columns].reshape(*x.shape[:-2], rows, columns)
    return y.movedim((-2, -1), (dim, dim + 1)).clone(memory_format=torch.contiguous_format)


def repeat_pixels(x: Tensor, factors: tuple[int, ...], dim: int) -> Tensor:
    """Repeat each entry of dimensions `dim` and `dim + 1`."""
    return x.repeat_interleave(factors[0], dim).repeat_interleave(factors[1], dim + 1)


def average_blocks(x: Tensor, factors: tuple[int, ...]) -> Tensor:
    """The mean of each block of `x` (planes, height, width). Incomplete blocks are left out."""
    check_single_image(x)
    return F.avg_pool2d(x, factors)


def max_sample(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize `x` (planes, height, width) by the maximum of windows whose edges are `floor(i * in / out)`."""
    check_single_image(x)
    for dim in (2, 1):
        length, count = x.shape[dim], size[dim - 1]
        # Torch7 finds the edges in float32.
        edges = (torch.arange(count + 1, dtype=torch.float32, device=x.device) * (length / count)).long()
        starts, lasts = edges[:-1, None], torch.maximum(edges[:-1], edges[1:] - 1)[:, None]
        windows = torch.minimum(starts + torch.arange(length // count + 2, device=x.device), lasts)
        x = x.movedim(dim, -1)[..., windows].max(-1).values.movedim(-1, dim)
    return x.contiguous()


def pixel_unshuffle(x: Tensor, factor: int) -> Tensor:
    """(batch, planes, height * factor, width * factor) to (batch, planes * factor^2, height, width)."""
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    return F.pixel_unshuffle(x, factor) if x.dim() == 4 else F.pixel_unshuffle(x[None], factor)[0]


def scale_last_dim(x: Tensor, length: int) -> Tensor:
    """As Torch7's `image.scale`: interpolate to grow, and average over each new pixel's area to shrink."""
    old = torch.arange(x.shape[-1], dtype=torch.float32, device=x.device)[:, None]
    new = torch.arange(length + 1, dtype=torch.float32, device=x.device)
    edges = new * (x.shape[-1] / length)
    covered = (edges - old).clamp(0, 1).diff()
    nearness = (1 - (new[:-1] * ((x.shape[-1] - 1) / max(length - 1, 1)) - old).abs()).clamp(min=0)
    # A choice between tensors, so that an exported model still serves frames of any size.
    shares = torch.where(edges[1] > 1, covered, nearness)
    return x @ (shares / shares.sum(0)).to(x.dtype)


def scaled_luminance(x: Tensor, height: int, width: int) -> Tensor:
    """The luminance (1, height, width) of an RGB image, or of the first image of a batch."""
    image = x[0] if x.dim() == 4 else x
    if image.dim() != 3 or len(image) != 3 or not image.is_floating_point():
        raise ValueError("the input must be a floating-point RGB image, 3 x height x width")
    luminance = 0.299 * image[:1] + 0.587 * image[1:2] + 0.114 * image[2:]
    return scale_last_dim(scale_last_dim(luminance, width).mT, height).mT.contiguous()
