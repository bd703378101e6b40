"""Makes up an input with which to check a conversion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import torch

from ..files.arrays import LOOKUPS, for_model
from ..nn.core.activity import Activity, map_tensors, tensors_of
from ..nn.core.errors import LayerError
from ..nn.core.module import Module
from ..nn.layers.linear import Linear
from ..packages.nngraph import gModule
from ..t7.limits import FREE_EXPANSION
from .trial import trial_copy, trial_forward

_IMAGE_SIZES = (32, 28, 16, 8, 1, 64, 96, 48, 224, 227, 231, 128, 112, 256, 299)


def example_input(model: Module, *shapes: Sequence[int]) -> Activity:
    """An input that a model accepts: noise or, if it rejects that, small indices. The model does not change.

    Args:
        model: A legacy module.
        *shapes: The shape of each input. Without them, likely shapes are tried.

    Returns:
        A tensor or a list of tensors, in the model's type and on its device, or None if no likely shape fits.
    """
    if not shapes:
        return _inferred_input(model)
    blanks = list(map(_blank, shapes))
    return _random_input(model, blanks if len(blanks) > 1 else blanks[0])


def _blank(shape: Sequence[int]) -> torch.Tensor:
    return torch.empty(shape, device="meta")


def _random_input(model: Module, like: Activity) -> Activity:
    """An input with the shapes of `like`: noise or, if the model rejects that, small indices."""
    generator = torch.Generator().manual_seed(0)
    noise = map_tensors(lambda x: torch.rand(x.shape, generator=generator), like)
    whole = map_tensors(lambda x: (x * 2 + 1).floor(), noise)
    errors = []
    # Where indices come with other inputs, all have to be floats.
    for input in (noise, map_tensors(torch.Tensor.long, whole), whole):
        try:
            return _accepted(model, input)
        except LayerError as error:
            errors.append(error)
    raise errors[-1]


def _accepted(model: Module, input: Activity) -> Activity:
    input = for_model(input, model)
    trial_forward(model, input)
    return input


def _likely_shapes(model: Module) -> Iterator[tuple[int, ...]]:
    first = next((layer for layer in model.listModules() if layer._own_parameters()), model)
    fields, weight = vars(first), vars(first).get("weight")
    if isinstance(width := fields.get("inputFrameSize"), int):
        yield from ((2, length, width) for length in _IMAGE_SIZES)
    elif isinstance(planes := fields.get("nInputPlane"), int) and "kT" in fields:
        yield from ((2, planes, depth, size, size) for size in (8, 16, 32, 112) for depth in (4, 8, 16))
    elif isinstance(planes, int):
        yield from ((2, planes, size, size) for size in _IMAGE_SIZES)
    elif isinstance(weight, torch.Tensor) and weight.dim():
        yield from ((2, weight.shape[-1]), (2, 5, weight.shape[-1]), (2, 5), (2, len(weight), 32, 32))


def _step_shapes(graph: gModule) -> list[tuple[int, ...]]:
    """The inputs of one step of a recurrent graph, such as char-rnn's: an index or a vector, and then its states."""
    linears = [layer for layer in graph.listModules() if isinstance(layer, Linear)]
    if not linears:
        return []
    looks_up = any(isinstance(layer, LOOKUPS) for layer in graph.listModules())
    first, state = linears[0].weight.shape[1], linears[-1].weight.shape[1]
    return [(2,) if looks_up else (2, first), *[(2, state)] * (graph.nInputs - 1)]


def _is_plausible(saved: torch.Tensor) -> bool:
    """An expanded tensor can have any shape, however small its file."""
    return 0 < saved.numel() <= max(FREE_EXPANSION, saved.untyped_storage().nbytes())


def _inferred_input(model: Module) -> Activity:
    """An input that the model accepts, or None. The gradInput that was saved has the shape of its last one."""
    saved_gradient = model.gradInput
    model = trial_copy(model).clearState()
    is_telling = tensors_of(saved_gradient) and all(map(_is_plausible, tensors_of(saved_gradient)))
    guesses: list[Activity] = [_blank(shape) for shape in _likely_shapes(model)]
    if isinstance(model, gModule) and model.nInputs > 1:
        guesses = [[_blank(shape) for shape in _step_shapes(model)]]
    # A saved batch may be large, so two of its samples are tried first.
    saved = [map_tensors(lambda x: x[:2], saved_gradient), saved_gradient] if is_telling else []
    accepted = None
    for like in [*saved, *guesses]:
        try:
            input = _random_input(model, like)
        except LayerError:
            continue
        # View takes a picture that is too large for a larger batch.
        outputs = tensors_of(trial_forward(model, input))
        if any(like is each for each in saved) or all(2 in output.shape[:2] for output in outputs):
            return input
        accepted = input if accepted is None else accepted
    return accepted
