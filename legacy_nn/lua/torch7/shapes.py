"""Making tensors, asking about their geometry, and viewing them in other shapes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...t7.assumptions import AssumptionWarning
from ...t7.layout import CPU_KINDS, CUDA_KINDS, tensor_type
from ...t7.values import Storage
from ..crossing import current, is_table, listed, note_new
from .results import copy, resize, shape_for, sizes_of, spell, store, storing
from .signatures import define, describe, dimension, number
from .storages import Sizes, dtype_of, numbers_in, set_visible_bytes, storage_of, tensor_of


def _method(names: str, words: str) -> Any:
    """A method that drops surplus arguments. One whose meaning depends on their number uses `define`."""
    return define(names, f"{words} ...", form="method")


def construct(type_name: str, *arguments: Any) -> Tensor:
    """`torch.XTensor(...)`: from a nested table, or from whatever `set` takes."""
    dtype, device = current().torch.placement(type_name)
    if arguments and is_table(arguments[0]):
        return tensor_of(_nested_numbers(arguments[0]), dtype, device)
    if arguments and all(type(size) is int for size in arguments):
        return note_new(torch.empty(shape_for(arguments), dtype=dtype, device=device))
    if device != "cpu" and type_name == "torch.LongTensor" and arguments and isinstance(arguments[0], Storage):
        # Sizes stay on the CPU even while all tensors go to a layer's GPU.
        arguments = (Storage(arguments[0].tensor.to(device)), *arguments[1:])
    empty = torch.empty(0, dtype=dtype, device=device)
    if type_name == "torch.CudaLongTensor" and arguments and isinstance(arguments[0], Sizes):
        return note_new(_lay_out(empty, empty, 0, *arguments))  # Also where the CPU stands in for a GPU.
    return set_to(empty, *arguments) if arguments else empty


def construct_like_integers(*arguments: Any) -> Tensor:
    """`x.new(...)` for an int64 `x` on a GPU.

    While a layer runs for Python, its LongTensors are there too. They and CudaLongTensors read a LongStorage in
    different ways, and the LongTensor's is the one that gives the same result on both devices.
    """
    first = arguments[0] if arguments else None
    is_ambiguous = isinstance(first, Storage) and dtype_of(first) == torch.int64 and not first.tensor.is_cuda
    if not (is_ambiguous and current().torch.only_device):
        return construct("torch.CudaLongTensor", *arguments)
    warnings.warn(
        "x.new(LongStorage) of an int64 tensor takes the storage as its values, as Torch7 did on the CPU. "
        "cutorch took it as sizes: if that is meant, write x.new():resize(sizes), or pass x as floats",
        AssumptionWarning,
        stacklevel=2,
    )
    return construct("torch.LongTensor", *arguments)


def _nested_numbers(table: Any) -> list[Any]:
    if not is_table(table):
        raise ValueError("invalid tensor definition")
    if not is_table(table[1]):
        return numbers_in(table)
    rows = list(map(_nested_numbers, listed(table)))
    if len(set(map(len, rows))) > 1:
        raise ValueError("invalid tensor sizes")
    return rows if rows[0] else []


def set_to(x: Tensor, *arguments: Any) -> Tensor:
    """`x:set([tensor | storage [, offset, sizes [, strides]] | sizes [, strides]])`."""
    if not arguments:
        return x.set_()  # type: ignore[call-overload]
    source, *rest = arguments
    if isinstance(source, Tensor) and (source.dtype, source.is_cuda) == (x.dtype, x.is_cuda):
        return x.set_(source)  # type: ignore[call-overload]
    if isinstance(source, Storage) and dtype_of(source) == x.dtype and (x.is_cuda == source.tensor.is_cuda):
        if not source.tensor.untyped_storage().nbytes():
            set_visible_bytes(source.tensor.untyped_storage(), 0)  # Unlike a new tensor, `x` then has a storage.
        offset, *geometry = rest or (1, len(source))
        if geometry and not isinstance(geometry[0], Storage):
            geometry = [geometry[::2], geometry[1::2]]
        return _lay_out(x, source.tensor, int(number(offset)) - 1, *geometry)
    if isinstance(source, Storage) and dtype_of(source) == torch.int64:
        return note_new(_lay_out(x, x.new_empty(0), 0, *arguments))
    if type(source) in (int, float):
        return note_new(_lay_out(x, x.new_empty(0), 0, arguments))
    raise TypeError(f"expecting number or {describe(x)} or its storage, got {describe(source)}")


def _lay_out(x: Tensor, memory: Tensor, offset: int, sizes: Any = (), strides: Any = None) -> Tensor:
    """Point `x` into `memory`, which grows if it must. A missing or negative stride is the contiguous one."""
    shape = shape_for([int(number(size)) for size in sizes])
    steps = [*(int(number(stride)) for stride in strides or ()), *[-1] * len(shape)][: len(shape)]
    for dim in reversed(range(len(shape))):
        if steps[dim] < 0:
            steps[dim] = shape[dim + 1] * steps[dim + 1] if dim + 1 < len(shape) else 1
    if offset < 0:
        raise IndexError("invalid storage offset")
    return x.set_(memory.untyped_storage(), memory.storage_offset() + offset, shape, steps)  # type: ignore[call-overload]


def convert(x: Tensor, type_name: str) -> Tensor:
    """`x` if it has this type, or else a contiguous copy that has."""
    dtype, device = current().torch.placement(type_name)
    if x.dtype == dtype and x.is_cuda == (device != "cpu"):
        return x
    return store(None, x.to(device, dtype))


for _kind in CPU_KINDS | CUDA_KINDS:
    _method(_kind[0].lower() + _kind[1:], "tensor")(lambda x, name=f"torch.{_kind}Tensor": convert(x, name))
_method("real", "tensor")(lambda x: convert(x, current().torch.default_type))
define("type", "tensor nil?", form="method")(lambda x, _: tensor_type(x.dtype, x.is_cuda))
_method("type", "tensor string")(convert)
_method("typeAs", "tensor any")(lambda x, other: convert(x, tensor_type(other.dtype, other.is_cuda)))

define("numel", "tensor")(lambda x: x.numel())
_method("storage", "tensor")(storage_of)
_method("storageOffset", "tensor")(lambda x: x.storage_offset() + 1)
_method("isContiguous", "tensor")(lambda x: x.is_contiguous())
_method("isSameSizeAs", "tensor any")(lambda x, other: sizes_of(x) == sizes_of(other))
_method("isSize", "tensor storage")(lambda x, sizes: list(sizes_of(x)) == list(sizes))
_method("isSetTo", "tensor tensor")(lambda x, other: x.numel() > 0 and x.is_set_to(other))
_method("getDevice", "tensor")(lambda x: max(x.get_device(), 0) + 1)
_method("cdata", "tensor")(lambda x: x)
_method("clone", "tensor")(lambda x: note_new(x.clone(memory_format=torch.contiguous_format)))
_method("contiguous", "tensor")(lambda x: x if x.is_contiguous() else note_new(x.contiguous()))
_method("copy", "changed any")(copy)
define("resize", "changed", form="method")(lambda x: resize(x, (0,)))
_method("resize", "changed storage storage")(lambda x, *layout: _lay_out(x, x, 0, *layout))
define("resize", "changed sizes", form="method")(lambda x, sizes: resize(x, shape_for(sizes)))
_method("resizeAs", "changed tensor")(lambda x, other: resize(x, other.shape))


def rank(x: Tensor, *_: Any) -> int:
    return x.dim() or 1 if x.numel() else 0


def size(x: Tensor, dim: Any = None, *_: Any) -> int | Storage:
    if type(dim) is int and 0 < dim <= len(shape := x.shape) and 0 not in shape:
        return shape[dim - 1]
    return x.shape[dimension(x, dim)] if type(dim) in (int, float, str) else Sizes(sizes_of(x))


def stride(x: Tensor, dim: Any = None) -> int | Storage:
    return Sizes(x.stride() if x.numel() else ()) if dim is None else x.stride(dimension(x, dim))


@_method("narrow", "tensor dim int int")
def narrow(x: Tensor, dim: int, first: int, length: int) -> Tensor:
    if first < 1 or length < 1 or first + length - 1 > x.shape[dim]:
        raise IndexError(f"out of range: {length} from {first}, in dimension {dim + 1} of {spell(x)}")
    return x.narrow(dim, first - 1, length)


@_method("select", "tensor int int")
def select(x: Tensor, dim: int, index: int) -> Tensor | float:
    dim = dimension(x, 1 if x.dim() == 1 else dim)  # Torch7 ignores a vector's dimension.
    if not 0 < index <= x.shape[dim]:
        raise IndexError(f"out of range: {index}, in dimension {dim + 1} of {spell(x)}")
    part = x.select(dim, index - 1)
    return part if x.dim() > 1 else part.item()


@define("sub", "tensor sizes", form="method")
def _sub(x: Tensor, ends: Sequence[int]) -> Tensor:
    if len(ends) % 2:
        raise TypeError("sub takes a first and a last index for each dimension")
    for dim, pair in enumerate(zip(ends[::2], ends[1::2], strict=True), 1):
        first, last = (end + x.shape[dimension(x, dim)] + 1 if end < 1 else end for end in pair)
        x = narrow(x, dimension(x, dim), first, last - first + 1)
    return x


@_method("t", "tensor")
def _t(x: Tensor) -> Tensor:
    if x.dim() != 2:
        raise ValueError("Tensor must have 2 dimensions")
    return x.t()


_method("transpose", "tensor dim dim")(lambda x, one, other: x.transpose(one, other))
_method("unfold", "tensor dim int int")(lambda x, dim, length, step: x.unfold(dim, length, step))
define("permute", "tensor sizes")(lambda x, order: x.permute([dimension(x, dim) for dim in order]))


def _viewing(out: Tensor | None, view: Tensor) -> Tensor:
    return view if out is None else out.set_(view)  # type: ignore[call-overload]


@define("view", "out? tensor sizes")
def _view(out: Tensor | None, x: Tensor, sizes: Sequence[int]) -> Tensor:
    if not x.is_contiguous():
        raise ValueError("expecting a contiguous tensor")
    try:
        return _viewing(out, x.view(*sizes) if x.numel() else x.view(shape_for(sizes)))
    except RuntimeError:
        raise ValueError(f"Wrong size for view. Input size: {spell(x)}. Output size: {list(sizes)}") from None


@define("expand", "out? tensor sizes")
def _expand(out: Tensor | None, x: Tensor, sizes: Sequence[int]) -> Tensor:
    if len(sizes) != len(sizes_of(x)):
        raise ValueError("the number of dimensions provided must equal tensor:dim()")
    if any(have not in (1, wanted) for have, wanted in zip(x.shape, sizes, strict=False)):
        raise ValueError(f"incorrect size: only supporting singleton expansion (size=1), not {spell(x)} to {sizes}")
    return _viewing(out, x.expand(sizes or (0,)))


define("viewAs", "out? tensor any")(lambda out, x, other: _view(out, x, other.shape))
define("expandAs", "out? tensor any")(lambda out, x, other: _expand(out, x, sizes_of(other)))
define("repeatTensor", "out? tensor sizes")(storing(lambda x, counts: x.repeat(counts)))
define("reshape", "out? tensor sizes")(
    storing(lambda x, sizes: x.clone(memory_format=torch.contiguous_format).view(shape_for(sizes)))
)


@define("squeeze", "out? tensor dim?")
def _squeeze(out: Tensor | None, x: Tensor, dim: int | None) -> Tensor | float:
    if x.numel() == 1 and (dim is None or x.dim() == 1):
        _viewing(out, x.view(1))
        return x.item()
    return _viewing(out, x.squeeze() if dim is None else x.squeeze(dim))


@define("split", "table? tensor int dim=1 nil?")
def _split(parts: Any, x: Tensor, length: int, dim: int, _: None = None) -> Any:
    if parts is None:
        return current().table(x.split(length, dim))
    for key in [*parts, *range(len(listed(parts)), 0, -1)]:
        parts[key] = None
    for key, part in enumerate(x.split(length, dim), 1):
        parts[key] = part
    return parts


define("chunk", "table? tensor int dim=1 nil?")(
    lambda parts, x, count, dim, _: _split(parts, x, -(-x.shape[dim] // count), dim)
)


@define("cat", "out? tensor tensor int?")
def _cat_two(out: Tensor | None, first: Tensor, second: Tensor, dim: int | None) -> Tensor:
    return _cat(out, [first, second], dim)


@define("cat", "out? table int?")
def _cat_table(out: Tensor | None, table: Any, dim: int | None) -> Tensor:
    parts = listed(table)
    if not parts or any(not isinstance(part, Tensor) or part.dtype != parts[0].dtype for part in parts):
        raise TypeError(f"cat expects a table of tensors of one type, got {{{', '.join(map(describe, parts))}}}")
    return _cat(out, parts, dim)


def _cat(out: Tensor | None, parts: list[Tensor], dim: int | None) -> Tensor:
    """Empty parts are skipped, and missing dimensions count as having size 1."""
    filled = [part for part in parts if part.numel()]
    if not filled:
        return store(out, parts[0].new_empty(0))
    most = max(dim or 0, *(part.dim() for part in filled))
    dim = most if dim in (None, -1) else dim
    if dim is None or dim < 1:
        raise IndexError(f"invalid dimension {dim}")
    filled = [part if part.dim() == most else part.reshape(*part.shape, *[1] * (most - part.dim())) for part in filled]
    return store(out, torch.cat(filled, dim - 1))


@define("totable", "tensor ...")
def _totable(x: Tensor) -> Any:
    return current().lua.table_from(x.tolist() if x.numel() else [], recursive=True)


define("totable", "storage", form="function")(lambda storage: current().table(list(storage)))
