"""nnx's constructors take their arguments in order, or as one table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

_Constructor = TypeVar("_Constructor", bound=Callable[..., None])


def or_one_table(constructor: _Constructor) -> _Constructor:
    @wraps(constructor)
    def construct(self: Any, *arguments: Any, **keywords: Any) -> None:
        if arguments and isinstance(arguments[0], Mapping):
            constructor(self, **arguments[0], **keywords)
        else:
            constructor(self, *arguments, **keywords)

    return cast(_Constructor, construct)
