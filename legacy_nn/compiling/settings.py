"""PyTorch's global settings that compiled code and CUDA graphs do not follow by themselves."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

_cudnn: Any = torch.backends.cudnn
# Reading `allow_tf32` raises once a program has used the name that PyTorch 2.9 brought.
if hasattr(_cudnn, "conv"):
    _TF32_SETTING, _TF32_USERS = "fp32_precision", (torch.backends.cuda.matmul, _cudnn.conv, _cudnn.rnn)
else:
    _TF32_SETTING, _TF32_USERS = "allow_tf32", (torch.backends.cuda.matmul, _cudnn, _cudnn)


def settings_for(tensor: Tensor) -> Hashable:
    """Those that decide which kernels run on the device of `tensor`."""
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    if tensor.is_cpu:
        return is_deterministic, torch.get_num_threads()
    return is_deterministic, _cudnn.deterministic, *[getattr(user, _TF32_SETTING) for user in _TF32_USERS]
