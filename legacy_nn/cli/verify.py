"""`legacy-nn verify`."""

from __future__ import annotations

from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import torch
import typer

from ..checking.replay import Mismatch, Replay, accidents
from ..files.checkpoint import DeviceName, Plugins, import_plugins, read_file, root_of, usable_device
from .terminal import explain, say


def _print_recorder(wanted: bool) -> None:
    if wanted:
        typer.echo(files("legacy_nn").joinpath("record.lua").read_text("utf-8"), nl=False)
        raise typer.Exit


def verify(
    recordings: Annotated[list[Path], typer.Argument(metavar="RECORDING...", help="Recordings, or folders of them.")],
    device: DeviceName = "cpu",
    plugin: Plugins = None,
    recorder: Annotated[
        bool,
        typer.Option(
            "--recorder", callback=_print_recorder, is_eager=True, help="Print the Lua script that makes recordings."
        ),
    ] = False,
) -> None:
    """Replay what Torch7 recorded, and fail on any mismatch."""
    target = usable_device(device)
    import_plugins(plugin)
    paths = [path for given in recordings for path in (sorted(given.glob("*.t7")) if given.is_dir() else [given])]
    if not paths:
        raise ValueError(f"there are no .t7 files in {', '.join(map(str, recordings))}")
    torch.backends.cudnn.allow_tf32 = False
    count: Counter[str] = Counter()
    for path in paths:
        verdict, detail = _verdict(path, target)
        count[verdict] += 1
        say(f"{verdict:8} {path}: {detail}")
    say(f"{count['ok']} match, {count['MISMATCH']} differ, {count['ERROR']} could not run, {count['skipped']} skipped")
    if count["MISMATCH"] or count["ERROR"]:
        raise typer.Exit(1)


def _verdict(path: Path, device: torch.device) -> tuple[str, str]:
    try:
        skipped = accidents(path)
        if "output" in skipped:
            return "skipped", "accidents.tsv lists it as a result that is not to be copied"
        replay = Replay(root_of(read_file(path)), device, skipped)
        replay.run()
    except Mismatch as mismatch:
        return "MISMATCH", str(mismatch)
    except Exception as error:
        return "ERROR", explain(error).removeprefix(f"{path}: ")
    return "ok", f"relative error {replay.worst:.1e}" + (
        f" ({', '.join(sorted(skipped))} not compared)" * bool(skipped)
    )
