"""`transfer`: searches for the match of a port's layers, checks it, and only then fills the port."""

from __future__ import annotations

import copy
import warnings
from contextlib import suppress
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from ...nn.core.activity import Activity, describe, map_tensors, tensors_of
from ...nn.core.module import Module
from ...nn.core.paths import walk
from ...t7.errors import printable
from ...t7.sharing import storage_key
from ...t7.values import typename
from ..building import to_torch
from ..checking import checked_error
from ..directory import layer
from ..errors import ConversionError
from .calls import Follower, Recording, record
from .matching import Difference, Matching, routes

Port = TypeVar("Port", bound=nn.Module)
# Enough for an LSTM step whose eight Linear layers all look alike.
_MOST_RUNS = 600


def transfer(model: Module, port: Port, example: Activity, *, port_example: Activity = None) -> Port:
    """Fill `port`, a PyTorch implementation of the same network, with the weights of `model`, and return it.

    Layers are matched by the values that flow through them, whatever their names and order. A bias that the port lacks
    is folded into a later layer where that is exact. Both are run in evaluate mode, and keep their modes.

    Args:
        model: A legacy module.
        port: Any `torch.nn.Module` of one argument, such as a torchvision ResNet.
        example: An input that both take, such as (1, 3, 224, 224).
        port_example: The same input in the port's form, where that differs, as indices from 0 do.

    Raises:
        ConversionError: It names the first difference between the two. The port is then untouched.
    """
    if not isinstance(port, nn.Module):
        raise TypeError(f"the port must be a torch.nn.Module, not a {type(port).__name__}")
    like = next(port.parameters(), None)
    if like is None:
        raise ConversionError("the port has no parameters to fill")

    def placed(input: Activity) -> Activity:
        return map_tensors(lambda x: x.to(like.device, like.dtype if x.is_floating_point() else None), input)

    net, trial = to_torch(model, example=example).to(like).eval(), copy.deepcopy(port).eval()
    names = {module: f"the port's {name}" if name else "the port" for name, module in trial.named_modules()}
    names |= _layer_names(model, net)
    inputs = [placed([example, example if port_example is None else port_example])]
    if port_example is None:
        noise, wide = (map_tensors(partial(_with_noise, spread=spread), inputs[0][0]) for spread in (0.9, -8))
        inputs = [[noise, noise], *inputs, [wide, wide]]
    # TF32 would blur the values by which layers are recognised.
    with torch.backends.cudnn.flags(enabled=False), torch.inference_mode(False), torch.no_grad():
        filled = _search(net, trial, inputs, names)
    reached = {key[0] for key in filled.filled}  # type: ignore[index]
    if idle := [name for name, weight in trial.named_parameters() if storage_key(weight) not in reached]:
        warnings.warn(
            f"the example never reaches these of the port, which stay as they are: {', '.join(idle)}", stacklevel=2
        )
    port.load_state_dict(trial.state_dict())
    return port


def _with_noise(x: Tensor, spread: float) -> Tensor:
    """An example may be zeros, which tell no layers apart, or miss one side of an activation. Indices stay."""
    if not x.is_floating_point() or bool(((x >= 1) & (x == x.floor())).all() and x.min() < x.max()):
        return x
    return x + torch.rand(x.shape, generator=torch.Generator().manual_seed(0)).to(x) * spread


def _layer_names(model: Module, net: nn.Module) -> dict[nn.Module, str]:
    """For each part of `net`, the innermost legacy layer that it belongs to."""
    parts = []
    for path, _, module in walk(model):
        with suppress(LookupError):
            place = printable(f"the model's {typename(module)}" + f" at {path}" * bool(path))
            parts.append((list(layer(net, path).modules()), place))
    largest_first = sorted(parts, key=lambda part: -len(part[0]))
    names = {module: place for modules, place in largest_first for module in modules}
    return dict.fromkeys(net.modules(), "the model") | names


def _search(net: nn.Module, port: nn.Module, inputs: list[Activity], names: dict[nn.Module, str]) -> Matching:
    """Try the choices among look-alike layers, the latest first. Failing that, report the run that got furthest."""
    (ours, theirs), *others = inputs
    recording = record(net, ours)
    choices: list[int] = []
    failures = []
    for _ in range(_MOST_RUNS):
        matching = Matching(recording.calls, port, choices, names)
        try:
            _fill(port, theirs, recording, matching)
            for pair in others:
                if how := _mismatch(port(map_tensors(Tensor.clone, pair[1])), net(map_tensors(Tensor.clone, pair[0]))):
                    # Following this input shows where the two part, unless they part by too little.
                    other = record(net, pair[0])
                    _fill(port, pair[1], other, Matching(other.calls, port, choices, names))
                    raise Difference(f"the outputs differ on some inputs: {how}")
            return matching
        except Difference as difference:
            failures.append((len(matching.unmatched), str(difference)))
        except RuntimeError as error:
            failures.append((len(matching.unmatched), f"the port fails on the example: {error}"))
        choices = _next_choices(choices, matching.options)
        if not choices:
            break
    raise ConversionError(f"cannot fill the port: {min(failures, key=lambda failure: failure[0])[1]}")


def _next_choices(choices: list[int], options: list[int]) -> list[int]:
    """Count up by one, where each digit has its own number of `options`. Empty after the last."""
    choices = [*choices, *[0] * len(options)][: len(options)]
    while choices and choices[-1] + 1 == options[len(choices) - 1]:
        choices.pop()
    return choices and [*choices[:-1], choices[-1] + 1]


def _fill(port: nn.Module, input: Activity, recording: Recording, matching: Matching) -> None:
    got, ran = Follower(matching.handle).run(port, input)
    if how := _mismatch(got, recording.output):
        since = routes(ran, describe(got), recording.last, describe(recording.output))
        raise Difference(matching.explain_outputs(how, since))


def _mismatch(got: Activity, want: Activity) -> str | None:
    if len(tensors_of(got)) != len(tensors_of(want)):
        return "their numbers are not the same"
    try:
        checked_error(tensors_of(got), tensors_of(want))
    except ConversionError as error:
        return str(error).rpartition(": ")[2]
    return None
