"""Options that several commands share."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .terminal import ReadingBar

File = Annotated[Path, typer.Argument(metavar="FILE", help="A Torch7 file.")]
Key = Annotated[str | None, typer.Option(help="Where the model is in a checkpoint, such as protos.rnn.")]
InputKey = Annotated[str | None, typer.Option(help="Where the input is in a .t7 table.")]
DeviceName = Annotated[str, typer.Option("--device", help="cpu, cuda or cuda:N.")]


def loading_options(
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="A Python file that registers your own layers.")
    ] = None,
    lua: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="The model's own Lua source, a folder or a file. It runs, like a plugin."),
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="DATE", help='The nn that saved the file, such as 2015-06, or "last".')
    ] = None,
) -> dict[str, Any]:
    """The options of every command that reads Torch7 files, as keywords for loading them."""
    from ..files.plugins import import_plugin

    for path in plugin or ():
        import_plugin(path)
    return {"progress": ReadingBar(), "release": release, "lua": lua}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the options of `loading_options`, whose result it takes as `loading`."""
    own = inspect.signature(command, eval_str=True).parameters
    shared = inspect.signature(loading_options, eval_str=True).parameters

    @functools.wraps(command)
    def with_loading(**options: Any) -> None:
        loading = loading_options(**{name: options.pop(name) for name in shared})
        with loading["progress"]:
            command(loading=loading, **options)

    parameters = [parameter for name, parameter in {**own, **shared}.items() if name != "loading"]
    with_loading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_loading.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_loading


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*([x,] ?[1-9]\d*)*", text):
        raise ValueError(f"--input-shape takes sizes such as 1x3x224x224, not {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))
