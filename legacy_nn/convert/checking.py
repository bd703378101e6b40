"""Compares a converted model with the legacy one."""

from __future__ import annotations

import torch

from ..checking.replay import Mismatch, relative_error
from ..checking.trial import trial_forward
from ..nn.core.activity import Activity, tensors_of
from ..nn.core.module import Module
from .errors import ConversionError

# Against the largest expected value.
_TOLERANCES = {torch.float64: 1e-6, torch.float32: 1e-4}
_HALF_TOLERANCE = 2e-2


def expected_output(model: Module, input: Activity) -> Activity:
    """What `model` gives in evaluate mode, or None if even that is random. Neither argument changes."""
    outputs: list[Activity] = []
    with torch.random.fork_rng([]):
        before = torch.get_rng_state()
        while not outputs or (len(outputs) == 1 and not torch.equal(before, torch.get_rng_state())):
            outputs.append(trial_forward(model, input))
    return outputs[0] if len(outputs) == 1 or relative_error(*outputs) == 0 else None


def checked_error(got: Activity, want: Activity) -> float:
    """The relative error of `got`. Raises ConversionError if it is more than rounding explains."""
    types = {tensor.dtype for tensor in tensors_of(want) if tensor.is_floating_point()} or {torch.float32}
    tolerance = max(_TOLERANCES.get(dtype, _HALF_TOLERANCE) for dtype in types)
    try:
        error = relative_error(got, want)
    except Mismatch as mismatch:
        raise ConversionError(f"the converted model differs from the loaded one: {mismatch}") from None
    if not error <= tolerance:
        raise ConversionError(
            f"the converted model differs from the loaded one: relative error {error:.1e}, allowed {tolerance:.0e}"
        )
    return error
