"""Follows which value each tensor holds, through views, writes, `resize` and `set`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from operator import is_
from typing import Any, NamedTuple

from torch import Tensor

from ...t7.sharing import span, storage_key
from ..plan.recipe import view_key
from .values import Maker, Value

EVERYTHING = slice(None)


class Step(NamedTuple):
    """One view of another, and the shape that it gives."""

    op: str
    args: tuple[Any, ...]
    shape: tuple[int, ...]


@dataclass(eq=False)
class Memory:
    value: Value
    # The Lua field that holds it.
    name: str | None = None
    # The part that was written last, and what was written there.
    latest: tuple[Window, Value] | None = None
    reshaped: dict[tuple[int, ...], Value] = field(default_factory=dict)


class Window(NamedTuple):
    """What a tensor shows: `steps` from all of `memory`, taken in the shape `whole`."""

    memory: Memory
    whole: tuple[int, ...]
    steps: tuple[Step, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.steps[-1].shape if self.steps else self.whole

    def beyond(self, other: Window) -> tuple[Step, ...] | None:
        """The steps from `other` to this window, if it was made from that very one."""
        count = len(other.steps)
        is_from = self.whole == other.whole and len(self.steps) >= count and all(map(is_, self.steps, other.steps))
        return self.steps[count:] if is_from else None

    def then(self, op: str, args: tuple[Any, ...], shape: tuple[int, ...]) -> Window:
        steps = self.steps
        if op == "reshape" and (not steps or shape == self.shape):
            return self if steps else Window(self.memory, shape)
        if op == "getitem" and steps and steps[-1].op == "getitem":
            before = steps[-1].args
            if all(isinstance(pick, slice) for pick in before) and args[: len(before)] == (EVERYTHING,) * len(before):
                steps, args = steps[:-1], before + args[len(before) :]
        return self._replace(steps=(*steps, Step(op, args, shape)))

    def reshape(self, shape: Any) -> Window:
        return self.then("reshape", tuple(shape), tuple(shape))

    def pick(self, picks: Any, shape: Any) -> Window:
        """`x[picks]`, for numbers, slices, None and `...`."""
        picks = list(picks)
        if all(isinstance(pick, int | slice) for pick in picks):
            wholes = [(EVERYTHING, slice(0, size)) for size in self.shape]
            picks = [EVERYTHING if pick in whole else pick for pick, whole in zip(picks, wholes, strict=False)]
            while picks and picks[-1] == EVERYTHING:
                picks.pop()
        return self.then("getitem", tuple(picks), tuple(shape)) if picks else self


class Tracker:
    """The window of each tensor. `introduce` is asked for that of a tensor whose memory has not been seen."""

    def __init__(self, maker: Maker, introduce: Callable[[Tensor], Window]) -> None:
        self._maker, self._introduce = maker, introduce
        # These keep the tensors and their storages alive, so that no identity is used twice.
        self._by_id: dict[int, tuple[Tensor, Hashable, Window]] = {}
        self._by_storage: defaultdict[Hashable, dict[Hashable, tuple[Tensor, Window]]] = defaultdict(dict)

    def bind(self, tensor: Tensor, window: Window, *, alone: bool = False) -> Window:
        """Unless it is `alone`, the window also serves other tensors that show the same elements."""
        key = view_key(tensor)
        self._by_id[id(tensor)] = tensor, key, window
        views = self._by_storage[storage_key(tensor)]
        if not alone and (key not in views or views[key][1].memory is not window.memory):
            views[key] = tensor.detach(), window
        return window

    def fresh(self, tensor: Tensor, value: Value, *, alone: bool = False) -> Window:
        memory = Memory(value)
        value.homes.append(memory)
        return self.bind(tensor, Window(memory, tuple(tensor.shape)), alone=alone)

    def known(self, tensor: Tensor) -> Window | None:
        # PyTorch does not report `set_`, so a tensor may have come to show other memory.
        key = view_key(tensor)
        _, bound_key, window = self._by_id.get(id(tensor), (None, None, None))
        if bound_key == key:
            return window
        views = self._by_storage.get(storage_key(tensor), {})
        if key in views:
            return views[key][1]
        derived = (window_into(tensor, *view) for view in reversed(views.values()) if tensor.numel())
        return next(filter(None, derived), None)

    def window(self, tensor: Tensor) -> Window:
        known = self.known(tensor)
        return self.bind(tensor, known, alone=True) if known else self.bind(tensor, self._introduce(tensor))

    def has_seen(self, tensor: Tensor) -> bool:
        return storage_key(tensor) in self._by_storage

    def read(self, window: Window) -> Value:
        memory = window.memory
        if memory.latest and (steps := window.beyond(memory.latest[0])) is not None:
            value = memory.latest[1]
        else:
            if (steps := window.steps) and steps[0].op == "getitem":
                self._materialise(memory)
            if window.whole not in memory.reshaped or memory.value.op == "full":
                memory.reshaped[window.whole] = self._maker.reshaped(memory.value, window.whole)
            value = memory.reshaped[window.whole]
        for step in steps:
            value = self._maker.view(value, *step)
        return value

    def _materialise(self, memory: Memory) -> None:
        """A copy stands for its source until it is used in parts, which is how loops write into it."""
        if memory.value.viewed().is_at_hand() and memory.value.homes[0] is not memory:
            memory.value, memory.reshaped = self._maker.make(".clone", memory.value, like=memory.value), {}
            memory.value.homes.append(memory)

    def write(self, window: Window, value: Value) -> None:
        memory, maker = window.memory, self._maker
        value = maker.cast(value, memory.value.dtype)
        if value.shape != window.shape:
            value = maker.view(value, ".expand", window.shape, window.shape)
        if window.steps:
            self._materialise(memory)
            if memory.latest and (steps := window.beyond(memory.latest[0])) is not None:
                # This changes the part that was written last, so the two writes become one.
                base, (window, part) = memory.value.args[0], memory.latest
                value = maker.make("put", part, steps, value, like=part) if steps else value
            else:
                base = self.read(window._replace(steps=()))
            for each in (base, value):
                each.homes += [memory] * (each.op in ("full", "put"))
            memory.latest = window, value
            memory.value = maker.make("put", base, window.steps, value, like=base)
        else:
            memory.value, memory.latest = value, None
        memory.value.homes.append(memory)
        memory.reshaped = {}


def window_into(tensor: Tensor, other: Tensor, window: Window) -> Window | None:
    """The window of `tensor`, if it lies within `other`, which has `window`."""
    shape, offset = tuple(tensor.shape), tensor.storage_offset() - other.storage_offset()
    if offset == 0 and _long_dimensions(tensor) == _long_dimensions(other):
        return window.reshape(shape)
    if offset == 0 and tensor.dim() == other.dim():
        narrow = tensor[tuple(EVERYTHING if stride else slice(1) for stride in tensor.stride())]
        if view_key(narrow) == view_key(other):
            return window.then(".expand", shape, shape)
    if window.steps or not other.is_contiguous() or offset < 0 or span(tensor)[1] > span(other)[1]:
        return None
    flat, count = window.reshape([other.numel()]), tensor.numel()
    if tensor.is_contiguous():
        return flat.pick([slice(offset, offset + count)], [count]).reshape(shape)
    rest = flat.then(".contiguous", (), flat.shape).pick([slice(offset, None)], [other.numel() - offset])
    return rest.then(".as_strided", (shape, tensor.stride()), shape)


def _long_dimensions(tensor: Tensor) -> list[tuple[int, int]]:
    return [(size, stride) for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
