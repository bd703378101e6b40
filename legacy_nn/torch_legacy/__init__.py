"""PyTorch 0.4's `torch.legacy.nn`: its constructors, its names for fields, and its counting from 0.

Each class here derives from the one of its name in `legacy_nn.nn`, which serves as it is wherever the two agreed.
"""

from typing import Any as _Any

from .. import nn as _nn
from ._classes import CLASSES as _CLASSES

globals().update(_CLASSES)
__all__ = sorted({*_CLASSES, *_nn.__all__})


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'torch.legacy.nn' has no attribute {name!r}")
    return getattr(_nn, name)
