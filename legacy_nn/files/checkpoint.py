"""Opens a file for a command, and finds the models in it."""

from __future__ import annotations

import importlib.util
import sys
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from ..nn.core.base import Layer
from ..nn.core.module import Module
from ..t7.errors import printable
from ..t7.reader import Contents
from ..t7.values import UNSAVED_PREFIX, LuaObject, table_items, typename
from .loading import load_contents

File = Annotated[Path, typer.Argument(metavar="FILE", help="A Torch7 file.")]
Key = Annotated[str | None, typer.Option(help="Where the model is in a checkpoint, such as protos.rnn.")]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="A Python file that registers your own layers.")
]
DeviceName = Annotated[str, typer.Option("--device", help="cpu, cuda or cuda:N.")]

_LONG_READ = 32 << 20


def import_plugins(plugins: list[Path] | None) -> None:
    for plugin in plugins or ():
        spec = importlib.util.spec_from_file_location(f"legacy_nn_plugin_{plugin.stem}", plugin.resolve(strict=True))
        if spec is None or spec.loader is None:
            raise ValueError(f"{plugin}: a plugin is a .py file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            raise ValueError(f"the plugin {plugin} failed: {type(error).__name__}: {error}") from error


def usable_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"PyTorch sees no device {name}: `legacy-nn doctor` says why")
    return device


def read_file(path: Path, skip_payloads: bool = False) -> Contents:
    """Load `path`, with a progress bar if it is large and a person is watching."""
    console = Console(stderr=True)
    if not console.is_terminal or path.stat().st_size < _LONG_READ:
        return load_contents(path, skip_payloads=skip_payloads)
    with Progress(TextColumn("Reading"), BarColumn(), DownloadColumn(), console=console, transient=True) as bar:
        task = bar.add_task("")
        return load_contents(
            path,
            skip_payloads=skip_payloads,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )


def root_of(contents: Contents) -> Any:
    """The file's value. Several values are addressed like a list."""
    return contents.values[0] if len(contents.values) == 1 else contents.values


def entries(value: Any) -> list[tuple[Any, Any]]:
    """What a table or a plain object holds, under Lua's keys."""
    if isinstance(value, list | Mapping):
        return list(table_items(value))
    if isinstance(value, LuaObject) and not isinstance(value, Layer):
        return [(key, item) for key, item in vars(value).items() if not key.startswith(UNSAVED_PREFIX)]
    return []


def key_text(key: Any) -> str:
    return str(key) if isinstance(key, str | int | float) else f"<{typename(key) or 'table'}>"


def is_model(value: Any) -> bool:
    return isinstance(value, Module) and not str(typename(value)).endswith("Criterion")


def models_in(root: Any) -> dict[str, Module]:
    """The outermost models, nearest first, each under the dotted key that leads to it."""
    found: dict[str, Module] = {}
    seen: set[int] = set()
    # A trail is (key, the parent's trail), so that deep files cost no more than their size.
    pending: deque[tuple[Any, Any]] = deque([(root, None)])
    while pending:
        value, trail = pending.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if is_model(value):
            keys = []
            while trail is not None:
                key, trail = trail
                keys.append(key_text(key))
            found[".".join(reversed(keys))] = value
        else:
            holders = ((key, item) for key, item in entries(value) if isinstance(item, list | Mapping | LuaObject))
            pending.extend((item, (key, trail)) for key, item in holders)
    return found


def value_at(root: Any, key: str) -> Any:
    """The entry that a dotted key leads to. Lists count from 1."""
    value, rest = root, key
    while rest:
        options = {key_text(name): item for name, item in entries(value)}
        # Keys may hold dots themselves.
        step = max((name for name in options if f"{rest}.".startswith(f"{name}.")), key=len, default=None)
        if step is None:
            known = printable(", ".join(options)) or "nothing"
            raise LookupError(f"the file has no entry {key!r}: in the place of {rest!r} it has {known}")
        value, rest = options[step], rest[len(step) + 1 :]
    return value


def choose_model(root: Any, key: str | None) -> Module:
    """The model at `key`, or the only one that the file holds."""
    models = models_in(root if key is None else value_at(root, key))
    if len(models) == 1:
        return next(iter(models.values()))
    if not models:
        raise LookupError(f"{'the file' if key is None else repr(key)} holds no model: see `legacy-nn inspect`")
    keys = ", ".join(printable(f"{key}.{name}" if key else name) for name in list(models)[:20])
    raise LookupError(f"the file holds {len(models)} models. Choose one with --key: {keys}")
