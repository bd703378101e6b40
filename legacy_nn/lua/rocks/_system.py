"""What the packages that deal with files share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..crossing import current, from_text, to_text


def on_paths(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` for Lua: strings are recoded, and a failure gives nil, a message and the error number."""

    def call(*arguments: Any) -> Any:
        try:
            result = function(*(to_text(value) if isinstance(value, str) else value for value in arguments))
        except OSError as error:
            if error.errno is None:
                raise
            return None, error.strerror, error.errno
        return from_text(result) if isinstance(result, str) else result

    return call


def changing(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, which changes files: it is refused while classes load, and gives true."""

    def call(*arguments: Any) -> Any:
        current().refuse_if_guarded("changing files")
        return function(*arguments) or True

    return call


def iterator(names: Iterable[str]) -> Any:
    """What Lua's `for` takes."""
    remaining = map(from_text, names)
    return current().function(lambda *_: next(remaining, None))
