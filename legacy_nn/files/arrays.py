"""Reads a model's input from a file, and writes its output to one."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import nn
from ..nn.core.activity import Activity, describe, map_tensors, tensors_of
from ..nn.core.module import Module
from ..packages import char_rnn, nnx
from ..t7.errors import printable
from ..t7.keys import entries, key_text
from ..t7.limits import check_expansion
from .loading import load_contents
from .pictures import Preprocessing, image_format
from .saving import save
from .writing import FilePath, replacing

# Layers whose whole input is indices, and those where part of it is.
LOOKUPS = (nn.LookupTable, nn.OneHot, char_rnn.OneHot)
_INDEXED = (*LOOKUPS, nn.Index, nn.IndexLinear, nnx.SoftMaxTree)
ARRAY_SUFFIXES = (".npy", ".npz", ".t7")
_NESTING = 8


def input_planes(model: Module) -> int | None:
    """How many planes the model's first convolution takes."""
    first = next((layer for layer in model.listModules() if layer._own_parameters()), None)
    planes = getattr(first, "nInputPlane", None)
    return planes if isinstance(planes, int) else None


def _from_numpy(array: np.ndarray[Any, Any], path: Path) -> Tensor:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{path} holds {array.dtype} values, not real numbers")
    return torch.from_numpy(array.astype(np.float64 if array.dtype.kind == "f" else np.int64, order="C"))


def _is_activity(value: Any, seen: set[int], depth: int = _NESTING) -> bool:
    if isinstance(value, list) and depth and id(value) not in seen:
        seen.add(id(value))
        return bool(value) and all(_is_activity(item, seen, depth - 1) for item in value)
    return isinstance(value, Tensor)


def _from_torch7(path: Path, key: str | None) -> Activity:
    contents = load_contents(path, key=key)
    value = contents.part
    if isinstance(value, Mapping):
        floats = [item for item in value.values() if isinstance(item, Tensor) and item.is_floating_point()]
        if "input" not in value and len(floats) != 1:
            keys = printable(", ".join(key_text(name) for name, _ in entries(value)))
            raise LookupError(f"{path} is a table. Choose the input with `input_key`: {keys}")
        value = value["input"] if "input" in value else floats[0]
    if not _is_activity(value, set()):
        raise ValueError(f"{path} holds {describe(value, 1)}, not a tensor or a list of tensors")
    check_expansion(tensors_of(value), str(path), contents.size)
    return value


def read_input(path: Path, model: Module, key: str | None = None) -> Activity:
    """The array, tensors or picture in `path`, in the model's number type. A picture becomes a batch of one."""
    if path.suffix.lower() in (".npy", ".npz"):
        try:
            stored = np.load(path)
            arrays = [stored] if isinstance(stored, np.ndarray) else list(stored.values())
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not an array of numbers: {error}") from error
        tensors = [_from_numpy(array, path) for array in arrays]
        input = tensors[0] if len(tensors) == 1 else tensors
    elif image_format(path):
        input = Preprocessing().read(path, input_planes(model))[None]
    else:
        input = _from_torch7(path, key)
    return for_model(input, model)


def for_model(input: Activity, model: Module) -> Activity:
    """`input` on the model's device and in its type. Integers stay so if the model looks indices up."""
    # A container's own buffers may be left over from another type.
    weights = (weight for layer in model.listModules() for _, _, weight in layer._own_parameters())
    like = next(weights, model._prototype())
    indexed = any(isinstance(layer, _INDEXED) for layer in model.listModules())
    return map_tensors(lambda t: t.to(like.device) if indexed and not t.is_floating_point() else t.to(like), input)


def check_not_read(output: Path, *sources: FilePath | None) -> None:
    if output.exists() and any(source is not None and output.samefile(source) for source in sources):
        raise ValueError(f"{output} is one of the inputs being read: give the output another name")


def write_arrays(path: Path, output: Activity) -> None:
    """`path` ends in one of ARRAY_SUFFIXES."""
    suffix = path.suffix.lower()
    if suffix == ".t7":
        save(path, map_tensors(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), output))
        return
    with replacing(path) as file:
        if suffix == ".npz":
            np.savez(file, *(tensor.cpu().numpy() for tensor in tensors_of(output)))
        elif isinstance(output, Tensor):
            np.save(file, output.cpu().numpy())
        else:
            raise ValueError(f"the output is {describe(output)}, which one array cannot hold: write a .npz or .t7")
