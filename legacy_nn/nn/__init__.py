"""Torch7's `nn`, with Lua's names, fields, argument order and defaults."""

import importlib
import pkgutil
from typing import Any

from .container import Container
from .criterion import Criterion
from .module import Formula, Module
from .registry import classes_named as _classes_named

for _family in pkgutil.walk_packages(__path__, __name__ + "."):
    importlib.import_module(_family.name)

__all__ = ["Container", "Criterion", "Formula", "Module"]


def __getattr__(name: str) -> Any:
    """Add-on packages put their classes into `nn`, as they did in Lua."""
    # A class that only answers to this name in old files does not count.
    classes = [cls for cls in _classes_named(f"nn.{name}") if cls._typename == f"nn.{name}"]
    if len(classes) == 1:
        return classes[0]
    if classes:
        places = ", ".join(f"{cls.__module__}.{cls.__name__}" for cls in classes)
        raise AttributeError(f"several packages define nn.{name}: choose among {places}")
    raise AttributeError(f"module 'legacy_nn.nn' has no attribute {name!r}")
