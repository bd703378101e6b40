"""Gathers the commands, and turns their errors into one message."""

from __future__ import annotations

import functools
import io
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from .. import __version__
from . import convert, doctor, inspect, run, sample, th, verify
from .terminal import complain, explain, with_flags

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"legacy-nn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Inspect, run, verify and convert Lua Torch7 (.t7) models."""


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def reported(**options: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: complain("warning", with_flags(str(message), options))
                command(**options)
        except (typer.Exit, typer.Abort, typer.BadParameter, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("LEGACY_NN_TRACEBACK"):
                raise
            complain("error", with_flags(explain(error), options))
            raise typer.Exit(1) from None

    return reported


for _command in (inspect.inspect, run.run, sample.sample, verify.verify, convert.convert, doctor.doctor):
    app.command()(_reporting(_command))
app.command(context_settings=th.SETTINGS)(_reporting(th.th))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's names may be beyond the terminal's encoding.
    app(prog_name="legacy-nn")
