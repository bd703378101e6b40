"""`train` is a field in Torch7 and a method in PyTorch. On a whole model it serves as both."""

from __future__ import annotations

from typing import Any


class CallableMode:
    """Reads as the field's True, False or None. Called, it sets the mode as PyTorch's `train` does."""

    def __init__(self, model: Any) -> None:
        self._model, self.value = model, vars(model).get("train")

    def __call__(self, mode: bool = True) -> Any:
        return self._model.training() if mode else self._model.evaluate()

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class ModeField:
    """The field `train` of a class that whole models are made of. Its subclasses keep the plain field."""

    is_lua_field = True

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return None
        return CallableMode(model) if type(model) is self._owner else vars(model).get("train")

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)["train"] = value.value if isinstance(value, CallableMode) else value
