"""`require 'nn'` and its add-on packages, bound to our Python ones."""

from __future__ import annotations

import importlib
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ... import nn
from ...nn.core.base import move
from ...nn.core.flatten import gather, plan
from ...nn.core.registry import classes_named
from ...packages import nngraph
from ...packages.rnn.clones import shared_clone
from ...t7.values import LuaObject
from . import thnn
from .into_python import for_lua

if TYPE_CHECKING:
    from ..runtime import Runtime

# Each rock, our package for it, and the rocks that it requires.
ADD_ONS = {
    "nngraph": ("nngraph", "nn"),
    "cunn": ("cunn", "cutorch nn"),
    "cudnn": ("cudnn", "cunn"),
    "ccn2": ("ccn2", "cunn"),
    "cunnx": ("cunnx", "cunn nnx"),
    "inn": ("inn", "cunn"),
    "nnx": ("nnx", "nn"),
    "dpnn": ("dpnn", "nn"),
    "rnn": ("rnn", "dpnn"),
    # torch/rnn is required as `rnn` too. This name, which no rock had, chooses it where the two differ.
    "rnn2": ("rnn2", "rnn"),
    "torch-rnn": ("torch_rnn", "nn"),
    "stn": ("stn", "nn"),
}
# Lua sees these methods of every module once it has required dpnn, as rnn does.
_ADD_ON_METHODS = """forget remember maxBPTTstep maskZero setZeroMask setStartState getHiddenState setHiddenState
    getGradHiddenState setGradHiddenState reinforce sharedClone stepClone maxParamNorm gradParamClip weightDecay
    updateGradParameters Serial serialMode heavySerial mediumSerial lightSerial"""


def provide(runtime: Runtime) -> None:
    """Let `require` find nn and the packages built on it."""
    runtime.provide("nn", _load_nn)
    for rock in ADD_ONS:
        runtime.provide(rock, partial(_load_add_on, rock=rock))


def publish(runtime: Runtime, cls: type) -> None:
    """Make one of our classes answer to its Torch7 name, unless Lua has defined that name itself."""
    runtime.call(runtime.host.publish_ours, runtime.classes.table_of(cls))


def _publish_all(runtime: Runtime, package: ModuleType) -> None:
    for member in (getattr(package, name) for name in package.__all__):
        if isinstance(member, type) and issubclass(member, LuaObject) and "_typename" in vars(member):
            publish(runtime, member)


def _in_default_type(runtime: Runtime, function: Any) -> Any:
    def call(*arguments: Any) -> Any:
        with runtime.torch.as_default():
            return function(*arguments)

    return for_lua(runtime, function, call)


def _functions_of(runtime: Runtime, owner: Any) -> Any:
    names = getattr(owner, "__all__", None) or (name for name in dir(owner) if name[0] != "_")
    return runtime.table({name: _in_default_type(runtime, getattr(owner, name)) for name in names})


def _load_nn(runtime: Runtime) -> Any:
    def cast(tensor: Tensor, name: str, cache: dict[Any, Any]) -> Tensor:
        dtype, device = runtime.torch.placement(name)
        holder = [tensor if tensor.is_floating_point() else tensor.to(dtype)]
        move(holder, dtype, device, cache)
        return holder[0]

    python = {
        "bases": runtime.table([runtime.classes.table_of(cls) for cls in (nn.Module, nn.Container, nn.Criterion)]),
        "Decorator": runtime.classes.table_of(nn.Decorator),
        "tables": _functions_of(runtime, nn.tables),
        "Jacobian": _functions_of(runtime, nn.Jacobian),
        "SparseJacobian": _functions_of(runtime, nn.SparseJacobian),
        "flatten": for_lua(runtime, lambda tensors: gather(tensors or [], *plan(tensors or []))),
        "cast": runtime.function(cast),
        "new_cache": runtime.function(lambda: {}),
        "unsqueeze": runtime.function(Tensor.unsqueeze),
    }
    namespace = runtime.run_shipped("bridge/nn.lua", runtime.table(python))
    runtime.run_shipped("bridge/nn_utils.lua", runtime.table(python))
    _publish_all(runtime, nn)
    publish_named(runtime, "nn.GPU")
    thnn.install(runtime)
    runtime.run_shipped("bridge/hessian.lua")
    runtime.run_shipped("bridge/inherited.lua")
    # Loading Torch7's nn builds an nn.Linear(1, 2) for its tests, which moves a seeded stream on.
    runtime.torch.generator.words(4)
    return namespace


def _load_add_on(runtime: Runtime, rock: str) -> Any:
    package, required = ADD_ONS[rock]
    for name in required.split():
        runtime.require(name)
    for name in ["rnn2", package] if rock == "rnn" else [package]:
        _publish_all(runtime, importlib.import_module(f"legacy_nn.packages.{name}"))
    if rock == "dpnn":
        runtime.classes.base_methods.update(_ADD_ON_METHODS.split())
        runtime.run_shipped("bridge/dpnn.lua", for_lua(runtime, shared_clone))
    python = {"nest": for_lua(runtime, nngraph.nest)}
    return runtime.run_shipped("bridge/add_ons.lua", rock, runtime.table(python))


def publish_named(runtime: Runtime, name: str) -> None:
    """Publish our class of this name from whichever package has it."""
    for cls in classes_named(name)[:1]:
        publish(runtime, cls)
