"""The `output` and `gradInput` of layers inside a compiled model, which are never computed as such."""

from __future__ import annotations

from typing import Any

from ...t7.errors import printable
from ...t7.values import typename


class Result:
    """What a layer gives for `output` or `gradInput` when it has no such field."""

    holds_a_field = True

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: Any, owner: type | None = None) -> Any:
        if layer is None or self._name not in layer._py_withheld:
            return None
        if has_run(layer):
            return layer._py_withheld[self._name]
        raise RuntimeError(
            f"this {printable(typename(layer))} ran inside a compiled model, which does not keep its {self._name}: "
            "use model.features(input, layer), or model.compile(False) and run the model again"
        )


def has_run(layer: Any) -> bool:
    """Whether the layer has run uncompiled since its results were withheld."""
    return vars(layer).get(layer._sign_of_forward) is not None


def blanks(layer: Any) -> dict[str, Any]:
    """Empty values of the right type, for the fields that are withheld."""
    return {name: blank for name, blank in layer._py_withheld.items() if name not in vars(layer)}


def peek(layer: Any, name: str) -> Any:
    """The field, or its blank if it is withheld."""
    return vars(layer).get(name, layer._py_withheld.get(name))


def release(layer: Any) -> None:
    vars(layer).update(blanks(layer))
    vars(layer).pop("_py_withheld", None)


def withhold_inside(model: Any) -> None:
    """Drop what earlier calls left in `model`, except for its own results, and withhold those of its layers."""
    own = vars(model)
    results = {name: own[name] for name in ("output", "gradInput", "_py_compiled") if name in own}
    own.pop("_py_compiled", None)
    model.clearState()
    own.update(results)
    for layer in model.listModules()[1:]:
        is_switched_off = layer._gradInput_is_optional and peek(layer, "gradInput") is None
        names = ("output",) if is_switched_off else ("output", "gradInput")
        layer._py_withheld = layer._py_withheld or {name: vars(layer).pop(name, None) for name in names}
