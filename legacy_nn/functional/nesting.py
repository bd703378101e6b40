"""Wraps and unwraps lists of one."""

from typing import Any


def just_element(x: list[Any]) -> Any:
    """The one entry of `x`."""
    if not isinstance(x, (list, tuple)) or len(x) != 1:
        raise ValueError("expected a list of one entry")
    return x[0]


def just_table(x: Any) -> list[Any]:
    """`x` in a list of its own."""
    return [x]
