"""Keeps backward true where in-place layers overwrite memory that other layers use.

Forward really overwrites, as Torch7's does. Containers record each write that another layer could notice, and
backward asks two things of that history: what a tensor held at some time (`as_of`), and what a gradient becomes on
its way back through the writes that a tensor suffered while it waited for its reader (`unwound`).
"""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from torch import Tensor

from ...t7.sharing import span, storage_key, whole_storage
from .activity import Activity, add, is_absent, map_tensors, tensors_of
from .transient import Transient

# The time is the number of writes recorded so far.
now = 0
_recording = threading.Lock()
# The writes to each storage. Each lives only as long as its layer keeps it, which is until that layer's next forward.
_histories: weakref.WeakValueDictionary[Hashable, weakref.WeakSet[Write]] = weakref.WeakValueDictionary()


class Write(Transient):
    """`layer` is about to change, element by element, the first tensor of `input`."""

    def __init__(self, layer: Any, input: Activity) -> None:
        global now
        self._layer, self._input = weakref.ref(layer), input
        self.target = tensors_of(input)[0]
        self.before = self.target.clone()
        self._slope: Tensor | None = None
        # What the layer's other inputs get from readers of the target that are not downstream of the layer.
        self._owed: Activity = None
        with _recording:
            self.time = now = now + 1
            self._history = _histories.setdefault(storage_key(self.target), weakref.WeakSet())
            self._history.add(self)

    def _pull_back(self, gradient: Tensor) -> Activity:
        """The layer's gradInput for `gradient`. Neither the layer nor its memory changes."""
        twin: Any = copy.copy(self._layer())
        input = as_of(self._input, self.time) if twin._backward_reads_values else self._input
        # Some layers restore their input in backward.
        input = input if self.has_other_inputs() else input.clone()
        twin.output, twin.gradInput = tensors_of(input)[0], gradient.new_empty(0)
        return twin.updateGradInput(input, gradient)

    def slope(self) -> Tensor:
        """The derivative of each new value by the old one."""
        if self._slope is None:
            self._slope = tensors_of(self._pull_back(self.before.new_ones(self.before.shape)))[0]
        return self._slope

    def has_other_inputs(self) -> bool:
        return not isinstance(self._input, Tensor)

    def owe(self, gradient: Tensor) -> None:
        self._owed = add(self._owed, [None, *self._pull_back(gradient)[1:]])

    def settled(self, gradInput: Activity) -> Activity:
        """The layer's `gradInput`, with what is owed to it."""
        owed, self._owed = self._owed, None
        return add(gradInput, owed)


def _writes(tensor: Tensor, start: float, stop: float) -> list[Write]:
    """The writes after `start`, up to `stop`, that may have changed `tensor`. The latest comes first."""
    with _recording:
        history = list(_histories.get(storage_key(tensor), ()))
    writes = [write for write in history if start < write.time <= stop and may_overlap(write.target, tensor)]
    return sorted(writes, key=lambda write: -write.time)


def may_overlap(one: Tensor, other: Tensor) -> bool:
    if storage_key(one) != storage_key(other) or not (one.numel() and other.numel()):
        return False
    starts, stops = zip(span(one), span(other), strict=True)
    return bool(max(starts) < min(stops))


def _stretch(tensor: Tensor, writes: list[Write]) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
    """The part of the storage that all these span, and `view(buffer, like)`, which finds `like` in a copy of it."""
    starts, stops = zip(span(tensor), *(span(write.target) for write in writes), strict=True)
    first = min(starts)

    def view(buffer: Tensor, like: Tensor) -> Tensor:
        return buffer.as_strided(like.shape, like.stride(), span(like)[0] - first)

    return whole_storage(tensor)[first : max(stops)], view


def as_of(activity: Activity, time: float) -> Activity:
    """What `activity` held at `time`. That is `activity` itself unless something has been overwritten since."""
    if not any(_writes(tensor, time, now) for tensor in tensors_of(activity)):
        return activity

    def earlier(tensor: Tensor) -> Tensor:
        if not (writes := _writes(tensor, time, now)):
            return tensor
        memory, view = _stretch(tensor, writes)
        buffer = memory.clone()
        for write in writes:
            view(buffer, write.target).copy_(write.before)
        return view(buffer, tensor)

    return map_tensors(earlier, activity)


def unwound(activity: Activity, gradient: Activity, start: int, stop: int, owing: bool = True) -> Activity:
    """The gradient of `activity` as it was at `start`, given that of `activity` as it was read at `stop`.

    With `owing`, the writers' other inputs get their share too, once backward reaches those writers.
    """
    if start == stop or is_absent(gradient):
        return gradient
    if isinstance(activity, Mapping) and isinstance(gradient, Mapping):
        return {key: unwound(activity.get(key), part, start, stop, owing) for key, part in gradient.items()}
    if isinstance(activity, list | tuple) and isinstance(gradient, list | tuple):
        parts = [unwound(item, part, start, stop, owing) for item, part in zip(activity, gradient, strict=False)]
        return [*parts, *gradient[len(parts) :]]
    if not (isinstance(activity, Tensor) and isinstance(gradient, Tensor)):
        return gradient
    for write in _writes(activity, start, stop):
        memory, view = _stretch(activity, [write])
        gradient = gradient.reshape(activity.shape)
        if owing and write.has_other_inputs():
            # An expanded view reads one place several times.
            places = view(torch.arange(len(memory), device=memory.device), activity).flatten()
            write.owe(view(torch.zeros_like(memory).index_add_(0, places, gradient.flatten()), write.target))
        slopes = torch.ones_like(memory)
        view(slopes, write.target).copy_(write.slope())
        gradient = gradient * view(slopes, activity)
    return gradient
