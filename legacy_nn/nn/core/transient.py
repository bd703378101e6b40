"""State that belongs to one object in one process."""

from __future__ import annotations

import threading
from typing import Any


class Transient:
    """A value that becomes None in copies and pickles of whatever holds it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


class Turns(Transient):
    """Makes the threads that share a model take turns, since its layers keep their results in fields."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


_creating = threading.Lock()


def lock_of(layer: Any) -> threading.RLock:
    if layer._py_turns is None:
        with _creating:
            layer._py_turns = layer._py_turns or Turns()
    return layer._py_turns.lock  # type: ignore[no-any-return]
