"""Times our kernels beside the originals, eager and compiled PyTorch and the floor, and prints a Markdown table.

Run `python -m benchmarks.kernels` from the project's root. Each module here that has `cases()` adds rows.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from types import ModuleType

import torch

from legacy_nn import kernels

from .timing import Case, Rivals, asking_for, copy_rate, gemm_rate, measure

# TF32 cannot meet the recordings' tolerances.
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def all_cases() -> dict[str, Case]:
    names = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]) if found.name != "__main__"]
    modules = [importlib.import_module(f".{name}", __package__) for name in names]
    return {case.name: case for module in modules if hasattr(module, "cases") for case in module.cases()}


def by_name(rivals: Rivals | None) -> dict:
    return rivals if isinstance(rivals, dict) else {"": rivals} if rivals else {}


def compiled(case: Case) -> dict:
    torch.compiler.reset()
    return {name: torch.compile(function, dynamic=False) for name, function in by_name(case.compiled).items()}


def fill_compile_cache(name: str) -> None:
    case = all_cases()[name]
    with asking_for(case.unit):
        buffers = case.buffers()
        for function in (*by_name(case.ours).values(), *compiled(case).values()):
            function(*buffers)


def number(microseconds: float | None) -> str:
    return "" if microseconds is None else f"{microseconds:,.{1 if microseconds < 100 else 0}f}"


def row(case: Case, drivers: ModuleType | None, with_compiled: bool) -> list[str]:
    torch.compiler.reset()
    sets = case.buffer_sets()

    def cell(rivals: Rivals) -> str:
        times = {name: measure([partial(f, *buffers) for buffers in sets]) for name, f in by_name(rivals).items()}
        return ", ".join(f"{number(time)} {name}".strip() for name, time in times.items())

    with asking_for(case.unit):
        ours, eager, original = cell(case.ours), cell(case.eager), ""
        after_compiling = cell(compiled(case)) if with_compiled else ""
    if drivers and case.original:
        original = number(measure([case.original(drivers, *buffers) for buffers in sets]))
    return [case.name, ours, original, eager, after_compiling, number(case.floor())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="which rows to time, such as 'window_gate*'")
    parser.add_argument("--originals", type=Path, help="the folder of originals.py, which drives the original sources")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to start")
    options = parser.parse_args()
    if not (status := kernels.status()).in_use:
        sys.exit(status.reason)
    cases = [case for name, case in all_cases().items() if any(fnmatch(name, glob) for glob in options.globs)]
    drivers = None
    if options.originals:
        sys.path.insert(0, str(options.originals))
        drivers = importlib.import_module("originals")
    if not options.no_compile:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # The pool is parallel already.
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            list(
                pool.map(
                    fill_compile_cache,
                    [case.name for case in cases if case.compiled or "compiled" in by_name(case.ours)],
                )
            )

    rates = ", ".join(f"{unit} {gemm_rate(unit) / 1e6:.0f}" for unit in ("float32", "tf32", "bfloat16"))
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, copy {copy_rate() / 1e6:.2f} TB/s, "
        f"GEMM {rates} TFLOP/s. Microseconds per call.\n\n"
        "| operation, shape | ours | original | eager | compiled | floor |\n|---|--:|--:|--:|--:|--:|"
    )
    for case in cases:
        print("|", " | ".join(row(case, drivers, not options.no_compile)), "|", flush=True)
