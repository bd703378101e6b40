"""Torch7's random stream: MT19937, and its ways of turning 32-bit words into numbers."""

from __future__ import annotations

import secrets

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_WORDS_OF_STATE = 624


class Generator:
    """A `torch.Generator` of Torch7. `seeded` says whether anyone relies on its exact stream."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed(secrets.randbits(32) if seed is None else seed)
        self.seeded = seed is not None

    def seed(self, seed: int) -> None:
        self.initial_seed, self.seeded = seed, True
        self._twister = np.random.RandomState(seed % 2**32)
        # Normal numbers come in pairs.
        self._spare_normal: NDArray[np.float64] = np.empty(0)

    def words(self, count: int) -> NDArray[np.uint32]:
        return self._twister.randint(0, 2**32, count, dtype=np.uint32)

    def uniform(self, count: int) -> NDArray[np.float64]:
        return self.words(count) * 2.0**-32

    def normal(self, count: int) -> NDArray[np.float64]:
        pairs = (count - len(self._spare_normal) + 1) // 2
        turn, height = self.uniform(2 * pairs).reshape(pairs, 2).T
        radius, angle = np.sqrt(-2 * np.log(1 - height)), 2 * np.pi * turn
        fresh = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
        values = np.concatenate([self._spare_normal, fresh.ravel()])
        self._spare_normal = values[count:].copy()
        return values[:count]

    def state(self) -> Tensor:
        """Everything that decides the next numbers, as a ByteTensor."""
        _, key, position, *_ = self._twister.get_state()
        spare = self._spare_normal
        fields = [*key, position, self.initial_seed, len(spare), spare.sum()]
        return torch.tensor(fields, dtype=torch.float64, device="cpu").view(torch.uint8).clone()

    def restore(self, state: Tensor) -> None:
        if state.numel() != 8 * (_WORDS_OF_STATE + 4):
            raise ValueError("RNG state is wrong size")
        *key, position, seed, spares, spare = state.clone().view(torch.float64).tolist()
        if not 0 <= position <= _WORDS_OF_STATE or not any(key):
            raise ValueError("Invalid RNG state")
        self.seed(int(seed))
        self._twister.set_state(("MT19937", np.array(key, dtype=np.uint32), int(position)))
        self._spare_normal = np.array([spare] if spares else [])
