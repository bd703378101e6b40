"""Torch7's `th`: runs scripts and statements, or a prompt."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Sequence

from ..files.dating import named_period
from ..nn.spatial.batch_norm import ONE_IMAGE_CHANGED, as_last_release
from .bridge.held_outputs import HeldOutputs
from .runtime import LuaError, Runtime, from_text, to_text
from .torch7.files import flush_all

__all__ = ["run"]

_INTERRUPTED = 130


def run(
    script: str | None = None,
    arguments: Sequence[str] = (),
    *,
    statements: Sequence[str] = (),
    libraries: Sequence[str] = (),
    interactive: bool = False,
    release: str | None = None,
) -> int:
    """Do what `th` does, in a fresh Lua state. A script is a program, with all of the user's rights.

    Args:
        script: The Lua file to run. With neither it nor `statements`, a prompt opens.
        arguments: The script's `arg`.
        statements: Lua source to run before the script, as with `-e`.
        libraries: Names to `require` first, as with `-l`.
        interactive: Whether a prompt opens afterwards, as with `-i`.
        release: The nn that the script and its files were written for, as for `load`. By default, the last.

    Returns:
        The exit status: 0, what Lua gave to `os.exit`, or 130 after Ctrl-C.

    Raises:
        LuaError: If Lua code fails. Its `traceback` is Lua's.
    """
    runtime = Runtime()
    runtime.torch.seeds_layers = True
    runtime.values.held_outputs = HeldOutputs()
    runtime.release = None if release is None else named_period(release)
    is_last = not (runtime.release and runtime.release.precedes(ONE_IMAGE_CHANGED))
    python = runtime.functions({"exit": sys.exit, "poll": lambda: None})
    runtime.globals.arg = runtime.table(dict(enumerate(map(from_text, [script or "th", *arguments]))))
    outer_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
    try:
        runtime.run_shipped("th.lua", python)
        with as_last_release(is_last):
            for name in libraries:
                runtime.call(runtime.host.require_strictly, from_text(name))
            for statement in statements:
                runtime.execute(statement, name="=(command line)")
            if script is not None:
                runtime.run_file(script)
            if interactive or (script is None and not statements):
                _prompt(runtime)
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except LuaError as error:
        if missing := [runtime.host.missing[i] for i in range(1, len(runtime.host.missing) + 1)]:
            error.traceback += f"\nThese modules were required, and not found: {to_text(', '.join(missing))}"
        raise
    finally:
        sys.unraisablehook = outer_hook
        runtime.torch.layer_kernels = None
        runtime.call(runtime.host.flush_all)
        flush_all()
    return 0


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that is raised in a finaliser, and Lua's collections run many."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def _prompt(runtime: Runtime) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its history and editing)
    pending = ""
    while True:
        try:
            runtime.call(runtime.host.flush_all)
            line = input(("..> " if pending else "th> ") if sys.stdin.isatty() else "")
            if line == "exit":
                return
            source, pending = pending + line + "\n", ""
            if not runtime.call(runtime.host.evaluate, from_text(source)):
                pending = source
        except EOFError:
            return
        except KeyboardInterrupt:
            pending = ""
            print("interrupted", file=sys.stderr)
        except LuaError as error:
            print(f"{error}\n{error.traceback}", file=sys.stderr)
