"""Chooses between the Fourier transform and a direct convolution, from shapes alone.

So the same arguments take the same route on every run. The figures are microseconds on an H100. cuDNN's times vary
tenfold around any simple model, so these are near its best: the transform is chosen only where it is sure to pay.
"""

from typing import NamedTuple

import torch

from .fft_plan import SIZES, WORKSPACE, Plan, choose_plan, round_up

Shape = tuple[int, ...]


class _Speed(NamedTuple):
    start: float
    pixels: float  # read or written in a microsecond
    products: float  # multiply-adds in a microsecond


# Forward, and both gradients.
_FLOAT32 = _Speed(20, 3.5e5, 2.2e7), _Speed(85, 1.3e5, 2.7e7)
_TF32 = _Speed(20, 4e5, 1e8), _Speed(70, 1.3e5, 4e7)
_HALF = _Speed(20, 8e5, 1.8e8), _Speed(70, 8e5, 8e7)
# The transform's backward, against its forward.
_BACKWARD = 1.8
# Python needs this long to launch the forward, and the backward.
_LAUNCHING = 75, 110
# Where the twin would serve: the multiply-adds of a direct convolution that take as long as it does for one pixel of a
# plane, and for one pixel of a pair of planes.
_TWIN_PER_PIXEL, _TWIN_PER_PAIR = 1100, 12


def _work(imgs: Shape, filters: Shape, padding: tuple[int, int]) -> tuple[int, int]:
    """The pixels of all input and output planes, and the positions of a filter."""
    (batch, channels, height, width), (maps, _, kh, kw) = imgs, filters
    positions = batch * (height + 2 * padding[0] - kh + 1) * (width + 2 * padding[1] - kw + 1)
    return batch * channels * height * width + positions * maps, positions


def _direct_time(imgs: Shape, filters: Shape, padding: tuple[int, int], speed: _Speed) -> float:
    (pixels, positions), (maps, channels, kh, kw) = _work(imgs, filters, padding), filters
    return (
        speed.start
        + pixels / speed.pixels
        + positions * round_up(maps, 32) * max(channels, 2) * kh * kw / speed.products
    )


def is_twin_slower(imgs: Shape, filters: Shape, padding: tuple[int, int]) -> bool:
    """Whether a direct convolution beats the twin, on any device."""
    maps, channels, kh, kw = filters
    pixels, positions = _work(imgs, filters, padding)
    # Each filter is transformed at the size of a tile.
    pixels += maps * channels * (kh + min(imgs[2], 32)) * (kw + min(imgs[3], 32))
    pairs = imgs[0] * imgs[2] * imgs[3] * maps * channels
    return positions * round_up(maps, 8) * channels * kh * kw < _TWIN_PER_PIXEL * pixels + _TWIN_PER_PAIR * pairs


def is_direct_quicker(
    imgs: Shape,
    filters: Shape,
    padding: tuple[int, int],
    plan: Plan | None,
    dtype: torch.dtype,
    precise: bool,
    backward: bool,
) -> bool:
    """Whether a direct convolution beats the kernels with this plan, or the twin if there is none."""
    if backward and plan and precise and filters[2:] == (5, 5):
        return False  # cuDNN's Winograd algorithm for these filters gives gradients that are wrong by up to 2%.
    if plan is None:
        return is_twin_slower(imgs, filters, padding)
    speeds = _FLOAT32 if precise else _TF32 if dtype is torch.float32 else _HALF
    ours = max(plan.microseconds * (_BACKWARD if backward else 1), _LAUNCHING[backward])
    return _direct_time(imgs, filters, padding, speeds[backward]) < ours


def fft_pays(imgs: Shape, filters: Shape, padding: tuple[int, int], training: bool = False) -> bool:
    """Whether the kernels in float32 are likely to beat cuDNN with TF32, which is PyTorch's default on a GPU.

    Args:
        imgs: The images' shape, (N, C, H, W).
        filters: The filters' shape, (F, C, kh, kw), for a stride, a dilation and a group count of 1.
        padding: (pad_y, pad_x).
        training: Whether to count the backward pass too.
    """
    plan = choose_plan(tuple(imgs), tuple(filters), tuple(padding), WORKSPACE, SIZES)
    if plan is None:
        return False
    # Unlike `is_direct_quicker`, this goes by cuDNN's usual time, and not by its best.
    (pixels, positions), (maps, channels, kh, kw) = _work(imgs, filters, padding), filters
    products = positions * round_up(maps, 64) * round_up(channels, 8) * kh * kw
    direct = 20 + pixels / 2.5e5 + max(products / _TF32[0].products, channels * kh * kw / 200)
    return 1.2 * plan.microseconds * (1 + _BACKWARD * training) < direct * (4 if training else 1)
