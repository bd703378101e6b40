"""Settles what a file does not state: the size of its longs, and where its values end."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .decoding import Decoder
from .errors import FormatError, Truncated, printable
from .parser import Parser

_MOST_NILS = 1024


class Attempt:
    """One reading of a whole file.

    Torch7 reads one value and ignores the rest. So what follows it may be more values, `padding`, or `stale` bytes,
    which a longer file leaves when it is overwritten in place.
    """

    def __init__(self, decoder: Decoder, parser: Parser, description: str) -> None:
        self.decoder, self.parser, self.description = decoder, parser, description
        self.values: list[Any] = []
        self.padding = self.stale = 0
        # What ended the reading early, and at which byte.
        self.failure: FormatError | None = None
        self.stop = 0
        # What the parser made of the whole values, as it may make anything of stale bytes.
        self._own_writer: str | None = None
        self._has_hole = False
        with _without_collections():
            self._read()

    def _read(self) -> None:
        decoder, parser = self.decoder, self.parser
        start = after_value = decoder.file.tell()
        nils = 0
        while self.failure is None and decoder.file.tell() < decoder.end:
            object_count = len(parser.objects)
            try:
                value = parser.value()
            except FormatError as error:
                self.failure = error.with_traceback(None)
                del parser.objects[object_count:]
                break
            # Zeros read as nils, which count only if another value follows them.
            if value is None and self.values:
                nils += 1
                self.failure = FormatError("the file is damaged: it has a run of zeros") if nils > _MOST_NILS else None
            else:
                self.values += [*[None] * nils, value]
                nils, after_value = 0, decoder.file.tell()
                self._own_writer, self._has_hole = parser.own_writer, parser.has_hole
        stop = decoder.file.tell()
        self.stop = stop - start
        if not self.values:
            self._own_writer = parser.own_writer
            self._has_hole = stop < decoder.end and self._is_padding(stop)
        elif after_value < decoder.end and self._is_padding(after_value):
            self.failure, self.padding = None, decoder.end - after_value
        elif self.failure is None:
            self.values += [None] * nils
        else:
            self.stale = decoder.end - after_value

    def _is_padding(self, position: int) -> bool:
        file = self.decoder.file
        file.seek(position)
        return not any(piece.strip(self.decoder.padding) for piece in iter(lambda: file.read(1 << 16), b""))

    @property
    def is_clean(self) -> bool:
        return self.failure is None

    def refusal(self, advice: str) -> str | None:
        """Why the values cannot be trusted, or None if they can. `advice` is what to do about damage."""
        is_cut, near = isinstance(self.failure, Truncated), f"near byte {self.stop:,}"
        if self._has_hole and (self.padding or not self.is_clean):
            cause = self.failure if is_cut else "the file is damaged"
            return f"{cause}: it runs into zeros before its value ends ({near}). {advice}"
        if self.is_clean:
            return None
        if self._own_writer is not None:
            return "the file is truncated, or else " * is_cut + own_format(self._own_writer)
        if self.values and self.values[0] is not None:
            return None
        if self.parser.last_class is None:
            return f"{self.failure} ({near}). {advice}"
        doubt = " If Torch7 loads it, a class in it writes a format of its own." * (not is_cut)
        return f"{self.failure} ({near}, in or after a {printable(self.parser.last_class)}). {advice}{doubt}"


def own_format(name: str) -> str:
    layers = " Layers did so until late 2011." * name.startswith("nn.")
    return (
        f"a {printable(name)} wrote itself in a format of its own, which is not supported.{layers} "
        "Load the file in Torch7, and save what you need as plain tables"
    )


def with_right_longs(attempt: Callable[[int], Attempt]) -> Attempt:
    """The reading with 8-byte longs, unless the file shows that its longs have 4."""
    wide = attempt(8)
    if wide.is_clean or wide.parser.has_tensor:
        return wide
    narrow = attempt(4)
    if narrow.parser.has_tensor:
        return narrow
    # A file that lost 4 bytes of a storage also reads as a whole one with 4-byte longs, whose first element is 0.
    is_cut = isinstance(wide.failure, Truncated) and 0 < wide.parser.last_length < 2**31
    if is_cut:
        return wide
    return narrow if narrow.is_clean or len(narrow.values) > len(wide.values) or narrow.stop > wide.stop else wide


@contextmanager
def _without_collections() -> Iterator[None]:
    """Parsing makes no garbage, and collections would walk all that it has built, again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
