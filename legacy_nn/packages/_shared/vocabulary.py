"""Between a text and a character model's indices, which count from 1."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...t7.errors import printable


def encode(text: str, indices: Mapping[str, int]) -> list[int]:
    encoded = []
    for character in text:
        # A vocabulary holds either whole characters or the bytes of their UTF-8 form.
        in_bytes = character.encode("utf-8", "surrogateescape").decode("ascii", "surrogateescape")
        for token in [character] if character in indices else in_bytes:
            if token not in indices:
                raise ValueError(f"the model's vocabulary lacks {printable(repr(character))}")
            encoded.append(indices[token])
    return encoded


def decode(encoded: Iterable[int], tokens: Mapping[int, str]) -> str:
    text = "".join(tokens[index] for index in encoded)
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
