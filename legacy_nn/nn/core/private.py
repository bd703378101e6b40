"""PyTorch's private functions, which any release may rename. Their absence must only cost a fast path."""

from operator import attrgetter
from typing import Any

import torch


def private(name: str) -> Any:
    """The function `torch.<name>`, or None if this release lacks it."""
    try:
        return attrgetter(name)(torch)
    except (AttributeError, RuntimeError):
        return None
