"""The base of a user's own containers."""

from __future__ import annotations

from typing import Any

from ...t7.values import typename
from .activity import describe
from .container import Decorator
from .module import Module


class CustomContainer(Decorator):
    """The base for a Lua class that runs networks which it holds in its fields.

    A subclass gives `assemble`, and gets forward, backward, parameters and conversion from it.

    Shape: that of `assemble()`.
    """

    _py_network: Module | None = None

    def __init__(self) -> None:
        Module.__init__(self)

    def assemble(self) -> Module:
        """What the class computes, built of stock containers around the modules in its fields. It is called once."""
        raise NotImplementedError(f"{typename(self)} does not define assemble")

    def field(self, name: str) -> Any:
        """The file's field `name`. Use it where a method, such as `features` or `layer`, has that name."""
        hidden = self._py_origin.hidden if self._py_origin else {}
        return hidden[name] if name in hidden else getattr(self, name)

    def _inner(self) -> Module:
        if self._py_network is None:
            network = self.assemble()
            if not isinstance(network, Module):
                raise TypeError(f"assemble() must give a legacy_nn module, not {describe(network)}")
            self._py_network = network
        return self._py_network

    def _children(self) -> list[tuple[str, Module]]:
        return [("1", self._inner())]
