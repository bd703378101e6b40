"""Replays a function's kernels without its Python."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def precision() -> tuple[Any, ...]:
    """The global settings that decide which kernels run, and that a replay would otherwise not follow."""
    matmul = torch.backends.cuda.matmul
    cudnn: Any = torch.backends.cudnn
    if hasattr(cudnn, "conv"):
        # Reading `allow_tf32` raises once a program has used these.
        tf32 = matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    else:
        tf32 = matmul.allow_tf32, cudnn.allow_tf32, None
    return *tf32, cudnn.deterministic, torch.are_deterministic_algorithms_enabled()


def can_capture(device: torch.device | None) -> bool:
    return device is not None and device.type == "cuda" and not torch.cuda.is_current_stream_capturing()


def copies(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Clones, in one launch where that is possible."""
    if len(tensors) > 1 and all(tensor.is_floating_point() for tensor in tensors):
        return list(torch._foreach_mul(list(tensors), 1))
    return [tensor.clone() for tensor in tensors]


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
        for dtype in {own.dtype for own in self._arguments}:
            pairs = [pair for pair in zip(self._arguments, arguments, strict=True) if pair[0].dtype is dtype]
            torch._foreach_copy_([own for own, _ in pairs], [argument for _, argument in pairs])
        self.replay()
        return self.outputs

    def replay(self) -> None:
        """Run on the latest arguments."""
        self._graph.replay()
