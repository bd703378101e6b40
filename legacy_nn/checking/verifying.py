"""Replays recordings that are in files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch

from ..files.devices import usable_device, without_tf32
from ..files.loading import load_contents
from ..files.writing import FilePath
from ..nn.core.base import Device
from .replay import Mismatch, Replay, accidents


class Verdict(NamedTuple):
    """How one recording fared. `error` is what a mismatch or a failure to run raised."""

    path: Path
    outcome: Literal["ok", "mismatch", "error", "skipped"]
    detail: str
    error: Exception | None = None


def verify(*recordings: FilePath, device: Device = "cpu", **loading: Any) -> list[Verdict]:
    """Replay what Torch7 recorded, without TF32, as `legacy-nn verify` does.

    Args:
        *recordings: Recordings, or folders of them.
        device: Where to compute.
        **loading: Options of `load`.

    Returns:
        For each file its `path`, the `outcome` (`"ok"`, `"mismatch"`, `"error"` or `"skipped"`), a sentence of
        `detail`, and any `error` that was raised.
    """
    return list(verdicts(list(map(Path, recordings)), device, loading))


def verdicts(recordings: list[Path], device: Device, loading: dict[str, Any]) -> Iterator[Verdict]:
    """`verify`, one file at a time."""
    target = usable_device(device)
    paths = [path for given in recordings for path in (sorted(given.glob("*.t7")) if given.is_dir() else [given])]
    if not paths:
        raise ValueError(f"there are no .t7 files in {', '.join(map(str, recordings))}")
    return (_verdict(path, target, loading) for path in paths)


def _verdict(path: Path, device: torch.device, loading: dict[str, Any]) -> Verdict:
    try:
        skipped = accidents(path)
        if "output" in skipped:
            return Verdict(path, "skipped", "accidents.tsv lists it as a result that is not to be copied")
        replay = Replay(load_contents(path, **loading).root, device, skipped)
        with without_tf32():
            replay.run()
    except Exception as error:
        # The traceback would keep the model in memory.
        return Verdict(
            path, "mismatch" if isinstance(error, Mismatch) else "error", str(error), error.with_traceback(None)
        )
    left_out = f" ({', '.join(sorted(skipped))} not compared)" if skipped else ""
    return Verdict(path, "ok", f"relative error {replay.worst:.1e}{left_out}")
