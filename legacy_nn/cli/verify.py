"""`legacy-nn verify`."""

from __future__ import annotations

from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import DeviceName, reads_files
from .terminal import explain, say


def _print_recorder(wanted: bool) -> None:
    if wanted:
        typer.echo(files("legacy_nn").joinpath("record.lua").read_text("utf-8"), nl=False)
        raise typer.Exit


@reads_files
def verify(
    loading: dict[str, Any],
    recordings: Annotated[list[Path], typer.Argument(metavar="RECORDING...", help="Recordings, or folders of them.")],
    device: DeviceName = "cpu",
    recorder: Annotated[
        bool,
        typer.Option(
            "--recorder", callback=_print_recorder, is_eager=True, help="Print the Lua script that makes recordings."
        ),
    ] = False,
) -> None:
    """Replay what Torch7 recorded, and fail on any mismatch."""
    from ..checking.verifying import verdicts

    count: Counter[str] = Counter()
    for path, outcome, detail, error in verdicts(recordings, device, loading):
        count[outcome] += 1
        if outcome == "error" and error is not None:
            detail = explain(error).removeprefix(f"{path}: ")
        say(f"{outcome if error is None else outcome.upper():8} {path}: {detail}")
    say(f"{count['ok']} match, {count['mismatch']} differ, {count['error']} could not run, {count['skipped']} skipped")
    if count["mismatch"] or count["error"]:
        raise typer.Exit(1)
