"""Registers kernels as the operators `torch.ops.legacy_nn.*`, through which `torch.compile` calls them.

An eager call goes past the dispatcher, which takes longer than a small kernel.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling

from .extension import is_tracing

_library = torch.library.Library("legacy_nn", "DEF")


def operator(name: str, run: Callable[..., Any], shapes: Callable[..., Any], tags: tuple[torch.Tag, ...] = ()) -> Any:
    """The operator that calls `run`, whose annotations give its schema.

    `shapes` takes the same arguments and gives empty results. All results are contiguous.
    """
    _define(name, run, "CompositeExplicitAutograd", tags)
    torch.library.register_fake(f"legacy_nn::{name}", shapes, lib=_library)
    return getattr(torch.ops.legacy_nn, name).default


def composite_operator(name: str, run: Callable[..., Any]) -> Any:
    """An operator that `run` spells out in other operators, from which its shapes and gradients follow."""
    _define(name, run, "CompositeImplicitAutograd", ())
    return getattr(torch.ops.legacy_nn, name).default


def _define(name: str, run: Callable[..., Any], key: str, tags: tuple[torch.Tag, ...]) -> None:
    schema = torch.library.infer_schema(run, mutates_args=())
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    _library.impl(name, run, key)


def is_transformed() -> bool:
    """Whether export, a tracer, torch.func or forward-mode autograd has to see PyTorch's own operations."""
    return is_exported() or torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_exported() -> bool:
    """Whether the operations are being written down for use without this package."""
    return not is_dynamo_compiling() and (is_compiling() or is_tracing())
