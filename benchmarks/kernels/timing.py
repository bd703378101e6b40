"""How a kernel is timed beside its rivals and its floor."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch

Call = Callable[[], object]
# One formulation, or several by name.
Rivals = Callable[..., object] | dict[str, Callable[..., object]]


@dataclass
class Case:
    """One row of the table. Every contender takes the arguments that `buffers()` makes."""

    name: str
    buffers: Callable[[], tuple]
    ours: Rivals
    eager: Rivals
    bytes: int  # each input read once and each output written once
    flops: int = 0
    compiled: Rivals | None = None  # the harness applies torch.compile
    original: Callable[..., Call] | None = None  # takes the drivers' module first, and returns the call to time

    def buffer_sets(self) -> list[tuple]:
        """Enough sets of buffers to rotate through that none stays in L2."""
        l2 = torch.cuda.get_device_properties(0).L2_cache_size
        return [self.buffers() for _ in range(min(1024, math.ceil(3 * l2 / self.bytes)))]

    def floor(self) -> float:
        return max(self.bytes / copy_rate(), self.flops / gemm_rate() if self.flops else 0)


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device="cuda")


def measure(calls: Sequence[Call], repeats: int = 7, seconds: float = 0.02) -> float:
    """Median microseconds per call, by the wall clock over back-to-back calls, synchronised at both ends."""
    done = 0

    def batch(count: int) -> float:
        nonlocal done
        queue = [calls[(done + i) % len(calls)] for i in range(count)]
        done += count
        torch.cuda.synchronize()
        start = time.perf_counter()
        for call in queue:
            call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    batch(2)
    count = max(1, min(2000, int(seconds / batch(2))))
    batch(count)
    return 1e6 * statistics.median(batch(count) for _ in range(repeats))


@cache
def copy_rate() -> float:
    """Bytes read and written per microsecond by a 1 GiB copy."""
    source = randn(2**28)
    return 2 * source.nbytes / measure([partial(torch.empty_like(source).copy_, source)])


@cache
def gemm_rate() -> float:
    """Floating-point operations per microsecond in a float32 matrix product."""
    a, b = randn(4096, 4096), randn(4096, 4096)
    return 2 * 4096**3 / measure([partial(torch.mm, a, b)])
