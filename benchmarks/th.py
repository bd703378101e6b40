"""Times scripts beside the real Torch7: python -m benchmarks.th TORCH7_TH [CHAR_RNN_CHECKOUT]

Both get the threads that OMP_NUM_THREADS gives. Times are processor time, less that of starting.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

CONVOLUTIONS = Path(__file__).parent / "scripts" / "convolutions.lua"
CHARACTERS = 200_000


def run(command: list[str], folder: str | None = None) -> tuple[str, float]:
    """What `command` printed, and its processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return printed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def convolutions(th: list[str]) -> dict[str, float]:
    rows = (line.split("\t") for line in run([*th, str(CONVOLUTIONS)])[0].splitlines())
    return {name: float(milliseconds) for name, milliseconds in rows}


def char_rnn(th: list[str], checkout: str) -> dict[str, float]:
    """The whole of train.lua with its default model: preparing, cloning, one epoch, validating and saving."""
    with tempfile.TemporaryDirectory() as folder:
        text = Path(checkout, "data/tinyshakespeare/input.txt").read_bytes()
        Path(folder, "input.txt").write_bytes(text[:CHARACTERS])
        options = ["-gpuid", "-1", "-max_epochs", "1", "-data_dir", folder, "-checkpoint_dir", folder]
        seconds = run([*th, "train.lua", *options], checkout)[1]
    starting = run([*th, "-e", "require 'nngraph' require 'optim'"])[1]
    return {f"char-rnn's train.lua, {CHARACTERS:,} characters": 1000 * (seconds - starting)}


def main(torch7: str, checkout: str | None = None) -> None:
    ours, theirs = (
        convolutions(th) | (char_rnn(th, checkout) if checkout else {})
        for th in ([sys.executable, "-m", "legacy_nn", "th"], [torch7])
    )
    print("| Script | legacy-nn th, ms | Torch7, ms | Ratio |\n|---|---|---|---|")
    for name in ours:
        print(f"| {name} | {ours[name]:,.0f} | {theirs[name]:,.0f} | {ours[name] / theirs[name]:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
