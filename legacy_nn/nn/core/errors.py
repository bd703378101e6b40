"""Errors that say where in a model they arose."""

from __future__ import annotations

from typing import Any

from ...t7.errors import printable
from ...t7.values import typename
from .activity import Activity, describe


class LayerError(RuntimeError):
    """A layer failed. `path` leads to `layer` from the outermost module, counting from 1."""

    def __init__(self, reason: str, layer: Any = None, shapes: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.layer = layer
        self.shapes = shapes
        self.path: list[str] = []

    def _inside(self, container: Any, label: str) -> None:
        self.path.insert(0, label)

    def __str__(self) -> str:
        if self.layer is None:
            return self.reason
        place = f" at {printable('.'.join(self.path))}" if self.path else ""
        return f"{printable(typename(self.layer))}{place}, given {self.shapes}: {self.reason}"


def _is_foreign(activity: Activity) -> bool:
    """Whether `activity` holds an array, a picture or a list of numbers, where a tensor is likely meant."""
    if isinstance(activity, list | tuple) and activity:
        return all(isinstance(item, int | float) for item in activity) or any(map(_is_foreign, activity))
    return hasattr(type(activity), "__array_interface__")


def located(error: Exception, layer: Any, **activities: Activity) -> LayerError:
    """`error` as a LayerError. One that a layer further in has raised is left as it is."""
    if isinstance(error, LayerError):
        return error
    plain = isinstance(error, ValueError | RuntimeError | TypeError)
    reason = printable(error if plain else f"{type(error).__name__}: {error}", 1000)
    if any(map(_is_foreign, activities.values())):
        reason += ". Layers take tensors: make one with torch.from_numpy or torch.tensor"
    shapes = " and ".join(f"{name} {describe(activity)}" for name, activity in activities.items())
    result = LayerError(reason, layer, shapes)
    result.__cause__ = error
    return result
