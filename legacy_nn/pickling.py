"""What pickles of layers and of converted models call. They name no file inside a package, so files can move."""

from __future__ import annotations

import copyreg
import importlib
import io
import pickle
import pkgutil
import types
from collections.abc import Iterable
from functools import cache
from typing import Any

from torch import Tensor

from .t7.traversal import flatten, unflatten

__all__ = ["restore_instance", "restore_layers", "restore_name"]


def restore_name(package: str, name: str, file: str = "") -> Any:
    """A class or function of legacy_nn.

    Args:
        package: A public package, such as `"legacy_nn.nn"`.
        name: One of its public names, or else one that a file inside it defines.
        file: The name that this file once had. It matters only if several files define `name`.
    """
    found = _meanings(package, name, file)
    if len(found) != 1:
        raise pickle.UnpicklingError(f"{package} has {len(found)} definitions of {name}: is the pickle a newer one?")
    return found[0]


def restore_instance(package: str, name: str, file: str = "") -> Any:
    """An instance without fields, of the class that `restore_name` finds by `package`, `name` and `file`."""
    cls = restore_name(package, name, file)
    return cls.__new__(cls)


def restore_layers(classes: bytes, storages: list[Tensor], contents: bytes) -> Any:
    """A layer and all that it refers to.

    Args:
        classes: A pickle of the class of each table and object.
        storages: The vectors of which its tensors are views.
        contents: A pickle of the entries of each table and object.
    """
    return unflatten(pickle.loads(classes), storages, contents)


def flat_pickle(layer: Any) -> tuple[Any, ...]:
    """The `__reduce__` value of a legacy layer."""
    classes, storages, contents = flatten(layer, _NamingPickler)
    _NamingPickler(names := io.BytesIO()).dump(classes)
    return restore_layers, (names.getvalue(), storages, contents)


class _NamingPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        name = _lasting_name(value)
        return NotImplemented if name is None else (restore_name, name)


def give_lasting_names(classes: Iterable[type]) -> None:
    """For the classes of converted models, which cannot say so themselves: generated source copies them."""
    for cls in classes:
        copyreg.pickle(cls, _reduced)


def _reduced(module: Any) -> tuple[Any, ...]:
    def named(value: Any) -> Any:
        if type(value) is dict and any(map(_lasting_name, value.values())):
            return {key: named(item) for key, item in value.items()}
        return value if _lasting_name(value) is None else _NamedFunction(value)

    state = {key: named(value) for key, value in module.__getstate__().items()}
    return restore_instance, _lasting_name(type(module)), state


class _NamedFunction:
    """Pickles and deep-copies as the function. A shallow copy of a module keeps it, so it also acts as one."""

    def __init__(self, function: Any) -> None:
        self._function, self.__name__ = function, function.__name__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_name, _lasting_name(self._function)


def _lasting_name(value: Any) -> tuple[str, ...] | None:
    """The arguments with which `restore_name` gives `value`, if that is a class or a function of ours."""
    is_ours = isinstance(value, type | types.FunctionType) and str(value.__module__).startswith(f"{__package__}.")
    return _name_of(value) if is_ours and value.__module__ != __name__ else None


@cache
def _name_of(value: Any) -> tuple[str, ...] | None:
    steps, name = value.__module__.split("."), value.__qualname__
    packages = [".".join(steps[:count]) for count in range(1, len(steps) + 1)]
    home = packages[1]
    if steps[1] == "packages" and steps[2].startswith("_"):
        packages += [f"{home}.{add_on}" for add_on in importlib.import_module(home).__all__]
    elif steps[1] == "packages":
        home = packages[2]
    for package in packages:
        if _public(package, name) == [value]:
            return package, name
    return (home, name, steps[-1]) if _meanings(home, name, steps[-1]) == [value] else None


def _public(package: str, name: str) -> list[Any]:
    module = importlib.import_module(package)
    return [getattr(module, name)] if name in getattr(module, "__all__", ()) else []


@cache
def _meanings(package: str, name: str, file: str) -> list[Any]:
    if not file and (public := _public(package, name)):
        return public
    inside = pkgutil.walk_packages(getattr(importlib.import_module(package), "__path__", ()), f"{package}.")
    found = {
        path: value
        for path in (package, *(module.name for module in inside))
        if getattr(value := vars(importlib.import_module(path)).get(name), "__module__", None) == path
    }
    return [value for path, value in found.items() if len(found) == 1 or path.endswith(f".{file}")]
