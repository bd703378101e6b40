"""LuaJIT's `math.random`: L'Ecuyer's combined Tausworthe generator of period 2^223."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable

# Each component's degree, and its two shifts.
_COMPONENTS = ((63, 31, 18), (58, 19, 28), (55, 24, 7), (47, 21, 8))
_WORD = 2**64 - 1


class MathRandom:
    def __init__(self) -> None:
        self.on_draw: Callable[[], None] = lambda: None
        self.seed(0)

    def seed(self, seed: float | str) -> None:
        value, self._words = float(seed), []
        for degree, _, _ in _COMPONENTS:
            value = value * math.pi + math.e
            (word,), least = struct.unpack("Q", struct.pack("d", value)), 1 << (64 - degree)
            self._words.append(word if word >= least else word + least)
        for _ in range(10):
            self.random()

    def random(self, *bounds: float | str) -> float:
        self.on_draw()
        mixed = 0
        for i, (degree, feedback, step) in enumerate(_COMPONENTS):
            word = self._words[i]
            kept = word >> (64 - degree) << (64 - degree)
            self._words[i] = (((word << feedback ^ word) & _WORD) >> (degree - step) ^ kept << step) & _WORD
            mixed ^= self._words[i]
        fraction = (mixed & (2**52 - 1)) / 2**52
        if not bounds:
            return fraction
        low, high = map(float, bounds[:2] if len(bounds) > 1 else (1, *bounds))
        return math.floor(fraction * (high - low + 1)) + low
