"""The part of Module that knows the modules inside it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ...t7.values import typename
from . import paths
from .activity import Activity
from .base import Layer

if TYPE_CHECKING:
    from .module import Module

Self = TypeVar("Self", bound="Hierarchy")


class Hierarchy(Layer):
    """Lists, finds and replaces the modules inside a module, and passes the mode on to them."""

    train: bool | None = None

    def _children(self) -> list[tuple[str, Module]]:
        """The modules directly inside this one, each with its step in a path."""
        modules = vars(self).get("modules")
        listed = enumerate(modules, 1) if isinstance(modules, list) else ()
        return [(str(position), module) for position, module in listed if isinstance(module, Hierarchy)]  # type: ignore[misc]

    def _child_names(self) -> dict[int, str]:
        """The names that this module gives its children, by their ids. A layer's own is its field `name`."""
        return {}

    def layer(self, path_or_name: str | int) -> Module:
        """The layer that `path_or_name` gives: a path such as "3.1", counting from 1, or a name."""
        return paths.find(self, path_or_name)  # type: ignore[no-any-return]

    def features(self, input: Activity, *layers: str | int) -> list[Activity]:
        """Run forward, and list the outputs of some layers as they were before any in-place layer changed them.

        Args:
            input: A tensor, or a list of them, in the shape that the class gives.
            *layers: Paths such as "3.1", or names.
        """
        return paths.features(self, input, layers)

    def listModules(self: Any) -> list[Module]:
        """This module and all inside it, parents first."""
        return [self, *(module for _, child in self._children() for module in child.listModules())]

    def apply(self: Any, callback: Callable[[Module], Any]) -> Module:
        """Call `callback(module)` on this module and all inside it, parents first."""
        callback(self)
        for _, child in self._children():
            child.apply(callback)
        return self  # type: ignore[no-any-return]

    def findModules(
        self: Any, name: str | type[Module], container: Module | None = None
    ) -> tuple[list[Module], list[Module]]:
        """The modules of one class, and the container of each, as two lists.

        Args:
            name: A Torch7 name such as "nn.Linear", or a class.
            container: What to list as this module's own container, by default itself.
        """
        matches = typename(self) == name or type(self) is name
        found: list[Module] = [self] if matches else []
        containers = [self if container is None else container] * len(found)
        for _, child in self._children():
            more, parents = child.findModules(name, self)
            found += more
            containers += parents
        return found, containers

    def replace(self: Any, callback: Callable[[Module], Module]) -> Module:
        """Put `callback(module)` in the place of each module, parents first."""
        result = callback(self)
        modules = vars(self).get("modules")
        if isinstance(modules, list):
            modules[:] = [module.replace(callback) for module in modules]
        return result

    def training(self: Self) -> Self:
        """Put this module and all inside it in training mode, and return it."""
        for _, child in self._children():
            child.training()
        self.train = True
        return self

    def evaluate(self: Self) -> Self:
        """Put this module and all inside it in evaluate mode, and return it."""
        for _, child in self._children():
            child.evaluate()
        self.train = False
        return self

    def eval(self: Self) -> Self:
        """PyTorch's name for `evaluate`."""
        return self.evaluate()
