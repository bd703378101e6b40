"""Follows a PyTorch module as it runs, and stops at each call that applies weights to its data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...t7.sharing import storage_key

_CONVOLUTION = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED = ("input", "weight", "bias", "stride", "padding", "output_padding", "groups", "dilation")
_NORM = ("input", "running_mean", "running_var", "weight", "bias", "training", "momentum", "eps")
_TORCH_NORM = ("input", "weight", "bias", "running_mean", "running_var", "training", "momentum", "eps")
_RECURRENT = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
_SEQUENCE_FUNCTIONS = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
# The names of each function's arguments. In any other function, the first constant tensor counts as the weight.
_ARGUMENTS: dict[Callable[..., Any], tuple[str, ...]] = {
    F.linear: ("input", "weight", "bias"),
    F.embedding: ("input", "weight"),
    F.layer_norm: ("input", "normalized_shape", "weight", "bias", "eps"),
    F.group_norm: ("input", "num_groups", "weight", "bias", "eps"),
    **dict.fromkeys((F.conv1d, F.conv2d, F.conv3d), _CONVOLUTION),
    **dict.fromkeys((F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d), _TRANSPOSED),
    **dict.fromkeys((F.batch_norm, F.instance_norm), _NORM),
    **dict.fromkeys((torch.batch_norm, torch.instance_norm), _TORCH_NORM),
    **dict.fromkeys(
        (torch.lstm_cell, torch.gru_cell, torch.rnn_tanh_cell, torch.rnn_relu_cell), ("input", "hx", *_RECURRENT)
    ),
}
SETTINGS = ("stride", "padding", "output_padding", "dilation", "groups", "eps")


@dataclass(eq=False)
class Call:
    """One function applied to data and weights, inside `module`."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    weights: dict[str, Tensor]
    run: Callable[[], Any]
    module: nn.Module
    # The functions without weights that its input went through since the last call with some.
    before: tuple[str, ...] = ()
    # Copies, which only a recording keeps.
    input: Tensor = field(init=False)
    output: Tensor = field(init=False)


class Follower(TorchFunctionMode):
    """Runs a module, and has `handle` make each call with weights. Data is whatever derives from the input."""

    def __init__(self, handle: Callable[[Call], Any]) -> None:
        super().__init__()
        self._handle = handle
        self._modules: list[nn.Module] = []
        # Holding a tensor keeps its address from being used again.
        self._data: dict[Hashable, tuple[Tensor, tuple[str, ...]]] = {}

    def run(self, net: nn.Module, input: Activity) -> tuple[Activity, tuple[str, ...]]:
        """The output, and the functions that it went through since the last call with weights."""
        input = map_tensors(Tensor.clone, input)
        self._mark(input, ())
        with ExitStack() as hooks, torch.no_grad():
            for module in net.modules():
                hooks.enter_context(module.register_forward_pre_hook(lambda module, _: self._modules.append(module)))
                hooks.enter_context(module.register_forward_hook(self._leave))
            with self:
                output = net(input)
        return output, self._history(output)

    def _leave(self, *_: Any) -> None:
        self._modules.pop()

    def _mark(self, value: Any, history: tuple[str, ...]) -> None:
        self._data.update((storage_key(tensor), (tensor, history)) for tensor in tensors_of(value) if tensor.numel())

    def _is_data(self, tensor: Tensor) -> bool:
        return storage_key(tensor) in self._data

    def _history(self, value: Any) -> tuple[str, ...]:
        return next((self._data[storage_key(x)][1] for x in tensors_of(value) if self._is_data(x)), ())

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = tensors_of([args, kwargs])
        if not any(map(self._is_data, tensors)):
            return func(*args, **kwargs)
        history = self._history(tensors)
        if func in _SEQUENCE_FUNCTIONS and isinstance(args[3], bool):
            result = self._layer_by_layer(func, history, *args)
        else:
            names = _ARGUMENTS.get(func, ())
            arguments = dict(zip(names, args, strict=False)) | kwargs
            weights = dict(self._weights(arguments if names else {"weight": tensors}))
            if not weights:
                result = func(*args, **kwargs)
                self._mark(result, (*history[-7:], func.__name__.strip("_")))
                return result
            arguments.setdefault("input", next(filter(self._is_data, tensors)))
            # A trial must not change the data, and `x += bias` would.
            is_trial_safe = bool(names) or not func.__name__.endswith("_")
            call = Call(func, arguments, weights, lambda: func(*args, **kwargs), self._modules[-1], history)
            if not is_trial_safe:
                call.run = lambda: func(args[0].clone(), *args[1:], **kwargs)
            result = self._handle(call)
            result = result if is_trial_safe else func(*args, **kwargs)
        self._mark(result, ())
        return result

    def _weights(self, arguments: dict[str, Any]) -> Iterator[tuple[str, Tensor]]:
        for name, value in arguments.items():
            constants = [x for x in tensors_of(value) if x.is_floating_point() and x.numel() and not self._is_data(x)]
            if constants and name not in ("input", "hx"):
                yield name, constants[0]

    def _layer_by_layer(self, function: Any, history: tuple[str, ...], x: Tensor, hx: Any, *rest: Any) -> Any:
        """A stack of recurrent layers as one call each, with time first, however the two models group them."""
        parameters, has_biases, layers, _, training, both_ways, batch_first = rest
        x, ways, count, states = x.transpose(0, 1) if batch_first else x, 1 + both_ways, len(parameters) // layers, []
        roles = [name for name in _RECURRENT if has_biases or not name.startswith("bias")][: count // ways]
        names = [name + way for way in ("", "_reverse")[:ways] for name in roles]
        for layer in range(layers):
            own = parameters[layer * count : (layer + 1) * count]
            state = map_tensors(lambda h, first=layer * ways: h[first : first + ways], hx)  # type: ignore[misc]
            run = partial(function, x, state, own, has_biases, 1, 0.0, training, both_ways, False)
            weights = dict(zip(names, own, strict=True))
            x, *last = self._handle(Call(function, {"input": x}, weights, run, self._modules[-1], history))
            states.append(last)
        return x.transpose(0, 1) if batch_first else x, *map(torch.cat, zip(*states, strict=True))


class Recording(NamedTuple):
    """A run: each call with weights, the output, and the functions between the last such call and the output."""

    calls: list[Call]
    output: Activity
    last: tuple[str, ...]


def record(net: nn.Module, input: Activity) -> Recording:
    calls = []

    def keep(call: Call) -> Any:
        result = call.run()
        call.input, call.output = call.arguments["input"].clone(), tensors_of(result)[0].clone()
        calls.append(call)
        return result

    return Recording(calls, *Follower(keep).run(net, input))
