"""cutorch. Without a GPU it has one device, which is the CPU."""

from __future__ import annotations

import os
from typing import Any

import torch
from torch import cuda

from ..runtime import Runtime

_NO_EFFECT = "reserveStreams reserveBlasHandles setStream setDefaultStream setBlasHandle setHeapTracking streamWaitFor"


def _on_gpu(runtime: Runtime) -> dict[str, Any]:
    def index(device: int | None) -> int:
        return cuda.current_device() if device is None else device - 1

    def properties(device: int) -> Any:
        card, (free, total) = cuda.get_device_properties(device - 1), cuda.mem_get_info(device - 1)
        found = {"name": card.name, "major": card.major, "minor": card.minor}
        return runtime.table(found | {"freeGlobalMem": free, "totalGlobalMem": total})

    return {
        "getDeviceCount": cuda.device_count,
        "getDevice": lambda: cuda.current_device() + 1,
        "setDevice": lambda device: cuda.set_device(int(device) - 1),
        "getDeviceProperties": properties,
        "getMemoryUsage": lambda device=None: cuda.mem_get_info(index(device)),
        "synchronize": lambda: cuda.synchronize(),
        "manualSeed": lambda seed: cuda.manual_seed(int(seed)),
        "manualSeedAll": lambda seed: cuda.manual_seed_all(int(seed)),
        "initialSeed": cuda.initial_seed,
        "seed": cuda.seed,
        "getRNGState": lambda: cuda.get_rng_state(),
        "setRNGState": lambda state: cuda.set_rng_state(state),
    }


def _on_cpu(runtime: Runtime) -> dict[str, Any]:
    def memory(*_: Any) -> tuple[int, int]:
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return total, total

    def properties(_: int) -> Any:
        free, total = memory()
        return runtime.table({"name": "CPU", "major": 0, "minor": 0, "freeGlobalMem": free, "totalGlobalMem": total})

    return {
        **dict.fromkeys(_on_gpu(runtime), lambda *_: None),
        **dict.fromkeys(("getDeviceCount", "getDevice"), lambda: 1),
        "getDeviceProperties": properties,
        "getMemoryUsage": memory,
        "getRNGState": lambda: torch.empty(0, dtype=torch.uint8),
    }


def load(runtime: Runtime) -> Any:
    functions = _on_gpu(runtime) if runtime.torch.cuda_device() == "cuda" else _on_cpu(runtime)
    functions |= dict.fromkeys(_NO_EFFECT.split(), lambda *_: None)
    return runtime.run_shipped("rocks/cutorch.lua", runtime.functions(functions))
