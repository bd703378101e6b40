"""Every output is written here: beside its place first, and moved there once it is whole."""

from __future__ import annotations

import errno
import io
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

FilePath = str | os.PathLike[str]
# Unless a program handles them, these end it without running any `finally`.
_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class CheckedFile(io.RawIOBase):
    """Passes on all that it is given, or raises.

    It has no `fileno`. NumPy and Pillow would write to that directly, and overlook a full disk.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        whole = memoryview(data)
        rest = whole.cast("B") if whole.nbytes else b""
        while rest:
            count = self._file.write(rest)
            if count is None and not isinstance(self._file, io.RawIOBase):
                break  # Not every file-like object counts.
            if not count:
                raise BlockingIOError(errno.EAGAIN, "the file takes no more bytes")
            rest = rest[count:]
        return whole.nbytes

    def seekable(self) -> bool:
        return isinstance(self._file, io.IOBase) and self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if not self.seekable():
            raise io.UnsupportedOperation("the file is not seekable")
        return self._file.seek(offset, whence)


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file that becomes `path` once it is complete. A pipe or a device is written to directly."""
    path = Path(path)
    if _is_stream(path):
        with _opened(path, path) as file:
            yield file
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    with staged(target.parent) as scratch, _opened(scratch / target.name, path) as file:
        yield file


@contextmanager
def staged(folder: FilePath) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` once all of them are written.

    They keep the permissions and owners of the files that they replace. After an error or a SIGTERM, nothing is left.
    """
    folder = Path(folder)
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is not a folder")
    with _Termination() as termination, _scratch_folder(nearest) as scratch:
        try:
            with termination.allowed():
                yield Path(scratch)
            _move_in(sorted(Path(scratch).iterdir()), folder)
        except OSError as error:
            if isinstance(error.filename, str) and Path(error.filename).parent == Path(scratch):
                error.filename = str(folder / Path(error.filename).name)
            raise


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def _opened(path: Path, shown: Path) -> Iterator[Any]:
    try:
        with open(path, "wb") as file:
            yield CheckedFile(file)
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(shown)
        raise


def _scratch_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix=".legacy-nn-", dir=parent.absolute())
    except OSError as error:
        error.filename = str(parent)
        raise


def _move_in(files: list[Path], folder: Path) -> None:
    # What can fail comes first, so that the folder does not end up with old and new files mixed.
    for file in files:
        target = folder / file.name
        if target.is_dir():
            raise IsADirectoryError(f"{target} is a folder")
        with open(file, "rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            _inherit(target, file)
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        target = folder / file.name
        if target.is_symlink() or _is_stream(target):
            with open(file, "rb") as written, replacing(target) as destination:
                shutil.copyfileobj(written, destination)
        else:
            file.replace(target)


def _inherit(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        for owners in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Few users may give a file away.
                os.chown(new, *owners)
    shutil.copymode(old, new)


class _Termination:
    """Puts off the end that a signal brings until the block is left. Within `allowed`, it unwinds the block at once."""

    def __init__(self) -> None:
        in_main_thread = threading.current_thread() is threading.main_thread()
        self._numbers = [n for n in _ENDINGS if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
        self._received: int | None = None
        self._allowed = False

    def __enter__(self) -> _Termination:
        for number in self._numbers:
            signal.signal(number, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._numbers:
            signal.signal(number, signal.SIG_DFL)
        if self._received is not None:
            signal.raise_signal(self._received)

    def _receive(self, number: int, _: object) -> None:
        self._received = number
        if self._allowed:
            self._allowed = False
            raise SystemExit(128 + number)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._allowed = True
        try:
            yield
        finally:
            self._allowed = False
