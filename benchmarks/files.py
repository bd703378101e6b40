"""Times loading and start-up, and measures memory, on Linux: python -m benchmarks.files [PART...]"""

import gzip
import multiprocessing
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchfile

import legacy_nn
from legacy_nn import nn

from .interleaving import interleaved, milliseconds, ratio


def _proc(file: str, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def _measure(task: Callable[[Path], object], path: Path) -> tuple[float, int, int]:
    dir(legacy_nn)  # Imports all of it, which belongs to the baseline.
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    memory, read, start = _proc("status", "VmRSS"), _proc("io", "rchar"), time.perf_counter()
    task(path)
    return time.perf_counter() - start, 1024 * (_proc("status", "VmHWM") - memory), _proc("io", "rchar") - read


def measured(task: Callable[[Path], object], path: Path) -> tuple[float, int, int]:
    """Seconds, peak bytes of memory and bytes read, each time in a fresh process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (task, path))


def load_gzip(path: Path) -> object:
    with gzip.open(path) as file:
        return legacy_nn.load(file)


def convert(path: Path, **options: Any) -> object:
    return legacy_nn.convert_file(path, path.with_name("converted"), force=True, **options)


def run(path: Path) -> object:
    return legacy_nn.run_file(path, path.with_name("input.npy"))


def every_row(path: Path) -> object:
    return sum(row.sum() for row in legacy_nn.load(path, lazy=True)["data"])


def load_and_run(path: Path) -> object:
    return legacy_nn.load(path)(torch.ones(4), torch.ones(4))


def dense(layers: int, width: int) -> nn.Module:
    model = nn.Sequential()
    for _ in range(layers):
        model.add(nn.Linear(width, width))
        model.get(model.size()).gradWeight.normal_()
    return model


def without_gradients(model: nn.Module) -> nn.Module:
    for layer in model.modules:
        layer.gradWeight = layer.gradBias = None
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
    report(f"{what}: `inspect`", f"reads {measured(legacy_nn.survey, path)[2] / size:.2%} of it")
    legacy_nn.save(path, dense(4, 720), "ascii")
    size = path.stat().st_size
    seconds = statistics.median(interleaved({"load": lambda: legacy_nn.load(path)}, rounds=5)["load"])
    report(f"ASCII file of {size / 1e6:.0f} MB: `load`", f"{size / seconds / 1e6:.0f} MB/s")


def memory(path: Path) -> None:
    for what, model in (("with", dense(15, 2048)), ("without", without_gradients(dense(30, 2048)))):
        legacy_nn.save(path, model)
        size = path.stat().st_size
        peak = measured(convert, path)[1]
        report(f"Model of {size / 1e6:.0f} MB {what} gradients: `convert`", f"peak memory {peak / size:.2f}x its size")
    with gzip.open(path, "wb", compresslevel=1) as file:
        legacy_nn.save(file, torch.zeros(125_000_000))
    report("500 MB in a gzip stream: `load`", f"peak memory {measured(load_gzip, path)[1] / 500e6:.2f}x that")


def data_set(path: Path) -> None:
    rows = 81_500
    legacy_nn.save(path, {"data": torch.ones(rows, 3, 32, 32), "labels": torch.ones(rows), "model": nn.Linear(4, 2)})
    np.save(path.with_name("input.npy"), np.ones((1, 4)))
    size = path.stat().st_size
    tasks = {
        "`load`": legacy_nn.load,
        "`torchfile.load`": torchfile.load,
        '`load(key="labels")`': partial(legacy_nn.load, key="labels"),
        "`load(lazy=True)`, then every row": every_row,
        "`inspect`": legacy_nn.survey,
        "`run` of a model beside it": run,
        "`convert --key model`, which copies the data": partial(convert, key="model"),
    }
    what = f"Data set of {size / 1e9:.1f} GB"
    for name, task in tasks.items():
        _, peak, read = measured(task, path)
        report(f"{what}: {name}", f"peak memory {peak / size:.1%} of it, reads {read / size:.1%}")
    shutil.rmtree(path.with_name("converted"))
    data = legacy_nn.load(path, lazy=True)["data"]

    def plain_read() -> bytes:
        with open(path, "rb") as file:
            file.seek(size // 2)
            return file.read(3 * 32 * 32 * 4)

    times = interleaved({"lazy": lambda: data[rows // 2], "plain": plain_read}, rounds=15)
    result = f"{milliseconds(times['lazy'])}, {ratio(times, 'lazy', 'plain'):.1f}x opening the file and reading it"
    report(f"{what}: one row of 12 kB", result)


def small_values(path: Path) -> None:
    kinds = {
        "50,000 small tables": small_objects(50_000),
        "100,000 numbers": [number / 7 for number in range(100_000)],
        "A vocabulary of 100,000 words": {f"w{number}": number for number in range(100_000)},
        "10,000 nested records": [{"id": n, "box": [1, 2, 3, n], "tags": ["a", "b"]} for n in range(10_000)],
        "10,000 small tensors": {f"t{number}": torch.ones(3, 4) for number in range(10_000)},
    }
    for what, value in kinds.items():
        legacy_nn.save(path, value)
        rivals = {"torchfile": partial(torchfile.load, path), "load": partial(legacy_nn.load, path)}
        times = interleaved(rivals, rounds=9)
        result = f"{ratio(times, 'load', 'torchfile'):.2f}x `torchfile.load`, of {milliseconds(times['torchfile'])}"
        report(f"{what}: `load`", result)


def start_up(_: Path) -> None:
    lines = {
        "import torch": ["-c", "import torch"],
        "--help": ["-m", "legacy_nn", "--help"],
        "run --wrong": ["-m", "legacy_nn", "run", "--wrong"],
    }
    rivals = {
        name: partial(subprocess.run, [sys.executable, *line], capture_output=True) for name, line in lines.items()
    }
    times = interleaved(rivals, rounds=5)
    for name in list(lines)[1:]:
        result = f"{ratio(times, name, 'import torch'):.2f}x `import torch`, of {milliseconds(times['import torch'])}"
        report(f"`legacy-nn {name}`", result)


def growth(path: Path, what: str, build: Callable[[int], Any], count: int, task: Callable[[Path], object]) -> None:
    results = []
    for size in (count // 10, count):
        legacy_nn.save(path, build(size))
        results.append(min(measured(task, path) for _ in range(3)))
    (short, little, _), (long, much, _) = results
    report(what, f"{long:.1f} s and {much / 1e6:.0f} MB: {long / short:.1f}x and {much / little:.1f}x those of a tenth")


def scaling(path: Path) -> None:
    growth(path, "1,000,000 small tables: `load`", small_objects, 1_000_000, legacy_nn.load)
    growth(path, "Graph of 10,000 nodes: `load`, forward and backward", graph, 10_000, load_and_run)


def main() -> None:
    parts = {part.__name__: part for part in (large_files, memory, data_set, small_values, start_up, scaling)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(f"the parts are {', '.join(parts)}")
    print("| Task | Result |\n|---|---|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder, "file.t7"))


if __name__ == "__main__":
    main()
