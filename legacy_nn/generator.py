"""Torch7's random stream: MT19937, and its ways of turning 32-bit words into numbers."""

from __future__ import annotations

import secrets
import struct

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_WORDS = 624
# The seed, words left, whether seeded, the next word, the words, and the second of a pair of normal numbers.
_STATE = struct.Struct(f"<QiiQ{_WORDS}Qdddi4x")


class Generator:
    """A `torch.Generator` of Torch7. `seeded` says whether anyone relies on its exact stream."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed(secrets.randbits(32) if seed is None else seed)
        self.seeded = seed is not None

    def seed(self, seed: int) -> None:
        self.initial_seed, self.seeded = seed, True
        self._bits = np.random.MT19937(0)
        self._twister = np.random.RandomState(self._bits)
        self._twister.seed(seed % 2**32)
        # Normal numbers come in pairs.
        self._spare_normal: NDArray[np.float64] = np.empty(0)

    def words(self, count: int) -> NDArray[np.uint32]:
        return self._bits.random_raw(count).astype(np.uint32)

    def uniform(self, count: int) -> NDArray[np.float64]:
        return np.multiply(self.words(count), 2.0**-32, dtype=np.float64)

    def normal(self, count: int) -> NDArray[np.float64]:
        pairs = (count - len(self._spare_normal) + 1) // 2
        turn, height = self.uniform(2 * pairs).reshape(pairs, 2).T
        radius, angle = np.sqrt(-2 * np.log(1 - height)), 2 * np.pi * turn
        fresh = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
        values = np.concatenate([self._spare_normal, fresh.ravel()])
        self._spare_normal = values[count:].copy()
        return values[:count]

    def state(self) -> Tensor:
        """Everything that decides the next numbers, as the ByteTensor that Torch7 keeps it in."""
        _, key, position, *_ = self._twister.get_state()
        spare = self._spare_normal
        # A spare is its radius times the sine of a fraction of a turn.
        fields = (
            self.initial_seed % 2**64,
            _WORDS + 1 - int(position),
            1,
            position,
            *key,
            0.25,
            0,
            spare.sum(),
            len(spare),
        )
        return torch.frombuffer(bytearray(_STATE.pack(*fields)), dtype=torch.uint8).clone()

    def restore(self, state: Tensor) -> None:
        if state.numel() != _STATE.size:
            raise ValueError("RNG state is wrong size")
        seed, left, seeded, _, *key, turn, _, radius, has_spare = _STATE.unpack(bytes(state.flatten().tolist()))
        if not (0 < left <= _WORDS and seeded == 1):
            raise ValueError("Invalid RNG state")
        self.seed(seed)
        self._twister.set_state(("MT19937", np.array(key, dtype=np.uint64).astype(np.uint32), _WORDS + 1 - left, 0, 0))
        self._spare_normal = np.array([radius * np.sin(2 * np.pi * turn)] if has_spare else [])
