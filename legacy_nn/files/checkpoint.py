"""Finds the models in a checkpoint."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

from ..nn.core.base import Layer
from ..nn.core.module import Module
from ..nn.core.unknown import UnknownModule
from ..t7.errors import printable
from ..t7.keys import entries, key_text
from ..t7.values import LuaObject


def is_model(value: Any) -> bool:
    # A criterion of an unknown class shows by its output, which is a number from the start.
    is_criterion = isinstance(value, UnknownModule) and isinstance(value.output, int | float)
    return isinstance(value, Module) and not is_criterion


def find_models(checkpoint: Any) -> dict[str, Module]:
    """The outermost models in a loaded value, nearest first.

    Args:
        checkpoint: What `load` gave.

    Returns:
        Each model under the dotted key that leads to it, such as `"protos.rnn"`. A bare model's key is empty.
    """
    found: dict[str, Module] = {}
    seen: set[int] = set()
    # A trail is (key, the parent's trail), so that deep files cost no more than their size.
    pending: deque[tuple[Any, Any]] = deque([(checkpoint, None)])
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
        elif not isinstance(value, Layer):
            holders = ((key, item) for key, item in entries(value) if isinstance(item, list | Mapping | LuaObject))
            pending.extend((item, (key, trail)) for key, item in holders)
    return found


def choose_model(part: Any, key: str | None) -> Module:
    """The only model in `part`, which is what a file holds at `key`."""
    models = find_models(part)
    if len(models) == 1:
        return next(iter(models.values()))
    if not models:
        raise LookupError(f"{repr(key) if key else 'the file'} holds no model: legacy-nn inspect shows what it holds")
    keys = ", ".join(printable(f"{key}.{name}" if key else name) for name in list(models)[:20])
    raise LookupError(f"the file holds {len(models)} models. Choose one with `key`: {keys}")
