"""An activity is what layers pass on: a tensor, a number, or a nested table of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ...functional.nesting import map_tensors
from ...t7.errors import printable

Activity: TypeAlias = Any


def tensors_of(activity: Activity) -> list[Tensor]:
    if isinstance(activity, Tensor):
        return [activity]
    found: list[Tensor] = []
    if isinstance(activity, (list, tuple, Mapping)):
        for item in activity if isinstance(activity, (list, tuple)) else activity.values():
            found += (item,) if isinstance(item, Tensor) else tensors_of(item)
    return found


def zeros_like(activity: Activity) -> Activity:
    return map_tensors(torch.zeros_like, activity)


def is_absent(gradient: Activity) -> bool:
    """Layers with no gradient to give leave nil, an empty tensor or an empty table."""
    if isinstance(gradient, Tensor):
        return gradient.numel() == 0
    return gradient is None or (isinstance(gradient, list | tuple) and not gradient)


def add(left: Activity, right: Activity) -> Activity:
    """The sum of two gradients. Neither is changed, and absent parts count as zero."""
    if left is None or is_absent(left):
        return right
    if is_absent(right):
        return left
    if isinstance(left, Tensor):
        return left + (right if right.shape == left.shape else right.reshape(left.shape))
    if isinstance(left, Mapping):
        return {key: add(left.get(key), right.get(key)) for key in {**left, **right}}
    if isinstance(left, list | tuple):
        common = min(len(left), len(right))
        return [*map(add, left, right), *left[common:], *right[common:]]
    return left + right


def total(gradients: Iterable[Activity]) -> Activity:
    result = None
    for gradient in gradients:
        result = add(result, gradient)
    return result


def paired(output: Activity, gradient: Activity) -> Iterator[tuple[Tensor, Tensor]]:
    """Each tensor of `output` with its part of `gradient`, in the output's shape."""
    if isinstance(output, Tensor):
        if isinstance(gradient, int | float):
            gradient = output.new_tensor(gradient)
        if not isinstance(gradient, Tensor) or gradient.numel() != output.numel():
            raise ValueError(f"gradOutput is {describe(gradient)}, but the output is {describe(output)}")
        yield output, gradient.reshape(output.shape)
    elif isinstance(output, list | tuple | Mapping):
        if not isinstance(gradient, list | tuple | Mapping) or len(gradient) < len(output):
            raise ValueError(f"gradOutput is {describe(gradient)}, but the output is {describe(output)}")
        for key in output if isinstance(output, Mapping) else range(len(output)):
            yield from paired(output[key], gradient[key])


def describe(activity: Activity, depth: int = 3) -> str:
    """Shapes and types in a few words, such as `{2x3 float32, 2 int64}`."""
    if isinstance(activity, Tensor):
        shape = "x".join(map(str, activity.shape)) or "scalar"
        device = "" if activity.is_cpu else f" on {activity.device}"
        return f"{shape} {str(activity.dtype).removeprefix('torch.')}{device}"
    if isinstance(activity, list | tuple | Mapping):
        items = list(activity.values() if isinstance(activity, Mapping) else activity)
        shown = [describe(item, depth - 1) for item in items[: 4 if depth else 0]]
        return "{" + ", ".join(shown + [f"... {len(items)} in all"] * (len(items) > len(shown))) + "}"
    return printable(activity) if isinstance(activity, int | float | None) else f"a {type(activity).__name__}"
