"""All that the command prints goes through here, so that no text from a file can drive the terminal."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import typer

_LONG_READ = 32 << 20


def _harmless(text: str) -> str:
    from ..t7.errors import printable

    return "\n".join(printable(line, 10_000) for line in text.split("\n"))


def say(text: str = "") -> None:
    typer.echo(_harmless(text))


def quote(text: str) -> None:
    """Print a text of any length, with its own tabs and line ends. Other controls, and stray bytes, are escaped."""
    controls = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]|\r(?!\n)"
    typer.echo(re.sub(controls, lambda found: ascii(found[0])[1:-1].replace("udc", "x"), text))


def complain(kind: str, text: str) -> None:
    typer.echo(f"{kind}: {_harmless(text)}", err=True)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    expected = isinstance(error, ValueError | TypeError | RuntimeError | OSError | ImportError)
    return str(error) if expected or type(error) is LookupError else f"{type(error).__name__}: {error}"


def with_flags(text: str, arguments: Collection[str]) -> str:
    """The library's messages put an argument in backticks. Here, `input_key` is spelled --input-key."""
    return re.sub(r"`(\w+)`", lambda name: f"--{name[1].replace('_', '-')}" if name[1] in arguments else name[0], text)


class ReadingBar(ExitStack):
    """Shows how far a file has been read, if it is large and a person is watching."""

    _bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if done >= total:
            self.close()
            self._bar = None
        elif self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif total >= _LONG_READ and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress

            bar = Progress("Reading", BarColumn(), DownloadColumn(), console=Console(stderr=True), transient=True)
            self._bar = self.enter_context(bar)
            bar.add_task("", completed=done, total=total)


class CountingBar(ExitStack):
    """Shows how many items are done, if a person is watching. `close` takes it away until the next `show`."""

    _bar: Any = None

    def show(self, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

            columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
            self._bar = Progress("Running", *columns, console=Console(stderr=True), transient=True)
            self._bar.add_task("", total=total)
        self._bar.update(self._bar.task_ids[0], completed=done)
        if not self._bar.live.is_started:
            self.enter_context(self._bar)
