"""Refusals."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..t7.errors import printable


class Unconvertible(Exception):
    """Raised by a lowering, with the reason why its layer cannot be converted."""


def reason_for(error: Exception) -> str:
    foreseen = isinstance(error, Unconvertible | ValueError | NotImplementedError)
    return str(error) if foreseen else f"its fields do not fit its class ({type(error).__name__}: {error})"


class Refusal(NamedTuple):
    path: str
    typename: str
    reason: str

    def __str__(self) -> str:
        place = f" at {printable(self.path)}" if self.path else ""
        return f"{printable(self.typename)}{place}: {printable(self.reason, 600)}"


class ConversionError(ValueError):
    """The model cannot be converted. `layers` has the `path`, `typename` and `reason` of each layer in the way."""

    def __init__(self, message: str, layers: Iterable[Refusal] = ()) -> None:
        self.layers = list(layers)
        super().__init__("\n  ".join([message, *map(str, self.layers)]))


def refuse(layers: list[Refusal], action: str = "convert") -> None:
    if layers:
        raise ConversionError(f"cannot {action} {len(layers)} layer{'s' * (len(layers) > 1)}:", layers)
