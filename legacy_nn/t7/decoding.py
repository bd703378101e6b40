"""Reads numbers, strings and arrays in each encoding, checking every length first."""

from __future__ import annotations

import math
import struct
import sys
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from .errors import FormatError, Truncated, printable
from .layout import BOOLEAN, NUMBER, STRING
from .sharing import bytes_of

# A compressed stream makes a copy of what one call reads, and so does parsing text.
_PIECE = 1 << 20
_TEXT_PIECE = 1 << 16
# Pairs of an element's index and its byte in the file, at which reading of an array can begin.
Marks = list[tuple[int, int]]


def lua_number(value: float) -> int | float:
    """Whole numbers become ints. Negative zero stays a float, to keep its sign."""
    return int(value) if value.is_integer() and (value != 0 or math.copysign(1, value) > 0) else value


def decoded(text: bytes) -> str:
    """A Lua string. Bytes that are not UTF-8 survive, and are saved as they were."""
    return text.decode("utf-8", "surrogateescape")


class Decoder(ABC):
    """A cursor over the bytes of `file` up to `end`."""

    long_size = 8
    # What may follow the last value without meaning anything.
    padding = b"\0"

    def __init__(self, file: IO[bytes], end: int) -> None:
        self.file = file
        self.end = end

    @abstractmethod
    def int32(self) -> int: ...

    @abstractmethod
    def longs(self, count: int) -> list[int]: ...

    @abstractmethod
    def plain_values(self, values: list[Any], count: int) -> int | None:
        """Append strings, numbers and booleans until `values` has `count`. Any other value stops it: gives its tag."""

    @abstractmethod
    def array(self, count: int, dtype: torch.dtype) -> Tensor: ...

    @abstractmethod
    def skip_array(self, count: int, dtype: torch.dtype) -> Marks: ...

    @abstractmethod
    def read_part(self, marks: Marks, start: int, values: Tensor) -> None:
        """Fill the vector `values` from an array that was skipped, beginning with element `start`."""

    def require(self, size: int, what: str, count: int = 0) -> None:
        """Refuse a length that the rest of the file cannot hold. `what` may have a place for `count`."""
        left = self.end - self.file.tell()
        if size < 0:
            raise FormatError(f"{what.format(count)} has a negative length")
        if size > left:
            raise Truncated(f"{what.format(count)} needs {size:,} bytes, but only {left:,} bytes are left")

    def geometry(self, rank: int) -> tuple[list[int], list[int], int]:
        """A tensor's sizes, its strides, and its first element, which counts from 1."""
        return self.longs(rank), self.longs(rank), self.longs(1)[0]

    def string(self) -> bytes:
        return self._bytes(self.int32())

    def _bytes(self, size: int) -> bytes:
        if not 0 <= size <= _PIECE:
            self.require(size, "a string")
        text = self.file.read(size)
        if len(text) < size:
            raise Truncated(f"a string needs {size:,} bytes, but only {len(text):,} bytes are left")
        return text

    def _require_array(self, size: int, count: int) -> None:
        self.require(size, "a storage of {:,} elements", count)

    def _fill_raw(self, values: Tensor) -> None:
        unfilled = bytes_of(values)
        while unfilled:
            received = self.file.readinto(unfilled[:_PIECE])  # type: ignore[attr-defined]
            if not received:
                raise Truncated("it shrank while being read")
            unfilled = unfilled[received:]


@cache
def _longs(prefix: str, count: int, size: int) -> struct.Struct:
    return struct.Struct(f"{prefix}{count}{'q' if size == 8 else 'i'}")


class BinaryDecoder(Decoder):
    def __init__(self, file: IO[bytes], end: int, byte_order: str, long_size: int) -> None:
        super().__init__(file, end)
        self.long_size = long_size
        self._prefix = "<" if byte_order == "little" else ">"
        self._swapped = byte_order != sys.byteorder
        self._int = struct.Struct(self._prefix + "i").unpack
        self._double = struct.Struct(self._prefix + "d").unpack
        self._plain_tags = [struct.pack(self._prefix + "i", tag) for tag in (NUMBER, STRING, BOOLEAN)]

    def int32(self) -> int:
        try:
            return self._int(self.file.read(4))[0]  # type: ignore[no-any-return]
        except struct.error:
            raise Truncated from None

    def longs(self, count: int) -> list[int]:
        layout = _longs(self._prefix, count, self.long_size)
        try:
            return list(layout.unpack(self.file.read(layout.size)))
        except struct.error:
            raise Truncated from None

    def geometry(self, rank: int) -> tuple[list[int], list[int], int]:
        longs = self.longs(2 * rank + 1)
        return longs[:rank], longs[rank:-1], longs[-1]

    def plain_values(self, values: list[Any], count: int) -> int | None:
        # Most of what a file holds, apart from weights, goes through this loop. So it makes few calls.
        read, integer, double, append = self.file.read, self._int, self._double, values.append
        number_tag, string_tag, boolean_tag = self._plain_tags
        try:
            for _ in range(count - len(values)):
                tag = read(4)
                if tag == number_tag:
                    (number,) = double(read(8))
                    append((int(number) or lua_number(number)) if number.is_integer() else number)
                elif tag == string_tag:
                    (size,) = integer(read(4))
                    text = read(size) if 0 <= size <= _PIECE else self._bytes(size)
                    if len(text) < size:
                        raise Truncated
                    append(text.decode("utf-8", "surrogateescape"))
                elif tag == boolean_tag:
                    append(integer(read(4))[0] == 1)
                else:
                    return integer(tag)[0]  # type: ignore[no-any-return]
        except struct.error:
            raise Truncated from None
        return None

    def _stored_type(self, dtype: torch.dtype) -> torch.dtype:
        return torch.int32 if self.long_size == 4 and dtype == torch.int64 else dtype

    def _fill(self, values: Tensor) -> None:
        dtype = self._stored_type(values.dtype)
        stored = values if dtype == values.dtype else torch.empty_like(values, dtype=dtype)
        self._fill_raw(stored)
        if self._swapped:
            np.frombuffer(bytes_of(stored), f"u{dtype.itemsize}").byteswap(inplace=True)
        if stored is not values:
            values.copy_(stored)

    def array(self, count: int, dtype: torch.dtype) -> Tensor:
        self._require_array(count * self._stored_type(dtype).itemsize, count)
        values = torch.empty(count, dtype=dtype, device="cpu")
        self._fill(values)
        return values

    def skip_array(self, count: int, dtype: torch.dtype) -> Marks:
        size = count * self._stored_type(dtype).itemsize
        self._require_array(size, count)
        return [(0, self.file.seek(size, 1) - size)]

    def read_part(self, marks: Marks, start: int, values: Tensor) -> None:
        self.file.seek(marks[0][1] + start * self._stored_type(values.dtype).itemsize)
        self._fill(values)


class AsciiDecoder(Decoder):
    """Each value or array is one line, except that strings and bytes are raw."""

    padding = b"\0\x1a \t\r\n"

    def _line(self, limit: int = -1) -> bytes:
        line = self.file.readline(limit)
        if not line:
            raise Truncated("it ends before a value")
        if not line.endswith(b"\n") and len(line) != limit:
            # A number that lost its last digits is still a number, so this cannot be let pass.
            raise Truncated("it ends inside a value, or else lacks only its last newline, which you can add")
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

    def _double(self) -> float:
        line = self._line()
        try:
            return float(line)
        except ValueError:
            raise self._malformed(line, "a number") from None

    def _end_of_raw_bytes(self, count: int) -> None:
        if count and self.file.read(1) not in (b"\n", b""):
            raise FormatError("a string is longer than its stated length")

    def string(self) -> bytes:
        text = super().string()
        self._end_of_raw_bytes(len(text))
        return text

    def plain_values(self, values: list[Any], count: int) -> int | None:
        while len(values) < count:
            tag = self.int32()
            if tag == NUMBER:
                values.append(lua_number(self._double()))
            elif tag == STRING:
                values.append(decoded(self.string()))
            elif tag == BOOLEAN:
                values.append(self.int32() == 1)
            else:
                return tag
        return None

    def _pieces(self) -> Iterator[tuple[int, bytes]]:
        """The rest of the line, in pieces that end between numbers, each with the byte at which it starts."""
        text = b""
        while not text.endswith(b"\n"):
            start = self.file.tell() - len(text)
            text += self._line(_TEXT_PIECE)
            piece, _, text = (text, b"", b"\n") if text.endswith(b"\n") else text.rpartition(b" ")
            if len(text) > _TEXT_PIECE:
                raise self._malformed(text, "a number")
            if piece.strip():
                yield start, piece

    def _numbers(self, piece: bytes, dtype: torch.dtype) -> Tensor:
        try:
            return torch.from_numpy(np.fromstring(piece, np.float64 if dtype.is_floating_point else np.int64, sep=" "))
        except ValueError:
            raise self._malformed(piece, "the numbers of a storage") from None

    @staticmethod
    def _require_count(found: int, count: int) -> None:
        if found != count:
            raise FormatError(f"expected a storage of {count:,} numbers, found {found:,}")

    def array(self, count: int, dtype: torch.dtype) -> Tensor:
        is_raw = dtype.itemsize == 1 or count == 0
        self._require_array(count if is_raw else 2 * count - 1, count)
        values, found = torch.empty(count, dtype=dtype, device="cpu"), 0
        if is_raw:
            self._fill_raw(values)
            self._end_of_raw_bytes(count)
            return values
        for _, piece in self._pieces():
            numbers = self._numbers(piece, dtype)
            found += len(numbers)
            if found <= count:
                values[found - len(numbers) : found] = numbers
        self._require_count(found, count)
        return values

    def skip_array(self, count: int, dtype: torch.dtype) -> Marks:
        self._require_array(count, count)
        if dtype.itemsize == 1:
            marks = [(0, self.file.seek(count, 1) - count)]
            self._end_of_raw_bytes(count)
            return marks
        marks, found = [], 0
        for start, piece in self._pieces():
            marks.append((found, start))
            found += len(piece.split())
        self._require_count(found, count)
        return marks

    def read_part(self, marks: Marks, start: int, values: Tensor) -> None:
        if values.dtype.itemsize == 1:
            self.file.seek(marks[0][1] + start)
            self._fill_raw(values)
            return
        index, byte = marks[bisect_right(marks, (start, self.end)) - 1]
        self.file.seek(byte)
        filled = 0
        for _, piece in self._pieces():
            numbers = self._numbers(piece, values.dtype)
            wanted = numbers[start + filled - index : start + len(values) - index]
            values[filled : filled + len(wanted)] = wanted
            index, filled = index + len(numbers), filled + len(wanted)
            if filled == len(values):
                break
        self._require_count(filled, len(values))
