"""Torch7's `paths`. Folders are listed in name order."""

from __future__ import annotations

import os
import platform
import shutil
import tempfile
from pathlib import PurePosixPath
from typing import Any

from ..crossing import current, from_text
from ..runtime import Runtime
from ._system import changing, on_paths


def _basename(path: Any, suffix: str = "") -> str:
    name = str(path).rstrip("/").rpartition("/")[2] or "/" * path.startswith("/")
    ending = "." + suffix.removeprefix(".")
    return name.removesuffix(ending) or name if suffix else name


def _dirname(path: str) -> str:
    return os.path.dirname(path.rstrip("/") or path) or "."


def _dir(path: str) -> Any:
    return current().table([".", "..", *map(from_text, sorted(os.listdir(path)))]) if os.path.isdir(path) else None


def _temporary_name() -> str:
    with tempfile.NamedTemporaryFile(prefix="luatmp_") as file:
        return file.name


def _remove_all(path: str, confirmation: str | None = None) -> Any:
    if confirmation != "yes":
        return None, "missing second argument ('yes')"
    return shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.remove(path)


def load(runtime: Runtime) -> Any:
    functions: dict[str, Any] = {
        "filep": os.path.isfile,
        "dirp": os.path.isdir,
        "basename": _basename,
        "dirname": _dirname,
        "extname": lambda path: PurePosixPath(path).suffix[1:] or None,
        "cwd": os.getcwd,
        "concat": lambda *parts: os.path.abspath(os.path.join("", *map(str, parts))),
        "dir": _dir,
        "tmpname": _temporary_name,
        "mkdir": changing(lambda path: os.makedirs(path, exist_ok=True)),
        "rmdir": changing(os.rmdir),
        "rmall": changing(_remove_all),
        "uname": lambda: (platform.system(), platform.release(), platform.machine()),
        "findprogram": lambda *names: next(filter(None, map(shutil.which, names)), None),
    }
    return runtime.run_shipped(
        "rocks/paths.lua", runtime.functions({name: on_paths(work) for name, work in functions.items()})
    )
