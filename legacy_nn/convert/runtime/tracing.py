"""Lets torch.fx trace converted models, whose functions branch on shapes that it does not know."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.fx import Proxy


def tracer_of(x: Any) -> Any:
    """The tracer of torch.fx that follows `x`, or None."""
    if isinstance(x, Tensor):
        return None
    if isinstance(x, (list, tuple)):
        for item in x:
            if not isinstance(item, Tensor) and (tracer := tracer_of(item)) is not None:
                return tracer
    return x.tracer if isinstance(x, Proxy) else None


def fx_leaf(forward: Callable[..., Any]) -> Any:
    """Makes torch.fx record a module as one call, as it does PyTorch's own layers."""

    @functools.wraps(forward)
    def run(module: nn.Module, x: Any, *state: Any) -> Any:
        tracer = tracer_of(x)
        if tracer is None:
            return forward(module, x, *state)
        path = tracer.path_of_module(module)
        if not path:  # A graph can call only what its root holds.
            path, vars(module)["itself"] = "itself", module
        return tracer.create_proxy("call_module", path, (x, *state), {})

    return run


def fx_call(function: Callable[..., Any], x: Any, *arguments: Any) -> Any:
    """`function(x, *arguments)`, which torch.fx records as one call."""
    tracer = tracer_of(x)
    if tracer is None:
        return function(x, *arguments)
    return tracer.create_proxy("call_function", function, (x, *arguments), {})
