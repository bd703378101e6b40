"""Lua's `image`, bound to `legacy_nn.image`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import image
from ..crossing import current, note_new
from ..runtime import Runtime

_PYTHON_ONLY = ("PictureError", "Preset", "preset")
_SAMPLE_SIDE = 512


def _bound(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*given: Any) -> Any:
        runtime, arguments = current(), list(map(current().to_python, given))
        if name.startswith("save"):
            runtime.refuse_if_guarded(f"image.{name}")
        while arguments and arguments[-1] is None:
            arguments.pop()
        named = arguments.pop() if len(arguments) == 1 and isinstance(arguments[0], dict) else {}
        with runtime.torch.as_default():
            result = function(*arguments, **named)
        if isinstance(result, list):
            return runtime.table(map(note_new, result))
        return note_new(result) if isinstance(result, Tensor) else result

    return call


def _sample() -> Tensor:
    """Coloured rings, in the size of Torch7's sample photographs, which we do not ship."""
    warnings.warn("image.lena and image.fabio give a test pattern in place of Torch7's photographs", stacklevel=2)
    steps = torch.linspace(-1, 1, _SAMPLE_SIDE)
    radius = torch.hypot(steps[:, None], steps + 0.25)
    waves = torch.stack([(frequency * radius).cos() for frequency in (5, 13, 29)])
    return (128 + 112 * waves).round() / 255


def _display(*_: Any, **__: Any) -> None:
    warnings.warn("image.display needs Qt, and shows nothing here: use image.save", stacklevel=2)


def load(runtime: Runtime) -> Any:
    functions = {name: getattr(image, name) for name in image.__all__ if name not in _PYTHON_ONLY}
    functions |= {"lena": _sample, "fabio": lambda: image.rgb2y(_sample())[0], "display": _display}
    members = runtime.functions({name: _bound(name, function) for name, function in functions.items()})
    runtime.globals.image = runtime.host.partial("image", members)
    return members
