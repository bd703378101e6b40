"""Checks a spherical convolution's map, and keeps the indices made from it for as long as the map stays as it is."""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..functional.spherical import lay_out_links, tile_length

Map = Tensor | np.ndarray
# Links in a tile, and features along its side: kSize in csrc/tile_product.cuh.
TILE = 128
_MAX_INDEX = 2**31 - 1 - 2 * TILE


class Sizes(NamedTuple):
    """What a map is used with. `output_rows` is None where the map decides."""

    is_conv: bool
    input_rows: int
    filters: int
    output_rows: int | None
    device: torch.device


class Runs(NamedTuple):
    """The links, cut into stretches of one filter."""

    table: Tensor  # (total, 3): filter, first link, end
    total: int
    first_runs: Tensor  # (filters + 1)


def _starts(counts: Tensor) -> Tensor:
    return torch.cat([counts.new_zeros(1), counts.cumsum(0)])


class Plan:
    """A checked copy of a map on the device, and the indices that follow from it, each made when first needed."""

    def __init__(self, map: Tensor, sizes: Sizes) -> None:
        self.is_conv, self.filters = sizes.is_conv, sizes.filters
        self.map = map.to(sizes.device, torch.int64, copy=True)
        self.children = len(map)
        self.output_rows = _check_indices(self.map, sizes)
        self.parents = self.output_rows if self.is_conv else sizes.input_rows
        self._child, self._parent = self.map[:, 0 if self.is_conv else 2], self.map[:, 2 if self.is_conv else 0]
        self._family_sizes = torch.bincount(self._parent, minlength=self.parents)
        self._check_families()
        self.has_childless = not self._family_sizes.all()
        self._runs: dict[int, Runs] = {}

    def _check_families(self) -> None:
        repeated = torch.bincount(self._child)[self._child] > 1
        if repeated.any():
            row = int(repeated.nonzero()[0])
            problem = f"names child {int(self._child[row])}, as a later row does, but each child has one row"
            raise ValueError(f"{operation_name(self.is_conv)}: row {row} of the map {problem}")
        sizes = self._family_sizes[self._parent]
        if self.is_conv and (wrong := sizes != self.map[:, 3]).any():
            row = int(wrong.nonzero()[0])
            _, _, parent, stated = self.map[row].tolist()
            problem = f"says that parent {parent} has {stated} children, but it has {int(sizes[row])}"
            raise ValueError(f"spherical_conv: row {row} of the map {problem}")

    def _publish(self) -> None:
        """Wait for indices that were just made, since the next call may come on another stream."""
        if self.map.is_cuda:
            torch.cuda.current_stream(self.map.device).synchronize()

    @cached_property
    def layout(self) -> tuple[Tensor, ...]:
        """What the twin needs."""
        with torch.inference_mode(False):
            length = tile_length(self.children, self.filters)
            layout = lay_out_links(self.map, self.filters, self.output_rows, self.is_conv, length)
        self._publish()
        return layout

    @cached_property
    def links(self) -> Tensor:
        """The map's rows in the order of their filters, laid out as csrc/spherical.h says."""
        by_parent = self._parent.argsort(stable=True)
        seats = self.map[by_parent, 1].argsort(stable=True)
        order = by_parent[seats]
        parents = self._parent[order]
        sizes = self._family_sizes[parents] if self.is_conv else torch.ones_like(parents)
        shares = (1 / sizes.float()).view(torch.int32)
        links = torch.cat([self._child[order], parents, seats, shares, _starts(self._family_sizes)]).int()
        self._publish()
        return links

    @cached_property
    def tiles(self) -> Runs:
        """Runs of one tile each. Those with the same parents come together, to find them in the cache."""
        runs = self._cut(TILE, evenly=False)
        first_parents = self.links[self.children :][runs.table[:, 1]]
        runs = runs._replace(table=runs.table[first_parents.argsort(stable=True)])
        self._publish()
        return runs

    def long_runs(self, wanted: int) -> Runs:
        """About `wanted` runs and, unless the filters are more than half as many, no more."""
        if wanted not in self._runs:
            length = -(-self.children // max(wanted - self.filters, wanted // 2, 1))
            self._runs[wanted] = self._cut(max(length, TILE // 2), evenly=True)
            self._publish()
        return self._runs[wanted]

    def _cut(self, length: int, evenly: bool) -> Runs:
        uses = torch.bincount(self.map[:, 1], minlength=self.filters)
        counts = (uses + length - 1) // length
        first_links, first_runs = _starts(uses), _starts(counts)
        filters = torch.repeat_interleave(counts)
        lengths = (uses[filters] - 1) // counts[filters] + 1 if evenly else length
        numbers = torch.arange(len(filters), device=filters.device) - first_runs[filters]
        ends = first_links[filters + 1]
        begins = torch.minimum(first_links[filters] + numbers * lengths, ends)
        table = torch.stack([filters, begins, torch.minimum(begins + lengths, ends)], 1)
        return Runs(table.int(), len(table), first_runs.int())


def operation_name(is_conv: bool) -> str:
    return "spherical_conv" if is_conv else "spherical_deconv"


def _check_indices(map: Tensor, sizes: Sizes) -> int:
    """The number of output rows, once every index is known to be in range."""
    operation, children = operation_name(sizes.is_conv), len(map)
    stated = sizes.output_rows
    if not sizes.is_conv and stated is None:
        stated = children
    if max(children, sizes.input_rows, stated or 0) > _MAX_INDEX:
        raise ValueError(f"{operation}: there can be at most {_MAX_INDEX} nodes")
    side, rows = ("input", sizes.input_rows) if sizes.is_conv else ("output", stated)
    if rows != children:
        raise ValueError(f"{operation}: the map has {children} rows, but needs one for each of the {rows} {side} rows")
    limits = [sizes.input_rows, sizes.filters, _MAX_INDEX if stated is None else stated]
    outside = (map[:, :3] < 0) | (map[:, :3] >= map.new_tensor(limits))
    if outside.any():
        row, column = outside.nonzero()[0].tolist()
        what = f"{('input row', 'filter', 'output row')[column]} {int(map[row, column])}"
        raise IndexError(f"{operation}: row {row} of the map names {what}, which is outside 0..{limits[column] - 1}")
    if stated is None:
        return int(map[:, 2].max()) + 1 if children else 0
    return stated


def _as_tensor(map: Map, operation: str) -> Tensor:
    if isinstance(map, np.ndarray) and map.dtype.kind in "iu":
        map = torch.from_numpy(map.astype(np.int64))
    if not isinstance(map, Tensor) or map.is_floating_point() or map.is_complex() or map.dtype is torch.bool:
        found = getattr(map, "dtype", type(map).__name__)
        raise TypeError(f"{operation}: the map must be a tensor or an array of integers, not {found}")
    if map.dim() != 2 or map.shape[1] != 4:
        raise ValueError(f"{operation}: the map must have shape (children, 4), not {tuple(map.shape)}")
    return map


def _state(map: Map) -> tuple[Any, ...]:
    """A value that differs after any change to the map."""
    if isinstance(map, Tensor):
        if map.is_cuda and not map.is_inference():
            # Reading it would stop the stream. Holding the storage keeps its address from being used again.
            return map._version, map.data_ptr(), map.shape, map.stride(), map.untyped_storage()
        # NumPy can write to host memory unseen, and inference tensors have no version.
        map = map.numpy(force=True)
    return map.shape, map.dtype, map.tobytes()


class _Known(NamedTuple):
    watcher: weakref.ref[Any]
    state: tuple[Any, ...]
    plans: dict[tuple[Any, ...], Plan]


_known: dict[int, _Known] = {}


def forget_plans(map: Map) -> None:
    _known.pop(id(map), None)


def plan_for(
    map: Map, is_conv: bool, input_rows: int, filters: int, output_rows: int | None, device: torch.device
) -> Plan:
    """The plan of `map`, which is made again if the map has changed and is dropped when the map is."""
    key, sizes = id(map), (is_conv, input_rows, filters, output_rows, device)
    known = _known.get(key)
    if known is not None and known.state == _state(map) and sizes in known.plans:
        return known.plans[sizes]
    with torch.inference_mode(False):
        plan = Plan(_as_tensor(map, operation_name(is_conv)), Sizes(*sizes))
    state = _state(map)
    if known is None or known.state != state:
        known = _known[key] = _Known(weakref.ref(map, lambda _, forget=_known.pop: forget(key, None)), state, {})  # type: ignore[misc]
    known.plans[sizes] = plan
    return plan
