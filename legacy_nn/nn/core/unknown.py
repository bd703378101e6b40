"""Layers of classes that we lack. They load and save, and say what is missing when run."""

from __future__ import annotations

from typing import Any

from ...t7.errors import printable
from ...t7.traversal import holders
from ...t7.values import LuaObject, TorchObject, typename
from .activity import Activity, describe
from .errors import LayerError
from .module import Module, Pass
from .registry import classes_named

_BOOKKEEPING = ("output", "gradInput", "_type", "train")


class UnknownModule(TorchObject, Module):
    """A module or criterion of an unregistered class."""

    def updateOutput(self, *arguments: Activity) -> Activity:
        raise UnknownClassError(self)

    forward = backward = updateOutput  # type: ignore[assignment]

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        raise UnknownClassError(self)

    def _upgrade(self, version: int) -> None:
        pass

    def _saved_fields(self) -> dict[str, Any]:
        return LuaObject._saved_fields(self)

    def _summary(self) -> str:
        return " [unknown class]"

    __repr__ = Module.__repr__


def unknown_modules(root: Any) -> dict[str, UnknownModule]:
    """One layer of each class in `root` that we lack, by class name."""
    found: dict[str, UnknownModule] = {}
    for holder in holders(root):
        if isinstance(holder, UnknownModule):
            found.setdefault(str(typename(holder)), holder)
    return found


class UnknownClassError(LayerError):
    """The model holds classes that are not registered. `classes` names them all."""

    def __init__(self, model: Any) -> None:
        super().__init__("unknown class")
        self._model = model

    def _inside(self, container: Any, label: str) -> None:
        super()._inside(container, label)
        self._model = container

    @property
    def classes(self) -> list[str]:
        return list(unknown_modules(self._model))

    def __str__(self) -> str:
        missing = unknown_modules(self._model)
        lines = [f"the model needs classes that legacy_nn lacks: {', '.join(map(printable, missing))}"]
        lines += [f"  {printable(name)}{_clash(name)} has {_fields(module)}" for name, module in missing.items()]
        lines += ["Define each before loading, or in a file given to --plugin:", ""]
        return "\n".join([*lines, _skeleton(*next(iter(missing.items())))])


def _clash(name: str) -> str:
    return " (unlike each class that we know by this name)" if classes_named(name) else ""


def _settings(module: UnknownModule) -> dict[str, Any]:
    return {name: value for name, value in module._saved_fields().items() if name not in _BOOKKEEPING}


def _fields(module: UnknownModule) -> str:
    shown = [f"{printable(name)} = {describe(value, 1)}" for name, value in sorted(_settings(module).items())]
    return printable(", ".join(shown), 600) or "no fields of its own"


def _skeleton(name: str, module: UnknownModule) -> str:
    short = name.rpartition(".")[2]
    short = short if short.isidentifier() and short.isascii() else "MyLayer"
    usable = (f for f in sorted(_settings(module)) if f.isidentifier() and f.isascii())
    fields = [field for field in usable if not field.startswith(("grad", "_"))][:6]
    return f"""\
    from functools import partial
    import legacy_nn

    def maths({", ".join(["x", *fields])}):
        return ...  # the Lua class's updateOutput, in PyTorch

    @legacy_nn.register({name[:200]!a})
    class {short}(legacy_nn.nn.Module):
        def formula(self):
            return partial({", ".join(["maths", *(f"{field}=self.{field}" for field in fields)])})"""
