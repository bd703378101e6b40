"""Opens a file, works out its encoding, and parses it."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import IO, Any

from .decoding import AsciiDecoder, BinaryDecoder, Decoder
from .errors import FormatError, printable
from .identify import HEAD_SIZE, encoding_of
from .parser import Parser
from .values import TorchObject

Source = str | os.PathLike[str] | IO[bytes]
# Called with the bytes read so far and the total.
Progress = Callable[[int, int], None]


@dataclass
class Contents:
    """A file's top-level values, every object among them (inner ones first), and its encoding."""

    values: list[Any]
    objects: list[TorchObject]
    encoding: str


def source_name(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return printable(name, 1000) if name and isinstance(name, str) else "the input"


def read(source: Source, *, skip_payloads: bool = False, progress: Progress | None = None) -> Contents:
    """Parse a whole file. With `skip_payloads`, large tensors come as meta tensors, unread."""
    if isinstance(source, io.TextIOBase):
        raise TypeError('a Torch7 file must be opened in binary mode: use open(path, "rb")')
    with open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
        try:
            return _parse(file if file.seekable() else io.BytesIO(file.read()), skip_payloads, progress)
        except FormatError as error:
            raise FormatError(f"{source_name(source)}: {error}") from None


def _decoders(file: IO[bytes], end: int, encoding: str) -> Iterator[tuple[Decoder, str]]:
    if encoding == "ascii":
        yield AsciiDecoder(file, end), "ASCII"
        return
    # Nothing states the size of a long. The right one is that with which the whole file parses.
    for long_size in (8, 4):
        yield BinaryDecoder(file, end, encoding, long_size), f"binary, {encoding}-endian, {long_size}-byte longs"


def _parse(file: IO[bytes], skip_payloads: bool, progress: Progress | None) -> Contents:
    start = file.tell()
    encoding = encoding_of(file.read(HEAD_SIZE))
    end = file.seek(0, os.SEEK_END)
    report = None if progress is None else lambda: progress(file.tell() - start, end - start)
    failures: list[tuple[int, str]] = []
    for decoder, description in _decoders(file, end, encoding):
        file.seek(start)
        parser = Parser(decoder, skip_payloads, report)
        try:
            parser.parse()
            return Contents(parser.values, parser.objects, description)
        except FormatError as error:
            failures.append((file.tell() - start, str(error)))
    position, reason = max(failures, key=lambda failure: failure[0])
    raise FormatError(f"{reason} (near byte {position:,}). Download or copy the file again.")
