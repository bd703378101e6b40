"""torch-hdf5, over h5py."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...t7.values import table_items
from ..crossing import current, from_text, is_table, note_new, to_text
from ..runtime import Runtime


def _open(path: str, mode: str | None = None) -> Any:
    try:
        import h5py
    except ImportError:
        raise ImportError("Lua's hdf5 needs h5py: pip install 'legacy-nn[hdf5]'") from None
    if mode != "r":
        current().refuse_if_guarded("opening an HDF5 file for writing")
    return h5py.File(to_text(path), mode or "a")


def _tensor(array: Any) -> Tensor:
    """Torch7 has no unsigned type wider than a byte, and read those as the signed one of their size."""
    array = np.atleast_1d(array)
    kind = "i" if array.dtype.kind == "u" and array.itemsize > 1 else array.dtype.kind.replace("b", "u")
    return note_new(torch.from_numpy(array.astype(f"{kind}{array.itemsize}")).clone())


def _all(node: Any) -> Any:
    if hasattr(node, "keys"):
        return current().table({from_text(name): _all(child) for name, child in node.items()})
    return _tensor(node[()])


def _partial(dataset: Any, *ranges: Any) -> Tensor:
    limits = [(part[1], part[2]) if is_table(part) else (part, part) for part in ranges]
    if len(limits) != dataset.ndim or not all(
        1 <= a <= b <= n for (a, b), n in zip(limits, dataset.shape, strict=True)
    ):
        raise IndexError(f"hdf5: the ranges {limits} do not fit a dataset of size {dataset.shape}")
    return _tensor(dataset[tuple(slice(first - 1, last) for first, last in limits)])


def _write(group: Any, name: str, value: Any, *_: Any) -> None:
    value = current().to_python(value)
    if isinstance(value, dict | list):
        for key, item in table_items(value):
            _write(group, f"{name}/{from_text(str(key))}", item)
    else:
        group.create_dataset(to_text(name), data=value.cpu().clone().numpy(), maxshape=(None, *value.shape[1:]))


def _append(group: Any, name: str, value: Tensor, *_: Any) -> None:
    dataset = group[to_text(name)]
    dataset.resize(len(dataset) + len(value), axis=0)
    dataset[-len(value) :] = value.cpu().clone().numpy()


def load(runtime: Runtime) -> Any:
    def wrapped(node: Any) -> Any:
        methods: dict[str, Any] = {
            "read": lambda node, name="/": wrapped(node[to_text(name)]),
            "all": _all,
            "partial": _partial,
            "dataspaceSize": lambda dataset: runtime.table(dataset.shape),
            "write": _write,
            "append": _append,
            "close": lambda node: node.close() if hasattr(node, "close") else None,
        }
        return runtime.functions({name: lambda _, *rest, f=f: f(node, *rest) for name, f in methods.items()})

    def options() -> Any:
        """Chunks and compression change no value, so they are left to h5py."""
        return runtime.functions(dict.fromkeys(("setChunked", "setDeflate", "setShuffle"), lambda self, *_: self))

    runtime.globals.hdf5 = runtime.functions({"open": lambda *given: wrapped(_open(*given)), "DataSetOptions": options})
    return runtime.globals.hdf5
