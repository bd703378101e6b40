"""`legacy-nn doctor`."""

from __future__ import annotations

import platform
from importlib.util import find_spec

from .. import __version__
from .terminal import say


def doctor() -> None:
    """Say whether the CUDA kernels are in use, and if not, why."""
    import torch

    from .. import kernels

    say(f"legacy_nn {__version__}, Python {platform.python_version()}, PyTorch {torch.__version__}")
    devices = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    for device in devices or [None]:
        status = kernels.status(device)
        place = "" if device is None else f" on cuda:{device}"
        if status.in_use:
            say(f"CUDA kernels{place}: in use: {status.reason}")
        else:
            say(f"CUDA kernels{place}: not in use: {status.reason}. PyTorch's own operations stand in for them.")
    missing = [name for name in ("onnx", "onnxscript", "onnxruntime") if find_spec(name) is None]
    say(f"ONNX export: needs {', '.join(missing)}, from the extra [onnx]" if missing else "ONNX export: available")
