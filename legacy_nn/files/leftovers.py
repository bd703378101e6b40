"""Judges what follows a file's first value: more values, stale bytes, or the sign of a misread class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..nn.core.registry import classes_named
from ..t7.attempts import own_format
from ..t7.errors import FormatError
from ..t7.reader import Contents
from ..t7.traversal import holders
from ..t7.values import Origin, TorchObject


def check_alignment(contents: Contents) -> None:
    """Refuse a file in which an unknown class seems to have written more than one value.

    The surplus is taken for the next keys and entries of the tables around it. Their true last entries are then left
    over at the end, and pass for further values of the file.
    """
    if len(contents.values) == 1 and not contents.stale:
        return
    origins = [value._py_origin for value in holders(contents.values[0]) if isinstance(value, TorchObject)]
    suspects = [origin for origin in origins if origin.preamble and not origin.has_fields]
    strangers = [origin for origin in origins if not classes_named(origin.typename)]
    if strangers and not suspects and any(map(_has_odd_keys, holders(contents.values[0], enter=_is_no_graph))):
        suspects = strangers
    if suspects:
        raise FormatError(own_format(suspects[0].typename))


def _is_no_graph(holder: Any) -> bool:
    """A graph's nodes are keys of its tables by right."""
    return not (isinstance(holder, TorchObject) and vars(holder).keys() & {"nodes", "children"})


def _has_odd_keys(holder: Any) -> bool:
    if isinstance(holder, Origin):
        return any(not isinstance(key, str) for key in holder.hidden)
    if not isinstance(holder, Mapping):
        return False
    return not all(isinstance(key, str) for key in holder) and not all(type(key) is int for key in holder)


def stale_bytes(contents: Contents) -> str | None:
    """A sentence on the bytes that were ignored, if there are any."""
    if not contents.stale:
        return None
    cause = "the file is cut inside a further value" if contents.is_cut else "the file is damaged"
    return f"its last {contents.stale:,} bytes are ignored, as in Torch7. It overwrote a longer file, or else {cause}"
