"""PyTorch's global settings that compiled code and CUDA graphs do not follow by themselves."""

from __future__ import annotations

from collections.abc import Hashable

import torch
from torch import Tensor

from ..kernels.precision import tf32_settings


def settings_for(tensor: Tensor) -> Hashable:
    """Those that decide which kernels run on the device of `tensor`."""
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    if tensor.is_cpu:
        return is_deterministic, torch.get_num_threads()
    return is_deterministic, torch.backends.cudnn.deterministic, *tf32_settings()
