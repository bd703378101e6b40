"""Times `model.compile()` against hand-written PyTorch: python -m benchmarks.models.compiled [--device cuda] [MODEL...]

The rival is the compiled twin on a CPU, and the quicker twin on a GPU.
Each row compiles in a process of its own, `--jobs` at once. Those then take their timings one after another.
"""

import argparse
import copy
import multiprocessing
import statistics
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Any, NamedTuple

import torch

from legacy_nn.compiling import CompileWarning
from legacy_nn.nn.core.activity import map_tensors

from ..interleaving import interleaved, milliseconds, ratio
from .catalogue import MODELS
from .tasks import legacy_step, require_alike, torch_forward, torch_step

FORWARD, STEP = "forward", "training step"
HEADINGS = {"eager": "Twin, eager", "compiled": "Twin, compiled", "legacy": "Legacy face", "ours": "`compile()`"}
COLUMNS = {"cuda": list(HEADINGS), "cpu": ["compiled", "ours"]}
RECURRENT_OR_SMALL = ("MLP", "char-rnn", "char-rnn-step")


class Row(NamedTuple):
    model: str
    batch: int
    task: str


def rows_of(name: str, device: str) -> list[Row]:
    entry = MODELS[name]
    batch = entry.gpu_batch if device == "cuda" else entry.cpu_batch
    single = [Row(name, 1, FORWARD)] if device == "cuda" and name in ("ResNet-50", "style") else []
    return [*single, Row(name, batch, FORWARD), Row(name, batch, STEP)]


def channels_last(x: Any) -> Any:
    return map_tensors(lambda t: t.contiguous(memory_format=torch.channels_last) if t.dim() == 4 else t, x)


def rivals_of(row: Row, device: str) -> dict[str, Callable[[], object]]:
    """The calls to time, each checked against the eager twin and run until it has settled."""
    torch.manual_seed(0)
    entry, trains = MODELS[row.model], row.task == STEP
    twin = entry.by_hand()
    model = entry.legacy(twin).to(device)
    model = model.training() if trains else model.evaluate()
    compiled, x = model.clone().compile(), map_tensors(lambda tensor: tensor.to(device), entry.input(row.batch))
    nets = {"eager": (twin.to(device).train(trains), x)}
    # On a GPU these models have their eager twin as their rival.
    if device == "cpu" or row.model not in RECURRENT_OR_SMALL:
        best = copy.deepcopy(twin).to(memory_format=torch.channels_last)
        nets["compiled"] = torch.compile(best, mode="reduce-overhead" if device == "cuda" else None), channels_last(x)

    torch.manual_seed(1)
    expected = model.forward(x)
    torch.manual_seed(1)
    require_alike(row.model, compiled.forward(x), expected)
    if trains:
        target = map_tensors(torch.randn_like, expected)
        rivals = {name: torch_step(net, given, target) for name, (net, given) in nets.items()}
        rivals |= {"legacy": legacy_step(model, x, target), "ours": legacy_step(compiled, x, target)}
    else:
        require_alike(row.model, expected, torch_forward(twin, x)())
        rivals = {name: torch_forward(net, given) for name, (net, given) in nets.items()}
        rivals |= {"legacy": lambda: model.forward(x), "ours": lambda: compiled.forward(x)}
    rivals = {name: rivals[name] for name in COLUMNS[device] if name in rivals}
    for call in rivals.values():
        for _ in range(3 if device == "cuda" else 1):
            call()
    return rivals


def measure(row: Row, device: str, rounds: int, parent: Connection) -> None:
    warnings.simplefilter("error", CompileWarning)
    rivals = rivals_of(row, device)
    parent.send("ready")
    parent.recv()
    times = interleaved(rivals, rounds, 0.02, torch.cuda.synchronize if device == "cuda" else int)
    best = min(times.keys() & {"eager", "compiled"}, key=lambda name: statistics.median(times[name]))
    cells = [milliseconds(times[name]) if name in times else "" for name in COLUMNS[device]]
    cells.append(f"{ratio(times, 'ours', best):.2f}")
    parent.send(f"| {row.model}, batch {row.batch} | {row.task} | {' | '.join(cells)} |")


def run_together(rows: list[Row], options: argparse.Namespace) -> None:
    context, processes = multiprocessing.get_context("spawn"), {}
    for row in rows:
        pipe, far_end = context.Pipe()
        processes[pipe] = context.Process(target=measure, args=(row, options.device, options.rounds, far_end))
        processes[pipe].start()
        far_end.close()
    deadline, compiling = monotonic() + options.timeout, set(processes)
    while compiling and (done := wait(compiling, max(0, deadline - monotonic()))):
        compiling -= set(done)
    for pipe in compiling:
        processes[pipe].kill()
    for row, (pipe, process) in zip(rows, processes.items(), strict=True):
        try:
            pipe.recv()
            pipe.send("go")
            print(pipe.recv(), flush=True)
        except (EOFError, OSError):
            print(f"| {row.model}, batch {row.batch} | {row.task} | failed, or not compiled in time |", flush=True)
        process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--jobs", type=int, default=1, help="how many rows compile at once")
    parser.add_argument("--timeout", type=float, default=1800, help="the seconds that a row has for compiling")
    options = parser.parse_args()
    machine = torch.cuda.get_device_name() if options.device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    print(f"{machine}, PyTorch {torch.__version__}\n")
    headings = [*map(HEADINGS.get, COLUMNS[options.device]), "Against its rival"]
    print(f"| Model | Task | {' | '.join(headings)} |\n|---|---|{'--:|' * len(headings)}", flush=True)
    rows = [row for name in options.models or MODELS for row in rows_of(name, options.device)]
    for first in range(0, len(rows), options.jobs):
        run_together(rows[first : first + options.jobs], options)


if __name__ == "__main__":
    main()
