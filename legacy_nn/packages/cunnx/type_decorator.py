"""A shield against casts."""

from __future__ import annotations

from typing import Any

from ...nn.core.container import Decorator
from ...nn.core.module import Module
from ...nn.core.registry import register

__all__ = ["TypeDecorator"]


@register("nn.TypeDecorator")
class TypeDecorator(Decorator):
    """Keeps `module` in its number type when the model is cast.

    Shape: `x -> module(x)`.
    """

    @property
    def module(self) -> Module:
        return self.modules[0]

    def _keeps_dtype(self) -> bool:
        return True

    def _upgrade(self, version: int) -> None:
        assert self._py_origin is not None
        self.modules = [self._py_origin.hidden.pop("module")]
        super()._upgrade(version)

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"module": self.module}
