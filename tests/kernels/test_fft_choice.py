"""The expected choices are those that were measured quicker, each by a factor of 1.5 or more."""

import pytest
import torch

from legacy_nn.kernels.fft_choice import fft_pays, is_direct_quicker, is_twin_slower
from legacy_nn.kernels.fft_plan import SIZES, WORKSPACE, choose_plan


def is_direct(imgs, filters, pad, backward=False):
    plan = choose_plan(imgs, filters, (pad, pad), WORKSPACE, SIZES)
    return is_direct_quicker(imgs, filters, (pad, pad), plan, torch.float32, True, backward)


@pytest.mark.parametrize(
    ("imgs", "filters", "pad", "direct"),
    [
        ((1, 128, 46, 46), (128, 128, 11, 11), 5, False),
        ((16, 1, 256, 256), (64, 1, 9, 9), 4, False),
        ((32, 64, 56, 56), (64, 64, 3, 3), 1, False),
        ((18, 5, 37, 37), (368, 5, 3, 3), 0, True),
    ],
)
def test_against_cudnn_in_float32(imgs, filters, pad, direct):
    assert is_direct(imgs, filters, pad) is direct


def test_cudnns_inexact_gradient_of_5x5_filters_is_never_chosen():
    assert is_direct((1, 2, 9, 9), (2, 2, 3, 3), 0, backward=True)
    assert not is_direct((1, 2, 9, 9), (2, 2, 5, 5), 0, backward=True)


def test_against_cudnn_with_tf32():
    assert fft_pays((1, 128, 46, 46), (128, 128, 11, 11), (5, 5))
    assert not fft_pays((32, 256, 14, 14), (256, 256, 3, 3), (1, 1))


def test_the_twin_takes_only_large_filters():
    assert is_twin_slower((4, 32, 64, 64), (32, 32, 5, 5), (2, 2))
    assert not is_twin_slower((4, 32, 64, 64), (32, 32, 23, 23), (11, 11))
