"""Opens a file, works out its encoding, and parses it."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from gzip import BadGzipFile
from lzma import LZMAError
from typing import IO, Any

from .attempts import Attempt, with_right_longs
from .decoding import AsciiDecoder, BinaryDecoder, Decoder
from .errors import FormatError, Truncated, printable
from .identify import HEAD_SIZE, encoding_of
from .lazy import LazyTensor
from .parser import DeviceOf, Parser
from .payloads import FileOnDisk, Opener, Stamp
from .values import TorchObject

Source = str | os.PathLike[str] | IO[bytes]
# Called with the bytes read so far and the total.
Progress = Callable[[int, int], None]

_COPY_AGAIN = "Download or copy the file again."
_UNCONVERTED = "It was rewritten with Windows line ends or a byte-order mark: get an unconverted copy."


@dataclass
class Contents:
    """A file's top-level values, every object among them (inner ones first), and its encoding."""

    values: list[Any]
    objects: list[TorchObject]
    encoding: str
    size: int = 0
    # How many bytes follow the last whole value: zeros, or anything else, which may be a value that `is_cut`.
    padding: int = 0
    stale: int = 0
    is_cut: bool = False
    lazy_tensors: list[LazyTensor] = field(default_factory=list)
    # Of a file that lazy tensors can open again once it is closed.
    stamp: Stamp | None = None
    # What the key that was asked for leads to.
    part: Any = None

    @property
    def root(self) -> Any:
        """The file's value. Several values are addressed like a list, unless they may be stale bytes too."""
        return self.values[0] if len(self.values) == 1 or self.stale else self.values


def source_name(source: Source) -> str:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return printable(name, 1000) if name and isinstance(name, str) else "the input"


def read(source: Source, device_of: DeviceOf | None = None) -> Contents:
    """Parse a whole file."""
    with reading(source, device_of=device_of) as contents:
        return contents


@contextmanager
def reading(
    source: Source, *, lazy: bool = False, progress: Progress | None = None, device_of: DeviceOf | None = None
) -> Iterator[Contents]:
    """Parse a file. With `lazy` its tensors are LazyTensors, which outlive the block if the contents have a `stamp`.

    A FormatError from the block gets the file's name.
    """
    if isinstance(source, io.TextIOBase):
        raise TypeError('a Torch7 file must be opened in binary mode: use open(path, "rb")')
    with ExitStack() as stack:
        file = stack.enter_context(open(source, "rb")) if isinstance(source, str | os.PathLike) else source
        try:
            # GzipFile calls itself seekable, whatever it reads from.
            if not (file.seekable() and (getattr(file, "fileobj", None) or file).seekable()):
                file = stack.enter_context(_seekable_copy(file))
            yield _parse(file, lazy, progress, device_of)
        except FormatError as error:
            raise FormatError(f"{source_name(source)}: {error}") from error.__cause__
        except (EOFError, BadGzipFile, LZMAError, zlib.error) as error:
            raise FormatError(f"{source_name(source)}: the compressed data is damaged: {error}") from error


@contextmanager
def _seekable_copy(pipe: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.seek(0)
        yield copy


def _path_of(file: IO[bytes]) -> str | None:
    """The path under which `file` can be opened again."""
    raw = getattr(file, "raw", file)
    if not isinstance(raw, io.FileIO) or isinstance(raw.name, int) or not os.path.isfile(raw.name):
        return None
    return os.path.realpath(raw.name) if os.path.samestat(os.stat(raw.name), os.fstat(raw.fileno())) else None


def _parse(file: IO[bytes], lazy: bool, progress: Progress | None, device_of: DeviceOf | None) -> Contents:
    start = file.tell()
    encoding, advice = encoding_of(file.read(HEAD_SIZE)), _COPY_AGAIN
    if encoding == "windows":
        file.seek(start)
        text = file.read().removeprefix(BOM_UTF8)
        file, start = io.BytesIO(text.replace(b"\r\n", b"\n") if text[1:2] == b"\r" else text), 0
        encoding, advice = "ascii", _UNCONVERTED
    path = _path_of(file)
    stamp = None if path is None else Stamp.of(file)
    if lazy and stamp is not None:
        stamp.settle()
    end = file.seek(0, os.SEEK_END)
    report = None if progress is None else lambda: progress(file.tell() - start, end - start)

    def attempt(long_size: int) -> Attempt:
        decoder_for: Callable[[IO[bytes], int], Decoder] = AsciiDecoder
        description = "ASCII"
        if encoding != "ascii":
            decoder_for = partial(BinaryDecoder, byte_order=encoding, long_size=long_size)
            description = f"binary, {encoding}-endian, {long_size}-byte longs"
        file.seek(start)
        decoder = decoder_for(file, end)
        opener: Opener = FileOnDisk(path, stamp, decoder_for) if path and stamp else lambda: nullcontext(decoder)
        return Attempt(decoder, Parser(decoder, opener if lazy else None, report, device_of), description)

    chosen = attempt(8) if encoding == "ascii" else with_right_longs(attempt)
    # Putting another file in its place does no harm here, and changes neither of these.
    if stamp is not None and Stamp.of(file)[:2] != stamp[:2]:
        raise FormatError("the file changed while it was being read")
    if refusal := chosen.refusal(advice):
        raise FormatError(refusal)
    if progress is not None:
        progress(end - start, end - start)
    return Contents(
        chosen.values,
        chosen.parser.objects,
        chosen.description,
        end - start,
        padding=chosen.padding,
        stale=chosen.stale,
        is_cut=isinstance(chosen.failure, Truncated) and chosen.stale >= 4,
        lazy_tensors=chosen.parser.lazy_tensors,
        stamp=stamp,
    )
