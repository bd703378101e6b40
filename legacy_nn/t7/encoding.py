"""Writes numbers, strings and arrays in the two encodings of `torch.save`."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import IO

import numpy as np
import torch
from torch import Tensor

from .sharing import bytes_of


class BinaryEncoder:
    """Little-endian, with 8-byte longs."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def int32(self, value: int) -> None:
        self.file.write(struct.pack("<i", value))

    def longs(self, values: Sequence[int]) -> None:
        self.file.write(struct.pack(f"<{len(values)}q", *values))

    def double(self, value: float) -> None:
        self.file.write(struct.pack("<d", value))

    def string(self, text: bytes) -> None:
        self.int32(len(text))
        self._raw(text)

    def array(self, values: Tensor) -> None:
        elements = np.frombuffer(bytes_of(values), f"u{values.dtype.itemsize}")
        self._raw(elements.astype(elements.dtype.newbyteorder("<"), copy=False).data.cast("B") if len(values) else b"")

    def _raw(self, data: bytes | memoryview) -> None:
        self.file.write(data)


class AsciiEncoder(BinaryEncoder):
    """One value or array a line. Strings and bytes stay raw."""

    _CHUNK = 1 << 16

    def int32(self, value: int) -> None:
        self.file.write(b"%d\n" % value)

    def longs(self, values: Sequence[int]) -> None:
        self._raw(b" ".join(b"%d" % value for value in values))

    def double(self, value: float) -> None:
        self.file.write(b"%.17g\n" % value)

    def array(self, values: Tensor) -> None:
        if values.dtype.itemsize == 1 or not len(values):
            super().array(values)
            return
        pattern = b"%.17g" if values.dtype == torch.float64 else b"%.9g" if values.is_floating_point() else b"%d"
        for start in range(0, len(values), self._CHUNK):
            chunk = tuple(values[start : start + self._CHUNK].tolist())
            self.file.write(b" ".join([pattern] * len(chunk)) % chunk)
            self.file.write(b" " if start + self._CHUNK < len(values) else b"\n")

    def _raw(self, data: bytes | memoryview) -> None:
        if len(data):
            self.file.write(data)
            self.file.write(b"\n")
