"""Tensors that stay in their file until they are indexed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .decoding import Decoder
from .payloads import Payload
from .sharing import extent

# Elements within this many bytes are read in one go, with those between them.
_NEARBY = 1 << 18
_CPU = torch.device("cpu")


class LazyTensor:
    """A tensor of `load(path, lazy=True)`. Indexing it, as a Tensor is indexed, reads that part into a new Tensor.

    `tensor[:]` reads all of it. It can be pickled, and used by threads and a DataLoader's workers. Once the file has
    changed, indexing raises FormatError.

    Attributes:
        shape: The size of each dimension.
        dtype: The number type.
        device: Where the parts that are read go.
    """

    __slots__ = ("_offset", "_strides", "device", "payload", "shape")

    def __init__(self, payload: Payload, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> None:
        self.payload, self._offset, self._strides = payload, offset, tuple(strides)
        self.shape = torch.Size(sizes)
        self.device = _CPU

    @property
    def dtype(self) -> torch.dtype:
        return self.payload.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    def size(self, dim: int | None = None) -> Any:
        """The size of dimension `dim`, or the whole shape."""
        return self.shape if dim is None else self.shape[dim]

    def stride(self) -> tuple[int, ...]:
        """The strides that it has in the file."""
        return self._strides

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def tolist(self) -> list[Any]:
        """Read all of it, as nested lists."""
        return self[:].tolist()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.asarray(self[:].cpu().numpy(), dtype)

    def __eq__(self, other: object) -> bool:
        # Otherwise `labels == 3` would be False, and `images[labels == 3]` empty.
        if isinstance(other, LazyTensor | Tensor | int | float):
            return self[:] == (other[:] if isinstance(other, LazyTensor) else other)  # type: ignore[return-value]
        return NotImplemented

    def __ne__(self, other: object) -> bool:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal  # type: ignore[return-value]

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<LazyTensor of {'x'.join(map(str, self.shape))}, {self.dtype}>"

    def __getitem__(self, index: Any) -> Tensor:
        entries = [_entry(entry) for entry in (index if isinstance(index, tuple) else (index,))]
        with self.payload.opener() as decoder:
            return self._indexed(decoder, entries).to(self.device)

    def _over(self, storage: Tensor) -> Tensor:
        """The same view of `storage`, which stands for the whole payload."""
        return storage.as_strided(self.shape, self._strides, self._offset).detach()

    def _indexed(self, decoder: Decoder, entries: list[Any]) -> Tensor:
        """PyTorch itself applies integers and slices, to a blank. The first array then says which rows to read."""
        blank = self._over(self.payload.blank())
        arrays = [entry for entry in entries if isinstance(entry, Tensor)]
        if any(array.dtype == torch.bool and array.dim() != 1 for array in arrays):
            return self._read(decoder, blank)[tuple(entries)]
        view = blank[tuple(slice(None) if isinstance(entry, Tensor) else entry for entry in entries)]
        if not arrays:
            return self._read(decoder, view)
        left = [slice(None) if isinstance(entry, slice) or entry is None else entry for entry in entries]
        left = [entry for entry in left if not isinstance(entry, int)]
        place = next(at for at, entry in enumerate(left) if entry is arrays[0])
        dim = view.dim() - len(left) + place if any(entry is ... for entry in left[:place]) else place
        rows, left[place] = _positions(arrays[0], view.shape[dim]).unique(return_inverse=True)
        view = view.movedim(dim, 0)
        block = torch.empty((len(rows), *view.shape[1:]), dtype=self.dtype, device="cpu")
        for row, target in zip(rows.tolist(), block, strict=True):
            self._copy(decoder, view[row], target)
        return block.movedim(0, dim)[tuple(left)]

    def _read(self, decoder: Decoder, view: Tensor) -> Tensor:
        values = torch.empty(view.shape, dtype=self.dtype, device="cpu")
        self._copy(decoder, view, values)
        return values

    def _copy(self, decoder: Decoder, view: Tensor, target: Tensor) -> None:
        """Fill `target` with the elements that the blank `view` stands for."""
        if not view.numel():
            return
        start, count = int(view.storage_offset()), extent(view.shape, view.stride())
        if view.is_contiguous() and target.is_contiguous():
            decoder.read_part(self.payload.marks, start, target.view(-1))
        elif count * self.dtype.itemsize <= _NEARBY:
            values = target.new_empty(count)
            decoder.read_part(self.payload.marks, start, values)
            target.copy_(values.as_strided(view.shape, view.stride()))
        else:
            widest = max(range(view.dim()), key=lambda dim: view.stride(dim) * (view.shape[dim] > 1))
            half = view.shape[widest] // 2
            for part in ((0, half), (half, view.shape[widest] - half)):
                self._copy(decoder, view.narrow(widest, *part), target.narrow(widest, *part))


def _entry(entry: Any) -> Any:
    """One entry of an index as an int, a slice, None, Ellipsis or a tensor."""
    if entry is None or entry is ... or isinstance(entry, slice) or type(entry) is int:
        return entry
    array = torch.as_tensor(entry[:] if isinstance(entry, LazyTensor) else entry, device="cpu")
    if array.is_floating_point() and array.numel():
        raise IndexError(f"an index holds integers or booleans, not {array.dtype}")
    if array.dtype in (torch.bool, torch.uint8):
        return array.bool()
    return array.long() if array.dim() else int(array)


def _positions(array: Tensor, size: int) -> Tensor:
    if array.dtype == torch.bool:
        if len(array) != size:
            raise IndexError(f"a mask of {len(array)} does not fit a dimension of size {size}")
        return array.nonzero()[:, 0]
    outside = array[(array < -size) | (array >= size)]
    if len(outside):
        raise IndexError(f"index {int(outside[0])} is out of bounds for a dimension of size {size}")
    return array.where(array >= 0, array + size)


class TiedReader:
    """Makes tensors of lazy ones, over the `storage` of each payload. So they are tied as they are in the file."""

    def __init__(self, storage: Callable[[Payload], Tensor] = Payload.read) -> None:
        self._storage = cache(storage)
        self._tensors: dict[int, tuple[LazyTensor, Tensor]] = {}

    def __call__(self, lazy: LazyTensor) -> Tensor:
        if id(lazy) not in self._tensors:
            self._tensors[id(lazy)] = lazy, lazy._over(self._storage(lazy.payload))
        return self._tensors[id(lazy)][1]
