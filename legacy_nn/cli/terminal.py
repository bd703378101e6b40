"""All that the command prints goes through here, so that no text from a file can drive the terminal."""

from __future__ import annotations

import typer

from ..t7.errors import printable


def _harmless(text: str) -> str:
    return "\n".join(printable(line, 10_000) for line in text.split("\n"))


def say(text: str = "") -> None:
    typer.echo(_harmless(text))


def complain(kind: str, text: str) -> None:
    typer.echo(f"{kind}: {_harmless(text)}", err=True)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    expected = isinstance(error, ValueError | TypeError | RuntimeError | OSError | ImportError)
    return str(error) if expected or type(error) is LookupError else f"{type(error).__name__}: {error}"
