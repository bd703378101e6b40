"""Brings a converted model's weights back into the legacy model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import torch
from torch import Tensor

from ..nn.core.module import Module
from ..t7.sharing import storage_key
from ..t7.traversal import holders, tensors_in
from .building import Builder
from .plan.lowering import lower
from .plan.recipe import view_key

# PyTorch counts batches, which Torch7 has no use for.
_UNUSED = "num_batches_tracked"


def fill(model: Module, state: Mapping[str, Tensor], options: dict[str, Any]) -> None:
    """`Module.load_state_dict`."""
    sources, second_biases = _sources(model, options)
    state = _checked(state, sources)
    for key in second_biases:
        first = key.replace("bias_hh", "bias_ih")
        state[first] = state[first] + state[key]
        del sources[key]
    own = {storage_key(tensor) for holder in holders(model) for tensor in tensors_in(holder)}
    writes = [(source, state[key]) for key, source in sources.items() if storage_key(source) in own]
    rearranged = {key: state[key] for key, source in sources.items() if storage_key(source) not in own}
    if any(not torch.equal(value.to(sources[key]), sources[key]) for key, value in rearranged.items()):
        writes = [*_unarranged(model, rearranged, sources, options), *writes]
    with torch.no_grad():
        for target, value in writes:
            target.copy_(value)


def _sources(model: Module, options: dict[str, Any]) -> tuple[dict[str, Tensor], list[str]]:
    """For each key, the tensor of which conversion makes a copy: a view of the model's memory, or one made from it.

    Also the keys of the frozen biases that PyTorch's recurrent layers add to the one that Torch7's have.
    """
    root, conversion = lower(model, **options)
    builder = Builder(conversion)
    state = builder.build(root).state_dict(keep_vars=True)
    originals = builder.originals()
    sources = {key: originals[view_key(copy)] for key, copy in state.items() if not key.endswith(_UNUSED)}
    return sources, [key for key, copy in state.items() if "bias_hh" in key and not copy.requires_grad]


def _checked(state: Mapping[str, Tensor], sources: dict[str, Tensor]) -> dict[str, Tensor]:
    """`state` with every key. A safetensors file has a tied tensor under only one of its names."""
    given: dict[Hashable, str] = {}
    faults = [f"it has no {key}" for key in state if key not in sources and not key.endswith(_UNUSED)]
    for key in (key for key in sources if key in state):
        first = given.setdefault(view_key(sources[key]), key)
        if state[key].shape != sources[key].shape:
            faults.append(f"its {key} is {tuple(sources[key].shape)}, not {tuple(state[key].shape)}")
        elif first != key and not torch.equal(state[key], state[first]):
            faults.append(f"its {key} and {first} are one tensor, but their values differ")
    faults += [f"its {key} is missing" for key, source in sources.items() if view_key(source) not in given]
    if faults:
        more = f"; and {len(faults) - 6} more" * (len(faults) > 6)
        raise ValueError(f"this is not the state dict of the model's conversion: {'; '.join(faults[:6])}{more}")
    return {key: state[given[view_key(source)]].detach() for key, source in sources.items()}


def _unarranged(
    model: Module, state: dict[str, Tensor], sources: dict[str, Tensor], options: dict[str, Any]
) -> list[tuple[Tensor, Tensor]]:
    """Each parameter's new value. Recurrent layers' gates change places, which a model of serial numbers shows."""
    numbered = model.clone().to("cpu", torch.float64)
    weights, serials = model.parameters()[0], numbered.parameters()[0]
    # No weight is likely to be this large, so an element that keeps its value in the numbered model is a constant.
    first = count = 1 << 40
    for serial in serials:
        serial.copy_(torch.arange(count, count := count + serial.numel()).view(serial.shape))
    values = torch.zeros(count - first, dtype=torch.float64)
    for serial, weight in zip(serials, weights, strict=True):
        values[serial.long() - first] = weight.to(values)
    places, _ = _sources(numbered, options)
    for key, value in state.items():
        place, before, after = places[key], sources[key].to(values), value.to(values)
        is_constant = place == before
        if not torch.equal(after[is_constant], before[is_constant]):
            raise ValueError(f"{key} has changed where the model has no parameter")
        values[place[~is_constant].long() - first] = after[~is_constant]
    return [(weight, values[serial.long() - first]) for serial, weight in zip(serials, weights, strict=True)]
