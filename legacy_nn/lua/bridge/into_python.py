"""Lua's calls of our Python layers, with the conventions of Torch7's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ... import nn
from ...nn.core.activity import Activity, map_tensors, tensors_of
from ...nn.core.base import Layer
from ...nn.core.container import Container
from ...nn.core.criterion import Criterion
from ...nn.core.interception import INTERCEPTOR, PASSES
from ...nn.core.module import Module, Pass
from ...nn.core.printing import to_the_letter
from ...nn.spatial.batch_norm import as_last_release
from ...packages._shared.sequence_layer import SequenceLayer
from ...packages.rnn import AbstractRecurrent
from ...t7.layout import tensor_type
from ...t7.sharing import storage_key
from ..crossing import current
from .instances import BARE, LuaInstance
from .into_lua import RESULT_FIELDS

if TYPE_CHECKING:
    from ..runtime import Runtime

# What Torch7's base classes have. Lua code uses other names, such as `layer` and `features`, for fields of its own.
BASE_METHODS = frozenset(
    """accGradParameters accUpdateGradParameters add apply applyToModules backward backwardUpdate clearState clone
    evaluate findModules forward getParameters insert listModules parameters remove replace reset share size training
    type updateGradInput updateOutput updateParameters zeroGradParameters""".split()  # noqa: SIM905
)
SPECIAL_NAMES = {
    "__init": "__init__",
    "__call__": "__call__",
    "__len__": "__len__",
    "__tostring__": "__repr__",
    "__unm__": "__neg__",
}
_BASES = (Layer, Module, Container, Criterion, *BARE.values())
# In Torch7, `parent.backward` of these does not call a subclass's updateGradInput and accGradParameters.
_WITH_OWN_BACKWARD = (nn.Sequential, nn.Concat, nn.DepthConcat, nn.ConcatTable, nn.BatchNormalization, SequenceLayer)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def method_for_lua(runtime: Runtime, cls: type, name: str) -> Any:
    """The Lua function for the method `name` of `cls`, or None if Lua should not see one."""
    method = getattr(cls, SPECIAL_NAMES.get(name, name), None)
    if not inspect.isfunction(method) or (name not in SPECIAL_NAMES and (name[0] == "_" or name == "formula")):
        return None
    is_general = any(getattr(base, name, None) is method for base in _BASES if issubclass(cls, base))
    if is_general and name not in SPECIAL_NAMES and name not in runtime.classes.base_methods:
        return None
    if name == "type":
        return runtime.function(partial(_cast, runtime, method))
    special: Any = {"__init": _construct, "parameters": _parameters}.get(name)
    if method is Container.add and not issubclass(cls, nn.Sequential):
        return for_lua(runtime, method, _add_unless_nil)
    if name == "__tostring__":
        return for_lua(runtime, method, partial(to_the_letter, method))
    if method is Module.backward and issubclass(cls, _WITH_OWN_BACKWARD):
        method = _backward_in_one_pass
    if issubclass(cls, nn.BatchNormalization) and name in (*RESULT_FIELDS, "accGradParameters"):
        # Instance normalisation runs one of these by itself, on one image, and the last nn silently broke it.
        method = as_last_release(False)(method)
    if name in PASSES:
        run = partial(_intercepted, name, method)
        return for_lua(runtime, method, partial(_reusing, RESULT_FIELDS[name], run) if name in RESULT_FIELDS else run)
    return for_lua(runtime, method, special and partial(special, runtime, method))


def for_lua(runtime: Runtime, function: Callable[..., Any], around: Callable[..., Any] | None = None) -> Any:
    """A Lua function for `function`, which is called through `around` if that is given."""
    values, run = runtime.values, around or function
    parameters = inspect.signature(function).parameters.values()
    defaults = [None if p.default is p.empty else p.default for p in parameters if p.kind in _POSITIONAL]
    most = None if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(defaults)

    def call(*arguments: Any) -> Any:
        # As in Lua, nil asks for the default, and arguments too many are dropped.
        given = zip_longest(map(values.to_python, arguments[:most]), defaults)
        return values.results(run(*[default if value is None else value for value, default in given]))

    return runtime.function(call)


def _add_unless_nil(container: Container, module: Module | None) -> Container:
    """Torch7's containers, Sequential apart, only appended, so nil added nothing. OpenNMT and densecap rely on it."""
    return container if module is None else Container.add(container, module)


def _backward_in_one_pass(module: Module, input: Activity, gradOutput: Activity, scale: float = 1) -> Activity:
    if isinstance(module, LuaInstance) and "backward" in module._lua_methods:
        return module._serve(input, gradOutput, Pass("backward", True, scale))
    return Module.backward(module, input, gradOutput, scale)


def _construct(runtime: Runtime, initialise: Callable[..., None], layer: Any, *arguments: Any) -> None:
    runtime.classes.apply_settings(layer)
    with runtime.torch.as_default():
        initialise(layer, *arguments)
        if isinstance(layer, LuaInstance):
            layer._constructed()
    if isinstance(layer, Layer) and (device := runtime.torch.placement()[1]) != "cpu":
        Layer.to(layer, device)
    runtime.classes.constructed(layer)


def _cast(
    runtime: Runtime, method: Callable[..., Any], proxy: Any, name: Any = None, cache: Any = None, *_: Any
) -> Any:
    layer = runtime.values.to_python(proxy)
    if name is None:
        return method(layer)
    dtype, device = runtime.torch.placement(name)
    method(layer, tensor_type(dtype, device != "cpu"), None if cache is None else runtime.host.cast_cache(cache))
    return proxy


def _parameters(runtime: Runtime, method: Callable[..., Any], module: Module) -> Any:
    weights, gradients = method(module)
    return (weights, gradients) if weights or isinstance(module, Container) else ()


def _intercepted(name: str, method: Callable[..., Any], layer: Layer, *arguments: Any) -> Activity:
    # For a layer that computes in Lua, this is a call of its parent's method, and so only a part of what it does.
    if (intercept := INTERCEPTOR.get()) and not layer._computes_in_lua:
        return intercept(layer, name, partial(method, layer, *arguments), arguments)
    return method(layer, *arguments)


def _reusing(field: str, method: Callable[..., Any], layer: Layer, *arguments: Any) -> Activity:
    """Run `method`, and give its result in the tensors that the last call gave, as Torch7's buffers would."""
    own = vars(layer)
    first = own.get(field)
    result = method(layer, *arguments)
    # A layer that gives a tensor or a table has separate buffers for the two.
    place = f"_py_reused_{field}" if isinstance(result, Tensor) else f"_py_reused_{field}_table"
    before = own.get(place, ())
    if not before and isinstance(first, Tensor) and not first.numel():
        before = (first,)
    is_stored = own.get(field) is result
    given = set(map(storage_key, tensors_of(arguments)))
    kept = set(map(storage_key, tensors_of(list(_kept_results(layer, field)))))
    buffers: list[Tensor | None] = []

    def buffered(new: Tensor) -> Tensor:
        if field == "gradInput":
            # Our gradients may be views of each other or of gradOutput. Lua expects memory that it can write into.
            if storage_key(new) in given or not new.is_contiguous():
                new = new.clone(memory_format=torch.contiguous_format)
            given.add(storage_key(new))
        if storage_key(new) in (kept if field == "gradInput" else kept | given):
            buffers.append(None)
            return new
        old = before[len(buffers)] if len(buffers) < len(before) else None
        fits = old is not None and (old.dtype, old.device) == (new.dtype, new.device)
        buffers.append(buffer := old.set_(new) if fits else new.detach())  # type: ignore[union-attr,call-overload]
        return buffer  # type: ignore[no-any-return]

    result = map_tensors(buffered, result)
    own[place] = (*buffers, *before[len(buffers) :])
    if is_stored:
        own[field] = result
    if field == "output" and (held := current().values.held_outputs):
        held.refresh()
    return result


def _kept_results(layer: Layer, field: str) -> Iterator[Activity]:
    """The results of the layers inside `layer` that may outlast the next call: a step's, and those of Lua's own."""
    pending: list[Any] = [layer]
    while pending:
        module = pending.pop()
        if isinstance(module, AbstractRecurrent | LuaInstance):
            yield getattr(module, field, None)
        elif isinstance(modules := vars(module).get("modules"), Sequence):
            pending += modules
