"""Opens a file, works out its encoding, and parses it."""

from __future__ import annotations

import io
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from gzip import BadGzipFile
from lzma import LZMAError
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
    size: int = 0
    # What the key that was asked for leads to.
    part: Any = None

    @property
    def root(self) -> Any:
        """The file's value. Several values are addressed like a list."""
        return self.values[0] if len(self.values) == 1 else self.values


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
        except (EOFError, BadGzipFile, LZMAError, zlib.error) as error:
            raise FormatError(f"{source_name(source)}: the compressed data is damaged: {error}") from error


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
    advice = "Download or copy the file again."
    if encoding == "windows":
        file.seek(start)
        text = file.read().removeprefix(BOM_UTF8)
        file, start = io.BytesIO(text.replace(b"\r\n", b"\n") if text[1:2] == b"\r" else text), 0
        encoding = "ascii"
        advice = "It was rewritten with Windows line ends or a byte-order mark: get an unconverted copy."
    end = file.seek(0, os.SEEK_END)
    report = None if progress is None else lambda: progress(file.tell() - start, end - start)
    failures: list[tuple[int, str]] = []
    for decoder, description in _decoders(file, end, encoding):
        file.seek(start)
        parser = Parser(decoder, skip_payloads, report)
        try:
            parser.parse()
            if progress is not None:
                progress(end - start, end - start)
            return Contents(parser.values, parser.objects, description, end - start)
        except FormatError as error:
            place = "" if parser.last_class is None else f", in or after a {printable(parser.last_class)}"
            failures.append((file.tell(), f"{error} (near byte {file.tell() - start:,}{place})"))
    raise FormatError(f"{max(failures, key=lambda failure: failure[0])[1]}. {advice}")
