"""Writes numbers, strings and arrays in the two encodings of `torch.save`."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import IO, Literal

import numpy as np
import torch
from torch import Tensor

from .sharing import bytes_of


class BinaryEncoder:
    """By default little-endian, with 8-byte longs."""

    def __init__(self, file: IO[bytes], byte_order: str = "little", long_size: int = 8) -> None:
        self.file = file
        self._order: Literal["<", ">"] = "<" if byte_order == "little" else ">"
        self._long = "q" if long_size == 8 else "i"

    def int32(self, value: int) -> None:
        self.file.write(struct.pack(self._order + "i", value))

    def longs(self, values: Sequence[int]) -> None:
        self.file.write(struct.pack(f"{self._order}{len(values)}{self._long}", *values))

    def double(self, value: float) -> None:
        self.file.write(struct.pack(self._order + "d", value))

    def string(self, text: bytes) -> None:
        self.int32(len(text))
        self._raw(text)

    def array(self, values: Tensor) -> None:
        if values.dtype == torch.int64 and self._long == "i":
            wide, values = values, values.int()
            if not torch.equal(values.long(), wide):
                raise ValueError("a LongTensor holds a number that does not fit a 4-byte long")
        elements = np.frombuffer(bytes_of(values), f"u{values.dtype.itemsize}")
        ordered = elements.astype(elements.dtype.newbyteorder(self._order), copy=False)
        self._raw(ordered.view(np.uint8).data if len(values) else b"")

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
