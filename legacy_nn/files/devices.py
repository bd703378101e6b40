"""Prepares a device for giving Torch7's numbers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..nn.core.base import Device


def usable_device(name: Device) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"PyTorch sees no device {name}: legacy-nn doctor says why")
    return device


@contextmanager
def without_tf32() -> Iterator[None]:
    """TF32 would move a result by 1e-3 from Torch7's."""
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
