"""Python's calls of methods that run in Lua, with the conventions of our own layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.base import Layer
from ...nn.core.errors import located
from ...nn.core.interception import INTERCEPTOR, PASSES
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
    return _run(runtime, arguments, *function, *arguments)


def call_method(runtime: Runtime, owner: Any, name: str, arguments: Sequence[Any], *function: Any) -> Any:
    """Run `function`, a Lua function and its first arguments, as the method `name` of `owner`."""
    if name in PASSES and (intercept := INTERCEPTOR.get()):
        return intercept(owner, name, partial(_call_method, runtime, owner, name, arguments, *function), arguments)
    return _call_method(runtime, owner, name, arguments, *function)


def _call_method(runtime: Runtime, owner: Any, name: str, arguments: Sequence[Any], *function: Any) -> Any:
    if torch.is_inference_mode_enabled():
        # Lua goes on writing into its buffers afterwards, which inference tensors forbid.
        with torch.inference_mode(False):
            return _call_method(runtime, owner, name, map_tensors(Tensor.clone, arguments), *function)
    if name in _TAKING_GRADIENTS and isinstance(owner, Module) and len(arguments) > 1:
        arguments = [arguments[0], _own_gradient(owner, arguments[1]), *arguments[2:]]
    if name in CASTS and isinstance(owner, Layer):
        arguments = [_cast_argument(runtime, argument) for argument in arguments]
    is_lending = vars(owner).pop("_py_lends_output", False)
    try:
        like = None if name in CASTS else [vars(owner).get("weight"), *arguments, owner]
        return _conventional(owner, name, arguments, _run(runtime, like, *function, owner, *arguments), is_lending)
    except LuaError as error:
        if name in ("forward", "backward") and isinstance(owner, Layer):
            raise located(error, owner, input=next(iter(arguments), None))  # noqa: B904
        raise


def _run(runtime: Runtime, like: Sequence[Any] | None, *call: Any) -> Any:
    """Unless Lua is running already: no autograd, and new tensors of the type and device of the first in `like`."""
    if RUNNING.get(None) is runtime:
        return runtime.values.call(*call)
    if torch.is_grad_enabled():
        with torch.no_grad():
            return _run(runtime, like, *call)
    with runtime.classes.turns:
        runtime.torch.only_device = None
        if like is not None:
            prototype = _prototype(like)
            name = tensor_type(prototype.dtype, prototype.is_cuda)
            runtime.torch.only_device = str(prototype.device)
            if name != runtime.torch.default_type:
                runtime.call(runtime.globals.torch["setdefaulttensortype"], name)
        return runtime.values.call(*call)


def _prototype(values: Sequence[Any]) -> Tensor:
    for value in values:
        inside = (tensor for holder in holders(value) for tensor in tensors_in(holder))
        for tensor in () if value is None else (value,) if isinstance(value, Tensor) else inside:
            if tensor.is_floating_point():
                return tensor
    return torch.empty(0)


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
        copy = given.clone(memory_format=torch.contiguous_format)
        copies.append((given, copy, copy._version))
        return copy

    result = map_tensors(own, gradOutput)
    vars(module)["_py_gradients"] = tuple(copies)
    return result


def _conventional(owner: Any, name: str, arguments: Sequence[Any], result: Any, is_lending: bool) -> Any:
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
    result = buffer if result is None else result
    copy = result if is_lending else _copied(result, arguments)
    vars(owner)[f"_py_{field}"] = Returned(copy, buffer)
    return copy


def _copied(result: Any, kept: Activity) -> Any:
    """`result` in memory that Lua will not write into again. What shares memory with `kept` goes on sharing it."""
    if not (tensors := tensors_of(result)):
        return result
    shared = {storage_key(tensor) for tensor in tensors_of(kept)}
    copies = {id(x): x.detach() if storage_key(x) in shared else x.detach().clone() for x in tensors}
    copy = map_tensors(lambda tensor: copies[id(tensor)], result)
    return tuple(copy) if type(result) is tuple else copy
