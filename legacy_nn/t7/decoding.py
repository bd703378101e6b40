"""Reads numbers, strings and arrays in each encoding, checking every length first."""

from __future__ import annotations

import struct
import sys
from abc import ABC, abstractmethod
from typing import IO, Any, Literal

import numpy as np
import torch
from torch import Tensor

from .errors import FormatError, printable
from .sharing import bytes_of

_CUT_VALUE = "the file is truncated: it ends in the middle of a value"


class Decoder(ABC):
    """A cursor over the bytes of `file` up to `end`."""

    def __init__(self, file: IO[bytes], end: int) -> None:
        self.file = file
        self.end = end

    @abstractmethod
    def int32(self) -> int: ...

    @abstractmethod
    def longs(self, count: int) -> list[int]: ...

    @abstractmethod
    def double(self) -> float: ...

    @abstractmethod
    def array(self, count: int, dtype: torch.dtype, skip: bool) -> Tensor:
        """`count` elements, or with `skip` a meta tensor in their place."""

    def at_end(self) -> bool:
        return self.file.tell() >= self.end

    def require(self, size: int, what: str) -> None:
        left = self.end - self.file.tell()
        if size < 0:
            raise FormatError(f"{what} has a negative length")
        if size > left:
            raise FormatError(f"the file is truncated: {what} needs {size:,} bytes, but only {left:,} bytes are left")

    def string(self) -> bytes:
        size = self.int32()
        self.require(size, "a string")
        return self.file.read(size)

    def _raw_array(self, count: int, dtype: torch.dtype, skip: bool) -> Tensor:
        size = count * dtype.itemsize
        self.require(size, f"a storage of {count:,} elements")
        values = torch.empty(count, dtype=dtype, device="meta" if skip else "cpu")
        if skip:
            self.file.seek(size, 1)
            return values
        unfilled = bytes_of(values)
        while unfilled:
            received = self.file.readinto(unfilled)  # type: ignore[attr-defined]
            if not received:
                raise FormatError("the file is truncated: it shrank while being read")
            unfilled = unfilled[received:]
        return values


class BinaryDecoder(Decoder):
    def __init__(self, file: IO[bytes], end: int, byte_order: str, long_size: int) -> None:
        super().__init__(file, end)
        self._prefix = "<" if byte_order == "little" else ">"
        self._swapped = byte_order != sys.byteorder
        self._long_size = long_size
        self._byte_order: Literal["little", "big"] = "little" if byte_order == "little" else "big"
        self._double = struct.Struct(self._prefix + "d")

    def _unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        try:
            return layout.unpack(self.file.read(layout.size))
        except struct.error:
            raise FormatError(_CUT_VALUE) from None

    def int32(self) -> int:
        # Most of what a file holds, apart from weights, goes through here.
        data = self.file.read(4)
        if len(data) < 4:
            raise FormatError(_CUT_VALUE)
        return int.from_bytes(data, self._byte_order, signed=True)

    def double(self) -> float:
        return self._unpack(self._double)[0]  # type: ignore[no-any-return]

    def longs(self, count: int) -> list[int]:
        return list(self._unpack(struct.Struct(f"{self._prefix}{count}{'q' if self._long_size == 8 else 'i'}")))

    def array(self, count: int, dtype: torch.dtype, skip: bool) -> Tensor:
        stored = torch.int32 if dtype == torch.int64 and self._long_size == 4 else dtype
        values = self._raw_array(count, stored, skip)
        if self._swapped and not skip:
            np.frombuffer(bytes_of(values), f"u{stored.itemsize}").byteswap(inplace=True)
        return values.to(dtype)


class AsciiDecoder(Decoder):
    """Each value or array is one line, except that strings and bytes are raw."""

    def at_end(self) -> bool:
        position = self.file.tell()
        blank = self.end - position <= 64 and not self.file.read().strip()
        self.file.seek(position)
        return blank

    def _line(self) -> bytes:
        line = self.file.readline()
        if not line:
            raise FormatError("the file is truncated: it ends before a value")
        if not line.endswith(b"\n"):
            # A number that lost its last digits is still a number, so this cannot be let pass.
            raise FormatError("the file is truncated, or else lacks only its last newline, which you can add")
        return line

    @staticmethod
    def _malformed(line: bytes, expected: str) -> FormatError:
        return FormatError(f"expected {expected}, found '{printable(line[:-1].decode('latin-1'), 40)}'")

    def int32(self) -> int:
        return self.longs(1)[0]

    def longs(self, count: int) -> list[int]:
        if count == 0:
            return []
        line = self._line()
        try:
            values = [int(word) for word in line.split()]
        except ValueError:
            values = []
        if len(values) != count or not -(2**63) <= min(values) <= max(values) < 2**63:
            raise self._malformed(line, "an integer" if count == 1 else f"{count} integers")
        return values

    def double(self) -> float:
        line = self._line()
        try:
            return float(line)
        except ValueError:
            raise self._malformed(line, "a number") from None

    def _end_of_raw_bytes(self) -> None:
        if self.file.read(1) not in (b"\n", b""):
            raise FormatError("a string is longer than its stated length")

    def string(self) -> bytes:
        text = super().string()
        if text:
            self._end_of_raw_bytes()
        return text

    def array(self, count: int, dtype: torch.dtype, skip: bool) -> Tensor:
        if dtype.itemsize == 1 or count == 0:
            values = self._raw_array(count, dtype, skip)
            if count:
                self._end_of_raw_bytes()
            return values
        self.require(2 * count - 1, f"a storage of {count:,} elements")
        line = self._line()
        if skip:
            return torch.empty(count, dtype=dtype, device="meta")
        try:
            parsed = np.fromstring(line, np.float64 if dtype.is_floating_point else np.int64, sep=" ")
        except ValueError:
            parsed = np.empty(0)
        if len(parsed) != count:
            raise self._malformed(line, f"a storage of {count:,} numbers")
        return torch.from_numpy(parsed).to(dtype, copy=True)
