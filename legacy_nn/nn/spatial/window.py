"""The geometry of layers that slide a window.

Lua has a field for each axis and takes them as (T,) W, H. Tensors, and the tuples here, run (T,) H, W.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, ClassVar

from torch import Tensor

from ..core.arguments import default
from ..core.module import Module


def fields(*names: str) -> Any:
    """A read-only attribute that holds several fields as a tuple."""
    return property(attrgetter(*names))


def checked_gradient(gradOutput: Tensor, shape: Sequence[int]) -> Tensor:
    """`gradOutput` in the output's `shape`, which PyTorch's backward kernels take on trust.

    One sample and a batch of one stand for each other, since batch normalisation turns the first into the second.
    """
    found, wanted = gradOutput.shape, tuple(shape)
    if found == wanted:
        return gradOutput
    if found != (1, *wanted) and (1, *found) != wanted:
        raise ValueError(f"gradOutput must have the output's shape, {'x'.join(map(str, shape))}")
    return gradOutput.view(wanted)


class Windowed(Module):
    """A layer with a kernel size, stride and padding along each of its axes."""

    # The fields' suffixes, in the order of Lua's arguments.
    _axes: ClassVar[str]
    _kernel: tuple[int, ...]
    _stride: tuple[int, ...]
    _padding: tuple[int, ...]
    _dilation: tuple[int, ...]

    def _set_axes(self, prefix: str, values: Sequence[Any], defaults: Sequence[Any] | int | None = None) -> None:
        """Set one field for each axis. Torch7's C code truncates them, and models rely on it: `(kW - 1) / 2`."""
        for position, (axis, value) in enumerate(zip(self._axes, values, strict=True)):
            fallback = defaults[position] if isinstance(defaults, Sequence) else defaults
            amount = default(value, fallback)
            if amount is None:
                raise TypeError(f"{prefix}{axis} is missing")
            setattr(self, prefix + axis, int(amount))

    def _get_axes(self, prefix: str) -> list[Any]:
        return [vars(self).get(prefix + axis) for axis in self._axes]

    def _listed(self, prefix: str, separator: str = ",") -> str:
        return separator.join(map(str, self._get_axes(prefix)))

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        own = vars(self)
        for name in (prefix + axis for prefix in ("k", "d", "pad", "adj", "dilation") for axis in self._axes):
            if isinstance(own.get(name), float):
                own[name] = int(own[name])
        self._set_axes("pad", self._get_axes("pad"), 0)


class Spatial(Windowed):
    """Slides over the height and width of (batch, planes, height, width). The batch is optional."""

    _axes: ClassVar[str] = "WH"
    _kernel = fields("kH", "kW")
    _stride = fields("dH", "dW")
    _padding = fields("padH", "padW")
    _dilation = property(lambda _: (1, 1))  # type: ignore[assignment]

    kW: int
    kH: int
    dW: int
    dH: int
    padW: int
    padH: int


class Volumetric(Windowed):
    """Slides over the last three dimensions of (batch, planes, time, height, width). The batch is optional."""

    _axes: ClassVar[str] = "TWH"
    _kernel = fields("kT", "kH", "kW")
    _stride = fields("dT", "dH", "dW")
    _padding = fields("padT", "padH", "padW")
    _dilation = property(lambda _: (1, 1, 1))  # type: ignore[assignment]

    kT: int
    kW: int
    kH: int
    dT: int
    dW: int
    dH: int
    padT: int
    padW: int
    padH: int
