"""Saves values as Torch7 files."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from ..t7.writer import write


def save(target: str | os.PathLike[str] | IO[bytes], value: Any, mode: Literal["binary", "ascii"] = "binary") -> None:
    """Write `value` so that Torch7's `torch.load(path, mode)` opens it. Tensors are saved as CPU types.

    If saving fails or is interrupted, an existing file stays whole.
    """
    if mode not in ("binary", "ascii"):
        raise ValueError(f'mode is "binary" or "ascii", not {mode!r}')
    if isinstance(target, str | os.PathLike):
        with replacing(target) as file:
            write(file, value, mode == "ascii")
    elif hasattr(target, "write"):
        write(target, value, mode == "ascii")
    else:
        raise TypeError("save takes the path first and the value second, as in Lua")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file beside `path` that takes its place once it is complete."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    partial = target.with_name(f".{target.name[:64]}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
