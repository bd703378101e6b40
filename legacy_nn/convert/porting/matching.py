"""Finds, for each call of a port, the model's call whose weights make it give the same values."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ...nn.core.activity import describe, tensors_of
from ...t7.sharing import storage_key
from ..plan.recipe import view_key
from .calls import SETTINGS, Call

# Against the largest value. This only tells layers apart: the outputs are checked strictly afterwards.
_NEAR = 2e-3
_NEUTRAL = {"weight": 1, "running_var": 1}


class Difference(Exception):
    """The port is not the model, at least with the choices made so far."""


def _is_near(got: Tensor, want: Tensor, scale: Tensor) -> bool:
    return bool(((got - want).abs() <= max(_NEAR, 8 * torch.finfo(got.dtype).eps) * scale.abs().max()).all())


def _plane_dim(call: Call) -> int:
    """Where the planes, each of which has one bias, are in the call's output."""
    weight = call.weights.get("weight")
    return 1 if weight is None or weight.dim() == 1 else 1 - weight.dim()


class Matching:
    """One run of the port, which fills its weights as it reaches them.

    Layers that get the same input and have the same size cannot be told apart until later. `choices` says which of
    them to take at each such place, and `options` notes how many there were.
    """

    def __init__(self, model: list[Call], port: nn.Module, choices: list[int], names: dict[nn.Module, str]) -> None:
        self.choices, self.options = choices, list[int]()
        self.filled: set[Hashable] = set()
        self.unmatched = list(model)
        self._names = names
        self._learned = set(map(storage_key, port.parameters()))
        self._buffers = set(map(storage_key, port.buffers()))
        # The model's biases for which the port had no place.
        self._dropped: list[Tensor] = []

    def handle(self, call: Call) -> Any:
        owned = self._learned | self._buffers if "running_mean" in call.weights else self._learned
        keys = {view_key(weight) for weight in call.weights.values() if storage_key(weight) in owned}
        if keys <= self.filled:
            return call.run()
        if len(keys) < len(call.weights):
            raise Difference(f"{self._names[call.module]} computes a weight from others, which cannot be filled")
        match = next((candidate for candidate in self.unmatched if self._fits(call, candidate)), None)
        if match is None:
            raise Difference(self._explain(call))
        siblings = [other for other in self.unmatched if other is match or _is_sibling(other, match)]
        if len(siblings) > 1:
            place = len(self.options)
            self.options.append(len(siblings))
            match = siblings[self.choices[place]] if place < len(self.choices) else match
            if not self._fits(call, match):
                raise Difference(self._explain(call))
        self.unmatched.remove(match)
        self.filled |= keys
        if "bias" in match.weights and "bias" not in call.weights:
            self._dropped.append(match.weights["bias"].flatten())
        return call.run()

    def _fits(self, call: Call, candidate: Call) -> bool:
        """Fill `call` from `candidate`, and say whether it then gives the candidate's output."""
        for weights in _arrangements(call, candidate):
            for role, slot in call.weights.items():
                slot[...] = weights[role].reshape(slot.shape) if role in weights else _NEUTRAL.get(role, 0)
            if "running_mean" in call.weights:
                shift = self._shift(call.arguments["input"], candidate.input, 1)
                call.weights["running_mean"].sub_(0 if shift is None else shift)
            got, want = tensors_of(call.run())[0], candidate.output
            if got.numel() != want.numel():
                return False
            if "bias" in weights and "bias" not in call.weights and _plane_dim(candidate) < 0:
                want = (want.movedim(_plane_dim(candidate), -1) - weights["bias"]).movedim(-1, _plane_dim(candidate))
            if _is_near(got, want.reshape(got.shape), candidate.output) or self._takes_up_shift(call, got, want):
                return True
        return False

    def _takes_up_shift(self, call: Call, got: Tensor, want: Tensor) -> bool:
        """A linear map turns a missing bias into another one, unless it pads. Its own bias can make up for that."""
        padding = call.arguments.get("padding", 0)
        is_linear = _plane_dim(call) < 0 and padding in (0, (0,), (0, 0), (0, 0, 0), "valid")
        shift = self._shift(got, want, _plane_dim(call)) if is_linear else None
        if shift is not None and "bias" in call.weights:
            call.weights["bias"].add_(shift)
        return shift is not None

    def _shift(self, got: Tensor, want: Tensor, dim: int) -> Tensor | None:
        """What dropped biases took from each plane, if that is all that sets `got` apart from `want`."""
        if not self._dropped or got.numel() != want.numel():
            return None
        differences = (want.reshape(got.shape) - got).movedim(dim, -1).reshape(-1, got.shape[dim])
        # One value of each plane always differs by a constant, so there only a bias itself will do.
        measured = [differences.double().mean(0).to(got.dtype)] if len(differences) > 1 else []
        known = [bias for bias in self._dropped[-1:] if len(bias) == got.shape[dim] and not measured]
        return next((shift for shift in (*known, *measured) if _is_near(differences, shift, want)), None)

    def _bias_hint(self) -> str:
        return " The port also lacks biases of the model, which can be the cause." * bool(self._dropped)

    def _explain(self, call: Call) -> str:
        name, x = self._names[call.module], call.arguments["input"]
        if not self.unmatched:
            return f"{name} has no counterpart: the model has no more layers with weights"
        fed_alike = [c for c in self.unmatched if c.input.shape == x.shape and self._is_fed_alike(x, c.input)]
        sized_alike = [c for c in fed_alike or self.unmatched[:4] if any(_arrangements(call, c))]
        other = (sized_alike or fed_alike or self.unmatched)[0]
        theirs = self._names[other.module]
        if not fed_alike:
            since = routes(call.before, describe(x), other.before, describe(other.input))
            return f"{name} gets another input than {theirs}. {since}{self._bias_hint()}"
        facts = {key: (_fact(call, key), _fact(other, key)) for key in (*other.weights, *SETTINGS) if key != "bias"}
        unlike = [f"{key} {ours}, not {right}" for key, (ours, right) in facts.items() if ours != right]
        return f"{name} differs from {theirs}: it has " + ("; ".join(unlike) or "another function, or lacks a bias")

    def explain_outputs(self, how: str, routes: str) -> str:
        hints = [routes]
        if self.unmatched:
            hints.insert(0, f"The port has nothing for {self._names[self.unmatched[0].module]}.")
        return " ".join([f"the outputs differ: {how}.", *hints]) + self._bias_hint()

    def _is_fed_alike(self, x: Tensor, input: Tensor) -> bool:
        if not x.is_floating_point():
            return torch.equal(x, input.to(x.dtype))
        return _is_near(x, input, input) or (x.dim() > 1 and self._shift(x, input, 1) is not None)


def routes(port: tuple[str, ...], port_gives: str, model: tuple[str, ...], model_gives: str) -> str:
    ran = [", ".join(functions) or "nothing" for functions in (port, model)]
    return (
        f"Since the last layer with weights, the port ran {ran[0]}, giving {port_gives}, "
        f"and the model ran {ran[1]}, giving {model_gives}."
    )


def _fact(call: Call, key: str) -> Any:
    value = call.arguments.get(key, call.weights.get(key))
    return "x".join(map(str, value.shape)) if isinstance(value, Tensor) else value


def _arrangements(call: Call, candidate: Call) -> Iterator[dict[str, Tensor]]:
    """The candidate's weights, in each way in which the call could hold them."""
    weights = candidate.weights
    shared = weights.keys() & call.weights.keys()
    if ("running_mean" in weights) != ("running_mean" in call.weights) or weights.keys() - {"bias"} - shared:
        return
    if all(weights[role].numel() == call.weights[role].numel() for role in shared):
        yield weights
        # Such as `x @ weight`, in place of a Linear.
        if "weight" in shared and weights["weight"].dim() == 2 and call.function is not candidate.function:
            yield {**weights, "weight": weights["weight"].t()}


def _is_sibling(first: Call, second: Call) -> bool:
    def sizes(call: Call) -> Any:
        return call.function, call.output.shape, [weight.shape for weight in call.weights.values()]

    return sizes(first) == sizes(second) and torch.equal(first.input, second.input)
