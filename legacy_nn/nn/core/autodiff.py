"""Backward by recomputing forward under autograd.

Keeping forward's graph would break legal Torch7 code, such as `forward(a); forward(b); backward(a, g)`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor

from .activity import Activity, map_tensors, paired, tensors_of


class _Progress(threading.local):
    differentiating = False
    replays = True


_progress = _Progress()


def refuse_inside_formula(input: Activity) -> None:
    """A layer's `forward` leaves no graph, so a formula that called it would silently lose that gradient."""
    if _progress.differentiating and any(tensor.requires_grad for tensor in tensors_of(input)):
        raise ValueError("a formula cannot run another layer: derive from nn.CustomContainer to hold a network")


def _leaf(tensor: Tensor, differentiate: bool) -> Tensor:
    # Autograd cannot keep tensors that were made under inference_mode.
    leaf = tensor.clone() if tensor.is_inference() else tensor.detach()
    return leaf.requires_grad_(differentiate and leaf.is_floating_point())


def constant(activity: Activity) -> Activity:
    """`activity` in a form that a recomputation can use without differentiating it."""
    return map_tensors(lambda tensor: _leaf(tensor, False), activity)


@contextmanager
def substituted(owner: Any, fields: dict[str, Any]) -> Iterator[None]:
    """Give `owner` other values for some fields, for a while."""
    attributes = vars(owner)
    before = {name: attributes[name] for name in fields if name in attributes}
    attributes.update(fields)
    try:
        yield
    finally:
        for name in fields:
            attributes.pop(name, None)
        attributes.update(before)


def without_replay() -> AbstractContextManager[None]:
    """For a compiler's run of a model, in which nothing is really drawn."""
    return substituted(_progress, {"replays": False})


def _generator(input: Activity) -> torch.Generator:
    device = next((tensor.device for tensor in tensors_of(input) if tensor.is_cuda), None)
    return torch.default_generator if device is None else torch.cuda.default_generators[device.index]


def generator_state(input: Activity) -> bytes:
    """The state of the generator from which a function of `input` would draw."""
    return _generator(input).get_state().numpy().tobytes() if _progress.replays else b""


def replayed(formula: Callable[[Activity], Activity], input: Activity, state: bytes | None) -> Activity:
    """`formula(input)` with the draws that it made from `state`. Without a state it must draw nothing."""
    if not _progress.replays:
        return formula(input)
    generator = _generator(input)
    present = generator.get_state()
    if state is None:
        output = formula(input)
        # Another thread may have drawn meanwhile, so only a different result proves that the formula did.
        if not torch.equal(present, generator.get_state()) and not _same(output, formula(input)):
            raise ValueError("backward needs the draw of a forward, which only an nn.Replayed keeps for its formula")
        return output
    generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    try:
        return formula(input)
    finally:
        generator.set_state(present)


def _same(first: Activity, second: Activity) -> bool:
    pairs = zip(tensors_of(first), tensors_of(second), strict=True)
    return all(torch.equal(one.nan_to_num(), other.nan_to_num()) for one, other in pairs)


def gradients(
    owner: Any,
    compute: Callable[[Activity], Activity],
    input: Activity,
    gradOutput: Activity,
    of_input: bool = True,
    parameters: Sequence[Tensor] = (),
) -> tuple[Activity, list[Tensor]]:
    """The gradients of `compute(input)` for the input and for `parameters`, which are fields of `owner`."""
    with torch.inference_mode(False), torch.enable_grad():
        leaves = {id(parameter): _leaf(parameter, True) for parameter in parameters}

        def stand_in(tensor: Tensor) -> Tensor:
            return leaves[id(tensor)] if id(tensor) in leaves else _leaf(tensor, False)

        fields = {
            name: map_tensors(stand_in, value)
            for name, value in vars(owner).items()
            if any(id(tensor) in leaves or tensor.is_inference() for tensor in _shallow_tensors(value))
        }
        x = map_tensors(lambda tensor: _leaf(tensor, of_input), input)
        with substituted(owner, fields), substituted(_progress, {"differentiating": True}):
            pairs = [pair for pair in paired(compute(x), gradOutput) if pair[0].requires_grad]
        sources = [leaf for leaf in (*tensors_of(x), *leaves.values()) if leaf.requires_grad]
        found: dict[int, Tensor | None] = {}
        if pairs and sources:
            outputs, seeds = zip(*pairs, strict=True)
            results = torch.autograd.grad(outputs, sources, [_leaf(seed, False) for seed in seeds], allow_unused=True)
            found = dict(zip(map(id, sources), results, strict=True))

    def gradient(leaf: Tensor) -> Tensor:
        result = found.get(id(leaf))
        return torch.zeros_like(leaf) if result is None else result

    return map_tensors(gradient, x) if of_input else None, [gradient(leaves[id(p)]) for p in parameters]


def _shallow_tensors(field: Any) -> list[Tensor]:
    return [item for item in (field if isinstance(field, list) else [field]) if isinstance(item, Tensor)]
