"""How a kernel is timed beside its rivals and its floor."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

import torch

# Waking autograd's thread for the GPU can take longer than a backward pass does.
torch.autograd.set_multithreading_enabled(False)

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
    bytes: int | None  # each input read once and each output written once; None for a large case without a floor
    flops: int = 0
    compiled: Rivals | None = None  # the harness applies torch.compile
    original: Callable[..., Call] | None = None  # takes the drivers' module first, and returns the call to time
    unit: str = "float32"  # the arithmetic that is asked for: "float32", "tf32" or "bfloat16"

    def buffer_sets(self) -> list[tuple]:
        """Enough sets of buffers to rotate through that none stays in L2."""
        if self.bytes is None:
            return [self.buffers()]
        l2 = torch.cuda.get_device_properties(0).L2_cache_size
        return [self.buffers() for _ in range(min(1024, math.ceil(3 * l2 / self.bytes)))]

    def floor(self) -> float | None:
        return self.bytes and max(self.bytes / copy_rate(), self.flops / gemm_rate(self.unit) if self.flops else 0)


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
def gemm_rate(unit: str = "float32") -> float:
    """Floating-point operations per microsecond in a matrix product."""
    a, b = (randn(4096, 4096).to(dtype_of(unit)) for _ in range(2))
    with asking_for(unit):
        return 2 * 4096**3 / measure([partial(torch.mm, a, b)])


def dtype_of(unit: str) -> torch.dtype:
    return torch.bfloat16 if unit == "bfloat16" else torch.float32


@contextmanager
def asking_for(unit: str) -> Iterator[None]:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = unit == "tf32"
    yield
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
