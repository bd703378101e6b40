"""Runs copies of a Lua layer for their results, on inputs that try it in several ways."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.errors import LayerError
from ..plan.recipe import view_key
from .parts import Twin


class SameDraws(TorchFunctionMode):
    """Seeds the generator before every call. Two programs then draw alike, even if one makes draws that it ignores."""

    def __init__(self, input: Activity) -> None:
        super().__init__()
        devices = {tensor.device.index for tensor in tensors_of(input) if tensor.is_cuda}
        self._generators = [torch.default_generator, *(torch.cuda.default_generators[index] for index in devices)]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        for generator in self._generators:
            generator.manual_seed(1)
        return function(*args, **(options or {}))


def copy_of(activity: Activity) -> Activity:
    return map_tensors(lambda tensor: tensor.detach().clone(memory_format=torch.contiguous_format), activity)


def noise_like(activity: Activity, spread: float) -> Activity:
    """Normal noise in place of floating-point tensors. Indices and masks stay."""
    return map_tensors(lambda x: spread * torch.randn_like(x) if x.is_floating_point() else x.clone(), activity)


def shuffled(activity: Activity) -> Activity:
    """Other values of the same kind: each tensor's own in another order, and a little changed unless they are whole."""

    def shuffle(x: Tensor) -> Tensor:
        x = x.flatten()[torch.randperm(x.numel(), device=x.device)].view(x.shape)
        return x if not x.is_floating_point() or x.equal(x.round()) else x * (1 - torch.rand_like(x) / 4)

    return map_tensors(shuffle, activity)


def aligned(input: Activity, gradInput: Activity) -> Activity:
    """`gradInput` in the form of `input`, with None where Lua gave no gradient that fits."""
    if isinstance(input, list):
        entries = gradInput if isinstance(gradInput, list) else []
        return [aligned(item, entries[i] if i < len(entries) else None) for i, item in enumerate(input)]
    if isinstance(input, Tensor) and isinstance(gradInput, Tensor) and input.is_floating_point():
        return gradInput if gradInput.numel() == input.numel() > 0 else None
    return None


class Gradients(NamedTuple):
    gradOutput: Activity
    # As `aligned` gives it.
    gradInput: Activity
    # By the `view_key` of each parameter of the original layer.
    parameters: dict[Hashable, Tensor]
    changes_parameters: bool


def forward(twin: Twin, input: Activity) -> Activity:
    """A copy of the output, or None if Lua rejects `input`, which it may change."""
    try:
        with SameDraws(input):
            return copy_of(twin.layer.forward(input))
    except LayerError:
        return None


def backward(twin: Twin, input: Activity, gradOutput: Activity) -> Gradients | None:
    """The gradients after a `forward`, or None if Lua's backward fails. The parameters stay as they are."""
    weights = [weight for weight, _ in twin.pairs]
    before = copy_of(weights)
    try:
        with SameDraws(input):
            gradInput = twin.layer.backward(input, copy_of(gradOutput), 1)
    except RuntimeError:
        return None
    changes = not all(map(torch.equal, weights, before))
    for weight, value in zip(weights, before, strict=True):
        weight.copy_(value)
    sums: dict[Hashable, Any] = {}
    for (weight, _), (_, gradient) in zip(twin.parts.pairs, twin.pairs, strict=True):
        sums[view_key(weight)] = sums.get(view_key(weight), 0) + gradient.reshape(weight.shape)
    return Gradients(gradOutput, copy_of(aligned(input, gradInput)), sums, changes)


def digest(twin: Twin, input: Activity, with_backward: bool) -> str | None:
    """Equal for runs with equal results, and None for one that fails."""
    input = copy_of(input)
    results = [output := forward(twin, input)]
    if with_backward and output is not None:
        gradients = backward(twin, input, map_tensors(lambda y: y.new_ones(y.shape) + y.cos().to(y), output))
        results.append(gradients and [gradients.gradInput, list(gradients.parameters.values())])
    if any(result is None for result in results):
        return None
    return repr(map_tensors(lambda y: (y.shape, hash(y.double().cpu().numpy().tobytes())), results))
