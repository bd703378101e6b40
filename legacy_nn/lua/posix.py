"""Pipes, exit statuses and dates. lupa's Lua is built for plain C, and lacks them."""

from __future__ import annotations

import subprocess
import time
from typing import Any

from .crossing import current, from_text, to_text


def _outcome(process: subprocess.Popen[bytes]) -> tuple[bool | None, str, int]:
    status = process.wait()
    return status == 0 or None, "signal" if status < 0 else "exit", abs(status)


def execute(command: str | None = None) -> Any:
    return command is None or _outcome(subprocess.Popen(to_text(command), shell=True))


def open_pipe(command: str, mode: str) -> tuple[Any, Any]:
    """A Lua file that reads from `command` or writes to it, and a function that waits for its end."""
    runtime = current()
    ends: dict[str, Any] = {"stdin" if mode == "w" else "stdout": subprocess.PIPE}
    process = subprocess.Popen(to_text(command), shell=True, **ends)
    pipe: Any = process.stdin or process.stdout
    with pipe:
        file = runtime.call(runtime.globals.io.open, f"/dev/fd/{pipe.fileno()}", mode)
    return file, runtime.function(lambda: _outcome(process))


def date(pattern: str, seconds: float | None = None) -> str:
    moment = time.gmtime(seconds) if pattern.startswith("!") else time.localtime(seconds)
    return from_text(time.strftime(to_text(pattern.removeprefix("!")), moment))
