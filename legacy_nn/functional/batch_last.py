"""Operations on images in cuda-convnet's layout: (planes, height, width, batch)."""

import torch.nn.functional as F
from torch import Tensor


def batch_last_convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, ...], padding: int
) -> Tensor:
    """`x` correlated with `weight` (in, *kernel, out), plus `bias`. `padding` is the total of both sides."""
    images = F.pad(x.permute(3, 0, 1, 2), (padding // 2, padding - padding // 2) * 2)
    return F.conv2d(images, weight.permute(3, 0, 1, 2), bias, stride).permute(1, 2, 3, 0).contiguous()


def batch_last_max_pool(x: Tensor, kernel_size: tuple[int, ...], stride: tuple[int, ...]) -> Tensor:
    """The largest value in each window."""
    return F.max_pool2d(x.permute(3, 0, 1, 2), kernel_size, stride).permute(1, 2, 3, 0).contiguous()
