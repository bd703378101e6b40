"""Times loading, and how it grows with the file: python -m benchmarks.files (Linux, since it reads /proc)"""

import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import legacy_nn
from legacy_nn import nn

from .interleaving import interleaved, milliseconds, ratio


def _proc(file: str, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def _measure(task: Callable[[Path], object], path: Path) -> tuple[float, int, int]:
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    memory, read, start = _proc("status", "VmRSS"), _proc("io", "rchar"), time.perf_counter()
    task(path)
    return time.perf_counter() - start, 1024 * (_proc("status", "VmHWM") - memory), _proc("io", "rchar") - read


def measured(task: Callable[[Path], object], path: Path) -> tuple[float, int, int]:
    """Seconds, peak bytes of memory and bytes read, each time in a fresh process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (task, path))


def inspect(path: Path) -> object:
    return legacy_nn.survey(path)


def load_and_run(path: Path) -> object:
    return legacy_nn.load(path)(torch.ones(4), torch.ones(4))


def dense(layers: int, width: int) -> nn.Module:
    model = nn.Sequential()
    for _ in range(layers):
        model.add(nn.Linear(width, width))
        model.get(model.size()).gradWeight.normal_()
    return model


def small_objects(count: int) -> list[Any]:
    return [{"word": f"w{number}", "count": number} for number in range(count)]


def graph(nodes: int) -> nn.Module:
    first = last = nn.Identity()()
    for number in range(nodes):
        last = (nn.Tanh() if number % 2 else nn.Linear(4, 4))(last)
    return nn.gModule([first], [last])


def report(what: str, result: str) -> None:
    print(f"| {what} | {result} |", flush=True)


def large_files(path: Path) -> None:
    legacy_nn.save(path, dense(15, 2048))
    size = path.stat().st_size
    # NumPy asks for huge pages, which Python and PyTorch do not.
    reads = {"Path.read_bytes": path.read_bytes, "numpy.fromfile": lambda: np.fromfile(path, np.uint8)}
    times = interleaved(reads | {"load": lambda: legacy_nn.load(path)}, rounds=31)
    what = f"Binary file of {size / 1e6:.0f} MB"
    for read in reads:
        report(f"{what}: `load`", f"{ratio(times, 'load', read):.2f}x `{read}`, of {milliseconds(times[read])}")
    report(f"{what}: peak memory", f"{measured(legacy_nn.load, path)[1] / size:.2f}x its size")
    report(f"{what}: `inspect`", f"reads {measured(inspect, path)[2] / size:.2%} of it")
    legacy_nn.save(path, dense(4, 720), "ascii")
    size = path.stat().st_size
    seconds = statistics.median(interleaved({"load": lambda: legacy_nn.load(path)}, rounds=5)["load"])
    report(f"ASCII file of {size / 1e6:.0f} MB: `load`", f"{size / seconds / 1e6:.0f} MB/s")


def growth(path: Path, what: str, build: Callable[[int], Any], count: int, task: Callable[[Path], object]) -> None:
    results = []
    for size in (count // 10, count):
        legacy_nn.save(path, build(size))
        results.append(min(measured(task, path) for _ in range(3)))
    (short, little, _), (long, much, _) = results
    report(what, f"{long:.1f} s and {much / 1e6:.0f} MB: {long / short:.1f}x and {much / little:.1f}x those of a tenth")


def main() -> None:
    print("| Task | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file.t7")
        large_files(path)
        growth(path, "1,000,000 small tables: `load`", small_objects, 1_000_000, legacy_nn.load)
        growth(path, "Graph of 10,000 nodes: `load`, forward and backward", graph, 10_000, load_and_run)


if __name__ == "__main__":
    main()
