"""Puts `torch.legacy` where old programs look for it."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import torch

from .. import optim, torch_legacy


def package(name: str) -> ModuleType:
    """The package of this dotted name, which is made empty if PyTorch lacks it."""
    if name not in sys.modules and find_spec(name) is None:
        parent, _, last = name.rpartition(".")
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        setattr(sys.modules[parent], last, sys.modules[name])
    return importlib.import_module(name)


def provide_namespace() -> None:
    vars(package(f"{torch.__name__}.legacy")).update(nn=torch_legacy, optim=optim)
    sys.modules["torch.legacy.optim"] = optim
    # Each class had a file of its own, from which it could be imported too.
    names = ["torch.legacy.nn", *(f"torch.legacy.nn.{name}" for name in torch_legacy.__all__)]
    sys.modules.update(dict.fromkeys(names, torch_legacy))
