"""Loads the CUDA extension and decides whether a tensor goes to it.

if on := launch_for(x):
    cuda.kernel(on, x, ...)  # csrc/casters.h takes each tensor's address, sizes and strides
else:
    twin(x, ...)
"""

import importlib
import warnings
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_compiling

# The device, the stream and the element type: `Launch` in csrc/arguments.h.
Launch = tuple[int, int, int]

_DTYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}


class Status(NamedTuple):
    """The answer of `status`.

    Attributes:
        in_use: Whether the CUDA kernels are in use.
        reason: A phrase that says on which card, or why not.
    """

    in_use: bool
    reason: str


def _load() -> tuple[Any, str | None]:
    try:
        return importlib.import_module("._cuda", __package__), None
    except ModuleNotFoundError:
        return None, "the CUDA extension was not built (reinstall with nvcc on PATH and LEGACY_NN_CUDA=1)"
    except ImportError as error:
        return None, f"the CUDA extension does not load ({error})"


cuda, _load_failure = _load()


def status(device: int | None = None) -> Status:
    """Say whether tensors on a GPU go to our kernels.

    Args:
        device: The index of a CUDA device. The default is the current one.

    Returns:
        `(in_use, reason)`.
    """
    if torch.version.cuda is None:
        return Status(False, "this build of PyTorch has no CUDA")
    if not torch.cuda.is_available():
        return Status(False, "PyTorch finds no CUDA device")
    if _load_failure:
        return Status(False, _load_failure)
    device = torch.cuda.current_device() if device is None else device
    major, minor = torch.cuda.get_device_capability(device)
    card = f"{torch.cuda.get_device_name(device)} (sm_{major}{minor})"
    try:
        cuda.probe(device)
    except RuntimeError as error:
        return Status(False, f"the CUDA extension cannot run on {card} ({error})")
    return Status(True, f"running on {card}")


@cache
def _runs_on(device: int) -> bool:
    in_use, reason = status(device)
    if not in_use:
        warnings.warn(f"legacy_nn is using slower PyTorch operations: {reason}", RuntimeWarning, stacklevel=3)
    return in_use


# These private functions are quicker than their public forms, of which the first costs more than a launch.
_stream = getattr(torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream)
is_tracing = getattr(torch._C, "_is_tracing", torch.jit.is_tracing)
_increment_version = getattr(torch._C, "_increment_version", torch.autograd.graph.increment_version)

# csrc/shortcuts.h. Ask `is_compiling()` first.
shortcuts = cuda and cuda.Shortcuts(Tensor, _runs_on, _stream, is_tracing, _increment_version, _DTYPES)


def has_kernels(tensor: Tensor) -> bool:
    """Whether the kernels run on the tensor's device. The tensor may be a compiler's stand-in."""
    return tensor.is_cuda and _runs_on(tensor.get_device())


def launch_for(tensor: Tensor) -> Launch | None:
    """The first argument of a launcher that works on the floating-point `tensor`, or None if the twin has to.

    Compilers and tracers cannot see through a raw pointer. They get the twin, unless the kernel has an operator.
    """
    if not tensor.is_cuda or is_compiling() or is_tracing():
        return None
    device = tensor.get_device()
    if not _runs_on(device):
        return None
    return device, _stream(device), _DTYPES[tensor.dtype]


def in_type(on: Launch, dtype: torch.dtype) -> Launch:
    return on[0], on[1], _DTYPES[dtype]
