"""Ties a hand-written forward or backward to the one formula that it optimises.

A class whose formula is not that one gets the general method back when it is defined, so no call has to check.
To keep an inherited shortcut under a new formula, a class states it again: `_backward = Tanh._backward`.
"""

from __future__ import annotations

from typing import Any


def definer(cls: type, name: str) -> type:
    """The class from which `cls` has the attribute `name`."""
    return next(base for base in cls.__mro__ if name in vars(base))


def drop_stale_shortcuts(cls: Any, no_formula: Any, **general: Any) -> None:
    """Give `cls` the `general` form of each method that it inherits from a class with another formula."""
    for name, method in general.items():
        owner = definer(cls, name)
        served = {getattr(base, "formula", no_formula) for base in cls.__mro__ if issubclass(base, owner)}
        if served - {cls.formula, no_formula}:
            setattr(cls, name, method)
