"""What Lua code raises in Python."""

from typing import Any


class LuaError(RuntimeError):
    """An error in Lua code. The message starts with the Lua file and line.

    Attributes:
        traceback: Lua's stack where the error was raised, as text.
    """

    traceback = ""
    # What Lua passed to `error`, which an outer `pcall` gets back.
    _value: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {"traceback": self.traceback}
