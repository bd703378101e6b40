"""Lets a recording stand between modules and those that they run, whether Python or Lua makes the call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# Takes a layer, the name of its method, a function that makes the call, and the call's arguments.
Interceptor = Callable[[Any, str, Callable[[], Any], Sequence[Any]], Any]
INTERCEPTOR: ContextVar[Interceptor | None] = ContextVar("interceptor", default=None)
PASSES = ("forward", "updateOutput", "backward", "updateGradInput", "accGradParameters")


@contextmanager
def intercepting(interceptor: Interceptor) -> Iterator[None]:
    """Inside this block, calls of `PASSES` from containers, from Lua and into Lua go through `interceptor`."""
    token = INTERCEPTOR.set(interceptor)
    try:
        yield
    finally:
        INTERCEPTOR.reset(token)
