"""Turns names from a file into identifiers. No other text of a file reaches generated code, except as a literal."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Iterable

import torch

# What a layer's name must not hide in the module that holds it.
MODULE_ATTRIBUTES = frozenset([*dir(torch.nn.Sequential()), "steps", "lengths", "spent"])


def identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:60]
    return name if name[:1].isalpha() else f"layer_{name}".rstrip("_")


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name.replace("ReLU", "Relu")).lower()


class Namespace:
    """Hands out identifiers, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = {*taken, *keyword.kwlist}
        self._counts: Counter[str] = Counter()

    def claim(self, name: str) -> str:
        """`name`, with a number if it is taken."""
        if name in self.taken:
            self._counts[f"{name}_"] = self._counts[f"{name}_"] or 1
            return self.numbered(f"{name}_")
        self.taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        """The next of `stem1`, `stem2`, ..."""
        while True:
            self._counts[stem] += 1
            name = f"{stem}{self._counts[stem]}"
            if name not in self.taken:
                return self.claim(name)
