"""Classes that write bare numbers, where others write a table of fields. They load with fields all the same."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

import torch

from .decoding import Decoder
from .encoding import BinaryEncoder
from .errors import FormatError

COUNTER, GENERATOR, DATA_SET = CLASSES = ("tds.AtomicCounter", "torch.Generator", "nn.DataSet")
# A generator is written as its C struct, whose size is certain only where a long has 8 bytes.
_GENERATOR_BYTES = 5048


def read(
    decoder: Decoder, name: str, values: Callable[[int], Generator[Any, Any, list[Any]]]
) -> Generator[Any, Any, list[tuple[Any, Any]]]:
    """The fields of one of `CLASSES`. `values(n)` reads the next n values."""
    if name == COUNTER:
        return [("value", decoder.longs(1)[0])]
    if name == GENERATOR:
        if decoder.long_size != 8:
            raise FormatError(f"a {name} is not supported in a file with 4-byte longs")
        return [("state", decoder.array(_GENERATOR_BYTES, torch.uint8))]
    resized, count = decoder.int32() == 1, decoder.int32()
    samples = yield from values(count)
    return [("resized", resized), ("nbSamples", count), ("samples", samples)]


def write(encoder: BinaryEncoder, name: str, fields: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The inverse of `read`. It yields the values that are to follow, with their keys."""
    if name == COUNTER:
        encoder.longs([fields["value"]])
    elif name == GENERATOR:
        encoder.array(fields["state"].cpu().contiguous())
    else:
        encoder.int32(int(fields["resized"]))
        encoder.int32(len(fields["samples"]))
        yield from enumerate(fields["samples"], 1)
