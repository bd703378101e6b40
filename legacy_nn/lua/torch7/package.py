"""Puts the table of signatures, and the rest of `torch`, into a Lua state."""

from __future__ import annotations

import os
import time
from functools import cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...t7.layout import TENSOR_TYPES, tensor_type
from ...t7.values import Storage, TdsHash, TdsVec, typename
from ..crossing import current

# isort: off
from . import convolution, lapack, matrices, pointwise, random, reductions  # noqa: F401  (they fill the table)
from . import files, indexing, printing, shapes, storages

# isort: on
from ...generator import Generator
from .results import copy, paired
from .signatures import choose, names, number
from .types import State

if TYPE_CHECKING:
    from ..runtime import Runtime

__all__ = ["State", "install"]

# These take any arguments, or are too common to pay for a choice of signature.
_DIRECT_METHODS: dict[str, Any] = {
    "set": shapes.set_to,
    "size": shapes.size,
    "__len__": shapes.size,
    "stride": shapes.stride,
    "dim": shapes.rank,
    "nDimension": shapes.rank,
    "nElement": Tensor.numel,
    "__tostring__": printing.tensor_text,
}
_DIRECT_FUNCTIONS: dict[str, Any] = {
    **files.FUNCTIONS,
    "setnumthreads": lambda count: torch.set_num_threads(max(int(number(count)), 1)),
    "getnumthreads": torch.get_num_threads,
    "getnumcores": os.cpu_count,
    "isatty": lambda *_: os.isatty(1),
}
_tensor_type = cache(tensor_type)


def install(runtime: Runtime) -> None:
    """Make the global `torch`."""
    runtime.host.class_name = runtime.function(_class_name)
    runtime.host.address = runtime.function(_address)
    runtime.host.clocks = runtime.function(lambda: (time.time(), *os.times()[:2]))
    runtime.host.sleep = runtime.function(time.sleep)
    runtime.host.exchange_generator = runtime.function(_exchange_generator)
    helpers: dict[str, Any] = {
        "choose": choose,
        "get": indexing.get,
        "put": indexing.put,
        "get_part": indexing.get_part,
        "put_part": indexing.put_part,
        "new_generator": lambda: Generator(),
        "new_tensor": shapes.construct,
        "new_like_integers": shapes.construct_like_integers,
        "new_storage": storages.construct,
        "set_default_type": _set_default_type,
        "elements": lambda x, like: runtime.table(paired(like, x).flatten().tolist()),
        "set_element": indexing.put_in_order,
        "set_elements": lambda x, values: copy(x, storages.tensor_of(storages.numbers_in(values), x.dtype, "cpu")),
    }
    runtime.run_shipped(
        "torch7/package.lua",
        runtime.table(
            {
                "element_sizes": runtime.table({name: dtype.itemsize for name, dtype in TENSOR_TYPES.items()}),
                "has_gpu": torch.cuda.is_available(),
                "functions": runtime.functions(_DIRECT_FUNCTIONS),
                "function_names": runtime.table(names(as_method=False)),
                "method_names": runtime.table(names(as_method=True)),
                "tensor_methods": runtime.functions(_DIRECT_METHODS),
                "storage_methods": runtime.functions(storages.METHODS | {"__tostring__": printing.storage_text}),
                "file_methods": runtime.functions(files.METHODS),
                "file_constructors": runtime.functions(files.CONSTRUCTORS),
                **{name: runtime.function(helper) for name, helper in helpers.items()},
            }
        ),
    )


def install_classes(runtime: Runtime) -> None:
    """Add the parts of `torch` that are written with `torch.class`, and the packages that come with it."""
    for name in ("cmdline", "tester", "timer"):
        runtime.run_shipped(f"torch7/{name}.lua")
    # th loaded these for every script, so repositories rely on them without asking.
    for name in ("paths", "sys", "xlua", "dok", "pl"):
        runtime.require(name)


def _class_name(value: Any) -> str | None:
    if isinstance(value, Tensor):
        return _tensor_type(value.dtype, value.is_cuda)
    if isinstance(value, Storage):
        return storages.class_name(value)
    if isinstance(value, TdsHash | TdsVec):
        current().require("tds")
        return typename(value)
    if isinstance(value, files.File):
        return value.lua_class
    return "torch.Generator" if isinstance(value, Generator) else None


def _address(value: Any) -> int:
    return id(value.tensor.untyped_storage() if isinstance(value, Storage) else value)


def _exchange_generator(generator: Generator) -> Generator:
    state = current().torch
    before, state.generator = state.generator, generator
    return before


def _set_default_type(name: str) -> None:
    current().torch.placement(name)
    current().torch.default_type = name
