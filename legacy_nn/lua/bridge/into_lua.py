"""Python's calls of methods that run in Lua, with the conventions of our own layers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.base import Layer
from ...nn.core.errors import located
from ...nn.core.module import Module
from ...t7.errors import printable
from ...t7.layout import tensor_type
from ...t7.sharing import storage_key
from ...t7.traversal import holders, tensors_in
from ..crossing import RUNNING
from ..errors import LuaError
from .instances import Returned

if TYPE_CHECKING:
    from ..runtime import Runtime

RESULT_FIELDS = {"forward": "output", "updateOutput": "output", "backward": "gradInput", "updateGradInput": "gradInput"}
CASTS = ("type", "float", "double", "cuda", "cudaHalf", "cudaDouble")
_TAKING_GRADIENTS = ("backward", "updateGradInput", "accGradParameters", "accUpdateGradParameters", "backwardUpdate")
# Ours return the layer, so that calls can be chained.
_CHAINED = (*CASTS, "training", "evaluate", "clearState", "reset", "share")


def call_function(runtime: Runtime, arguments: Sequence[Any], *function: Any) -> Any:
    """Run `function`, a Lua function and its first arguments."""
    with _outermost(runtime, arguments):
        return runtime.values.call(*function, *arguments)


def call_method(runtime: Runtime, owner: Any, name: str, arguments: Sequence[Any], *function: Any) -> Any:
    """Run `function`, a Lua function and its first arguments, as the method `name` of `owner`."""
    if isinstance(owner, Module) and name in _TAKING_GRADIENTS and len(arguments) > 1:
        arguments = [arguments[0], _own_gradient(owner, arguments[1]), *arguments[2:]]
    if name in CASTS and isinstance(owner, Layer):
        arguments = [_cast_argument(runtime, argument) for argument in arguments]
    with _outermost(runtime, None if name in CASTS else [vars(owner).get("weight"), *arguments, owner]):
        given = arguments
        if any(tensor.is_inference() for tensor in tensors_of(arguments)):
            given = map_tensors(Tensor.clone, arguments)
        try:
            result = runtime.values.call(*function, owner, *given)
        except LuaError as error:
            if name in ("forward", "backward") and isinstance(owner, Layer):
                raise located(error, owner, input=next(iter(arguments), None))  # noqa: B904
            raise
        return _conventional(owner, name, given, result)


def _cast_argument(runtime: Runtime, argument: Any) -> Any:
    if isinstance(argument, dict):
        runtime.host.cast_cache(cache := runtime.table(), argument)
        return cache
    return tensor_type(argument) if isinstance(argument, torch.dtype) else argument


def _own_gradient(module: Module, gradOutput: Activity) -> Activity:
    """A gradOutput that Lua may write into. Torch7 gave each layer its own, where ours share and expand them."""
    # What the last call wrote into it is there for the next, as from updateGradInput to accGradParameters.
    last = vars(module).pop("_py_gradients", ())
    changed = {id(given): copy for given, copy, version in last if copy._version != version}
    copies = []

    def own(given: Tensor) -> Tensor:
        if id(given) in changed:
            return changed[id(given)]
        with torch.inference_mode(False):
            copy = given.clone(memory_format=torch.contiguous_format)
        copies.append((given, copy, copy._version))
        return copy

    result = map_tensors(own, gradOutput)
    vars(module)["_py_gradients"] = tuple(copies)
    return result


@contextmanager
def _outermost(runtime: Runtime, values: Sequence[Any] | None) -> Iterator[None]:
    """Unless Lua is running already: no autograd, and new tensors of the type and device of those in `values`."""
    with ExitStack() as stack:
        if RUNNING.get(None) is not runtime:
            stack.enter_context(runtime.classes.turns)
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            if values is not None:
                stack.enter_context(_working_like(runtime, _prototype(values)))
        yield


def _prototype(values: Sequence[Any]) -> Tensor:
    tensors = (tensor for value in values for holder in holders([value]) for tensor in tensors_in(holder))
    found = next((tensor for tensor in tensors if tensor.is_floating_point()), None)
    return torch.empty(0) if found is None else found


@contextmanager
def _working_like(runtime: Runtime, prototype: Tensor) -> Iterator[None]:
    state, set_type = runtime.torch, runtime.globals.torch["setdefaulttensortype"]
    before = state.default_type, state.only_device
    state.only_device = str(prototype.device)
    runtime.call(set_type, tensor_type(prototype.dtype, prototype.is_cuda))
    try:
        yield
    finally:
        runtime.call(set_type, before[0])
        state.only_device = before[1]


def _conventional(owner: Any, name: str, arguments: Sequence[Any], result: Any) -> Any:
    if name == "__tostring__":
        return "\n".join(printable(line, len(line)) for line in str(result).split("\n"))
    if name in ("parameters", "getParameters"):
        parts = result if type(result) is tuple else (result, None)
        return tuple([] if part is None else part for part in parts) if isinstance(owner, Module) else result
    if name in ("accGradParameters", "accUpdateGradParameters") and isinstance(owner, Module):
        return None
    if name in _CHAINED and isinstance(owner, Layer):
        return owner if result is None else result
    if name not in RESULT_FIELDS or not isinstance(owner, Layer):
        is_module = isinstance(owner, Module) and tensors_of(result)
        return _copied(result, [arguments, owner.parameters() if is_module else ()])
    field = RESULT_FIELDS[name]
    buffer = vars(owner).get(field)
    if type(result) is tuple and name.startswith("update"):
        result = result[0]
    copy = _copied(buffer if result is None else result, arguments)
    vars(owner)[f"_py_{field}"] = Returned(copy, buffer)
    return copy


def _copied(result: Any, kept: Activity) -> Any:
    """`result` in memory that Lua will not write into again. What shares memory with `kept` goes on sharing it."""
    if not (tensors := tensors_of(result)):
        return result
    shared = {storage_key(tensor) for tensor in tensors_of(kept)}
    copies = {id(tensor): tensor.detach() if storage_key(tensor) in shared else tensor.clone() for tensor in tensors}
    copy = map_tensors(lambda tensor: copies[id(tensor)], result)
    return tuple(copy) if type(result) is tuple else copy
