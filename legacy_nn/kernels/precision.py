"""Whether the user has asked for TF32, and keeping it from cuDNN otherwise."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# PyTorch 2.9 has a new name for the setting, and refuses to read the old one once the new one has been written.
if hasattr(torch.backends.cudnn, "conv"):
    _CUDNN, _SETTING, _TF32, _FULL = torch.backends.cudnn.conv, "fp32_precision", "tf32", "ieee"
else:
    _CUDNN, _SETTING, _TF32, _FULL = torch.backends.cudnn, "allow_tf32", True, False  # type: ignore[assignment]

_USERS = torch.backends.cuda.matmul, _CUDNN, _CUDNN if _CUDNN is torch.backends.cudnn else torch.backends.cudnn.rnn
_changing = threading.RLock()


def is_precise(dtype: torch.dtype) -> bool:
    """Whether products of this type need all their bits.

    The setting for matrix products decides. cuDNN's allows TF32 by default, so it does not say what the user wants.
    """
    if dtype is torch.float32:
        return bool(getattr(torch.backends.cuda.matmul, _SETTING) != _TF32)
    return dtype is torch.float64


def tf32_settings() -> list[object]:
    """Those for matrix products, convolutions and recurrent layers."""
    return [getattr(user, _SETTING) for user in _USERS]


def cudnn_rounds() -> bool:
    """Whether cuDNN may use TF32."""
    with _changing:
        return bool(getattr(_CUDNN, _SETTING) == _TF32)


@contextmanager
def cudnn_without_tf32() -> Iterator[None]:
    with _changing:
        allowed = cudnn_rounds()
        if allowed:
            setattr(_CUDNN, _SETTING, _FULL)
        try:
            yield
        finally:
            if allowed:
                setattr(_CUDNN, _SETTING, _TF32)
