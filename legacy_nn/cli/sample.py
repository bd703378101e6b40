"""`legacy-nn sample`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import DeviceName, File, reads_files
from .terminal import quote, say


@reads_files
def sample(
    loading: dict[str, Any],
    file: File,
    start_text: Annotated[str, typer.Option("--start-text", "--start", help="What the text begins with.")] = "",
    length: Annotated[int, typer.Option(min=0, help="How many characters follow it.")] = 2000,
    temperature: Annotated[float, typer.Option(min=0, help="Lower is more cautious. 0 takes the likeliest.")] = 1,
    seed: Annotated[int | None, typer.Option(help="Write the text that Torch7 wrote for this seed.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file for the text's exact bytes.")] = None,
    device: DeviceName = "cpu",
) -> None:
    """Write text with a char-rnn or torch-rnn checkpoint."""
    from .. import sample
    from ..files.arrays import check_not_read
    from ..files.writing import replacing

    if output is not None:
        check_not_read(output, file)
    text = sample(file, start_text, length=length, temperature=temperature, seed=seed, device=device, **loading)
    if output is None:
        quote(text)
    else:
        with replacing(output) as written:
            written.write(text.encode("utf-8", "surrogateescape"))
        say(f"wrote {len(text):,} characters to {output}")
