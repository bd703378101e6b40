"""The random layers of dpnn and inn."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .losses import widened
from .planes import check_planes


def drop_everything(x: Tensor, p: float, training: bool) -> Tensor:
    """In training, all of `x` becomes 0 with probability `p`. Nothing is rescaled."""
    return x * (torch.rand((), device=x.device) >= p) if training else x.clone()


def drop_border(x: Tensor, p: float, training: bool) -> Tensor:
    """In training, zero the share `p` of the images along one random side, and divide by `1 - p`."""
    if not training:
        return x.clone()
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    height, width = x.shape[-2:]
    rows = torch.arange(height, device=x.device)[:, None].expand(height, width) >= torch.sym_int(height * p)
    columns = torch.arange(width, device=x.device).expand(height, width) >= torch.sym_int(width * p)
    masks = torch.stack([rows, rows.flip(0), columns, columns.flip(1)])
    return x * masks[torch.randint(4, (1,), device=x.device)] / (1 - p)


def shift_colors(x: Tensor, limits: Tensor, training: bool) -> Tensor:
    """In training, add to each plane of each image a number drawn uniformly within its entry of `limits`."""
    if not training:
        return x.clone()
    check_planes(x, limits.numel())
    return x + (2 * torch.rand_like(x[..., :1, :1]) - 1) * limits.reshape(-1, 1, 1)


def shift_principal_colors(x: Tensor, vectors: Tensor, values: Tensor, std: float, training: bool) -> Tensor:
    """In training, add to each image the columns of `vectors`, times `values` and normal draws."""
    if not training:
        return x.clone()
    check_planes(x, values.numel())
    return x + F.linear(std * torch.randn_like(x[..., 0, 0]) * values.flatten(), vectors)[..., None, None]


def draw_bernoulli(p: Tensor, always: bool, training: bool) -> Tensor:
    """In training or `always`, ones with probability `p` and zeros elsewhere. Otherwise `p`."""
    return (torch.rand_like(p) < p).to(p.dtype) if always or training else p.clone()


def draw_categorical(p: Tensor, always: bool, training: bool) -> Tensor:
    """In training or `always`, a one-hot row drawn from each row of `p`. Otherwise `p`."""
    return torch.zeros_like(p).scatter(-1, torch.multinomial(p, 1), 1.0) if always or training else p.clone()


def with_spread(x: Tensor | Sequence[Tensor], spread: Tensor | float | None) -> tuple[Tensor, Tensor]:
    """A distribution's two parameters in one shape. The second is `spread`, unless the input is a pair."""
    first, second = (x, spread) if isinstance(x, Tensor) else x
    if second is None:
        raise ValueError("the layer was given no second parameter, so the input must be a pair")
    second = torch.as_tensor(second, dtype=first.dtype, device=first.device)
    if second.shape not in ((), first.shape, first.shape[1:]):
        raise ValueError("the second parameter must have the shape of the first, or of one sample")
    return first, second.expand_as(first)


def draw_normal(x: Tensor | Sequence[Tensor], stdev: Tensor | float | None, always: bool, training: bool) -> Tensor:
    """In training or `always`, a normal draw around the mean. Otherwise the mean."""
    mean, stdev = with_spread(x, stdev)
    return mean + stdev * torch.randn_like(mean) if always or training else mean.clone()


def draw_gamma(x: Tensor | Sequence[Tensor], scale: Tensor | float | None, always: bool, training: bool) -> Tensor:
    """In training or `always`, a draw from the gamma distribution of a shape and a scale. Otherwise its mean."""
    shape, scale = with_spread(x, scale)
    return scale * (
        torch.distributions.Gamma(widened(shape), 1.0).sample().to(shape.dtype) if always or training else shape
    )


def stochastic_pool(x: Tensor, kernel_size: tuple[int, ...], stride: tuple[int, ...], training: bool) -> Tensor:
    """From each window of `x >= 0`, an entry drawn in proportion to its size, or outside training that draw's mean.

    `x` is (batch, planes, height, width), where the batch is optional. The last windows may stick out.
    """
    if x.dim() not in (3, 4):
        raise ValueError("the input must have 3 or 4 dimensions")
    below, beside = ((kernel_size[axis] - x.shape[axis]) % stride[axis] for axis in (-2, -1))
    rows = F.pad(x, (0, beside, 0, below)).unfold(-2, kernel_size[0], stride[0])
    windows = rows.unfold(-2, kernel_size[1], stride[1]).flatten(-2)
    if not training:
        return windows.square().sum(-1) / (windows.sum(-1) + torch.finfo(x.dtype).tiny)
    sums = windows.detach().cumsum(-1)
    reached = sums >= (1 - torch.rand_like(sums[..., -1:])) * sums[..., -1:]
    return windows.gather(-1, reached.int().argmax(-1, keepdim=True))[..., 0]
