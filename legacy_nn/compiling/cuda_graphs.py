"""Replays a function's kernels without its Python."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def can_capture(device: torch.device | None) -> bool:
    return device is not None and device.type == "cuda" and not torch.cuda.is_current_stream_capturing()


def copies(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Clones, in one launch where that is possible."""
    if len(tensors) > 1 and all(tensor.is_floating_point() for tensor in tensors):
        return list(torch._foreach_mul(list(tensors), 1))
    return [tensor.clone() for tensor in tensors]


def by_type(tensors: Sequence[Tensor]) -> list[tuple[list[Tensor], list[int]]]:
    """The tensors of each type, which one launch can serve, with their positions."""
    places: dict[torch.dtype, list[int]] = {}
    for position, tensor in enumerate(tensors):
        places.setdefault(tensor.dtype, []).append(position)
    return [([tensors[position] for position in group], group) for group in places.values()]


class Captured:
    """`function` as a CUDA graph, for arguments like these.

    Any other tensor that it reads must stay where it is. `written` lists those that it changes. Capturing leaves them,
    and the generator, as they were.
    """

    def __init__(
        self,
        function: Callable[..., Sequence[Tensor]],
        arguments: Sequence[Tensor],
        device: torch.device,
        written: Sequence[Tensor] = (),
    ) -> None:
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(device), torch.inference_mode(False), torch.no_grad():
            self._arguments = [argument.clone(memory_format=torch.contiguous_format) for argument in arguments]
            self._groups = by_type(self._arguments)
            self._rehearse(function, device, written)
            # Collecting another graph in the middle of the capture would break it.
            gc.collect()
            with torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                self.outputs = tuple(function(*self._arguments))

    def _rehearse(self, function: Callable[..., Any], device: torch.device, written: Sequence[Tensor]) -> None:
        """The first call compiles and tunes, which a capture does not allow."""
        before = [tensor.clone() for tensor in written]
        with torch.random.fork_rng([device]):
            function(*self._arguments)
        for tensor, values in zip(written, before, strict=True):
            tensor.copy_(values)

    def __call__(self, arguments: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """The function's results, in memory that the next call overwrites."""
        for targets, positions in self._groups:
            if len(targets) == 1:
                targets[0].copy_(arguments[positions[0]])
            else:
                torch._foreach_copy_(targets, [arguments[position] for position in positions])
        self.replay()
        return self.outputs

    def replay(self) -> None:
        """Run on the latest arguments."""
        self._graph.replay()
