"""The elements of a storage, left in their file, and the way back to them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

import torch
from torch import Tensor

from .decoding import Decoder, Marks
from .errors import FormatError, printable

# File times move in steps, of up to 10 ms on Linux and 16 ms on Windows.
_CLOCK_STEP = 0.02

Opener = Callable[[], AbstractContextManager[Decoder]]


class Stamp(NamedTuple):
    """What tells that a file is still the same."""

    size: int
    modified: int
    changed: int
    inode: int

    @classmethod
    def of(cls, file: IO[bytes]) -> Stamp:
        status = os.fstat(file.fileno())
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    def settle(self) -> None:
        """Wait until a write would show. It would not in the step of the clock that saw the last one."""
        time.sleep(min(max(self.changed / 1e9 + _CLOCK_STEP - time.time(), 0), _CLOCK_STEP))


@dataclass(frozen=True)
class FileOnDisk:
    """An `Opener` that opens a path anew for each read, so that threads and processes share no position.

    The file is read and not mapped: a mapped file that shrinks kills the process.
    """

    path: str
    stamp: Stamp
    decoder_for: Callable[[IO[bytes], int], Decoder]

    @contextmanager
    def __call__(self) -> Iterator[Decoder]:
        with open(self.path, "rb") as file:
            try:
                yield self.decoder_for(file, self.stamp.size)
            finally:
                if Stamp.of(file) != self.stamp:
                    raise FormatError(f"{printable(self.path, 1000)} has changed since it was loaded: load it again")


@dataclass(eq=False, slots=True)
class Payload:
    """`count` elements, which the decoder from `opener` finds by `marks`."""

    opener: Opener
    marks: Marks
    count: int
    dtype: torch.dtype

    @property
    def position(self) -> int:
        return self.marks[0][1]

    def blank(self) -> Tensor:
        return torch.empty(self.count, dtype=self.dtype, device="meta")

    def read(self) -> Tensor:
        return self.read_into(torch.empty(self.count, dtype=self.dtype, device="cpu"))

    def read_into(self, values: Tensor) -> Tensor:
        with self.opener() as decoder:
            decoder.read_part(self.marks, 0, values)
        return values
