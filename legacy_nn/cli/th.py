"""`legacy-nn th`."""

from __future__ import annotations

import gc
import signal
from typing import Annotated

import typer

from .terminal import complain

# Whatever follows the script is the script's, -h and -e included.
SETTINGS = {"allow_interspersed_args": False, "help_option_names": ["-h", "--help"]}


def th(
    script: Annotated[str | None, typer.Argument(help="The Lua file to run. Without one, a prompt opens.")] = None,
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's own arguments.")] = None,
    statements: Annotated[list[str] | None, typer.Option("-e", metavar="CODE", help="Run this Lua first.")] = None,
    libraries: Annotated[list[str] | None, typer.Option("-l", metavar="NAME", help="Require this first.")] = None,
    interactive: Annotated[bool, typer.Option("-i", "--interactive", help="Open a prompt afterwards.")] = False,
    release: Annotated[
        str | None, typer.Option(metavar="DATE", help="The nn that the script was written for, such as 2016-06.")
    ] = None,
) -> None:
    """Run a Lua script as Torch7's th did. The script is a program, with all of your rights."""
    from ..lua.errors import LuaError
    from ..lua.th import run

    # PyTorch's own objects never die, so Python's collector need not walk them as the script makes more.
    gc.freeze()
    # Lua ignores a failed write, so `th train.lua | head` would never end.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        status = run(
            script,
            arguments or (),
            statements=statements or (),
            libraries=libraries or (),
            interactive=interactive,
            release=release,
        )
    except LuaError as error:
        complain("error", f"{error}\n{error.traceback}".replace("\t", "    ").rstrip())
        raise typer.Exit(1) from None
    raise typer.Exit(status)
