"""Saves values as Torch7 files."""

from __future__ import annotations

import io
import os
from contextlib import nullcontext
from typing import IO, Any, Literal

from ..t7.writer import write
from .releases import warn_of_old_maths
from .writing import CheckedFile, FilePath, replacing


def save(target: FilePath | IO[bytes], value: Any, mode: Literal["binary", "ascii"] = "binary") -> None:
    """Write a file that Torch7's `torch.load(path, mode)` opens.

    Args:
        target: A path or a binary file object. If saving fails or is interrupted, an existing file stays whole.
        value: Anything that `load` gives, or a NumPy array. Tensors are saved as CPU types.
        mode: `"binary"` or `"ascii"`.
    """
    if mode not in ("binary", "ascii"):
        raise ValueError(f'mode is "binary" or "ascii", not {mode!r}')
    if not isinstance(target, str | os.PathLike) and not hasattr(target, "write"):
        raise TypeError("save takes the path first and the value second, as in Lua")
    warn_of_old_maths(value)
    opened: Any = replacing(target) if isinstance(target, str | os.PathLike) else nullcontext(CheckedFile(target))
    with opened as file, io.BufferedWriter(file) as buffered:
        write(buffered, value, mode == "ascii")
