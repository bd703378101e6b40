"""LuaFileSystem."""

from __future__ import annotations

import os
import stat
from functools import partial
from typing import Any

from ..crossing import current, to_text
from ..runtime import Runtime
from ._system import changing, iterator, on_paths

_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link", stat.S_IFIFO: "named pipe"}


def _attributes(path: str, name: Any = None, *, follow: bool) -> Any:
    status = os.stat(path, follow_symlinks=follow)
    found = {
        "mode": _KINDS.get(stat.S_IFMT(status.st_mode), "other"),
        "permissions": stat.filemode(status.st_mode)[1:],
        "access": int(status.st_atime),
        "modification": int(status.st_mtime),
        "change": int(status.st_ctime),
        **{field: getattr(status, f"st_{field}") for field in ("size", "dev", "ino", "nlink", "uid", "gid")},
    }
    return found[name] if isinstance(name, str) else current().table(found)


def load(runtime: Runtime) -> Any:
    functions: dict[str, Any] = {
        "attributes": partial(_attributes, follow=True),
        "symlinkattributes": partial(_attributes, follow=False),
        "currentdir": os.getcwd,
        "chdir": lambda path: os.chdir(path) or True,  # type: ignore[func-returns-value]
        "mkdir": changing(os.mkdir),
        "rmdir": changing(os.rmdir),
        "link": changing(lambda old, new, symbolic=False: (os.symlink if symbolic else os.link)(old, new)),
        "touch": changing(lambda path, read=None, written=None: os.utime(path, read and (read, written or read))),
    }
    lfs = runtime.globals.lfs = runtime.functions({name: on_paths(work) for name, work in functions.items()})
    lfs.dir = runtime.function(lambda path: iterator([".", "..", *sorted(os.listdir(to_text(path)))]))
    return lfs
