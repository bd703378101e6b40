"""Nested lists and mappings of tensors."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor


def map_tensors(function: Callable[[Tensor], Any], x: Any) -> Any:
    """`x`, as lists and dicts, with `function` of each tensor in its place."""
    if isinstance(x, Tensor):
        return function(x)
    if isinstance(x, (list, tuple)):
        return [map_tensors(function, item) for item in x]
    if isinstance(x, Mapping):
        return {key: map_tensors(function, item) for key, item in x.items()}
    return x


def just_element(x: list[Any]) -> Any:
    """The one entry of `x`."""
    if not isinstance(x, (list, tuple)) or len(x) != 1:
        raise ValueError("expected a list of one entry")
    return x[0]


def just_table(x: Any) -> list[Any]:
    """`x` in a list of its own."""
    return [x]
