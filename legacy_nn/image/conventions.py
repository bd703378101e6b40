"""What Lua's picture functions have in common: destinations, number types and checks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor

_Choice = TypeVar("_Choice")


def fill(dst: Tensor, result: Tensor) -> Tensor:
    return (dst if dst.shape == result.shape else dst.resize_(result.shape)).copy_(result)


def takes_destination(tensors: int = 1) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Lets a function whose first `tensors` arguments are tensors take one more in front, and fill it."""

    def decorate(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        @functools.wraps(function)
        def filling(*args: Any, **options: Any) -> Tensor:
            if len(args) > tensors and isinstance(args[tensors], Tensor):
                return fill(args[0], function(*args[1:], **options))
            return function(*args, **options)

        return filling

    return decorate


def split_destination(args: tuple[Any, ...]) -> tuple[Tensor | None, Tensor, tuple[Any, ...]]:
    """Lua's `[dst,] src, ...` as those three."""
    has_destination = len(args) > 1 and isinstance(args[1], Tensor)
    return (args[0], args[1], args[2:]) if has_destination else (None, args[0], args[1:])


def real(picture: Tensor) -> Tensor:
    """`picture` in the type that Torch7 computes it in."""
    return picture if picture.dtype == torch.float64 else picture.float()


def stored(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Computed values as a picture of `dtype`. Bytes round half up, and saturate."""
    return ((values + 0.5).clamp(0, 255) if dtype == torch.uint8 else values).to(dtype)


def through_float(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Some of Torch7's loops hold each pixel in a C float, whatever the picture's type."""
    return stored(values.float(), dtype)


def sides(picture: Tensor) -> tuple[int, int]:
    """The height and width."""
    if picture.dim() not in (2, 3) or not picture.numel():
        raise ValueError(f"a picture is planes x height x width, or height x width, not {tuple(picture.shape)}")
    return picture.shape[-2], picture.shape[-1]


def chosen(what: str, name: str, choices: Mapping[str, _Choice]) -> _Choice:
    if name not in choices:
        raise ValueError(f"{what} must be one of {', '.join(choices)}, not {name!r}")
    return choices[name]
