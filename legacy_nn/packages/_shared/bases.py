"""Base classes that several packages use."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from ...functional.style import total_variation_penalty
from ...nn.core.activity import Activity
from ...nn.core.container import ConcatTable, Decorator, Sequential
from ...nn.core.errors import LayerError
from ...nn.core.module import Formula, Module, Replayed
from ...nn.layers.shape import Identity

__all__ = ["Framed", "Function", "Replayed", "VariationPenalty"]


class Function(Module):
    """A free function as a part of another layer."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def formula(self) -> Formula:
        return partial(self.function)


class Framed(Decorator):
    """Computes `after([modules(before(input)), input])`, where `_frame` gives the three."""

    _py_wiring: list[Any] | None = None

    def _frame(self) -> list[Any]:
        """The function `before`, then the modules, then the function `after`."""
        raise NotImplementedError

    def _inner(self) -> Module:
        frame = self._frame()
        if self._py_wiring is None or self._py_wiring[0] != frame:
            before, *modules, after = frame
            body = Sequential()
            body.modules = [Function(before), *modules]
            self._py_wiring = [frame, Sequential().add(ConcatTable().add(body).add(Identity())).add(Function(after))]
        wiring: Module = self._py_wiring[1]
        return wiring

    def _call(self, child: Any, method: str, input: Activity, *arguments: Any) -> Activity:
        try:
            return super()._call(child, method, input, *arguments)
        except LayerError as error:
            # The wiring is no part of the model, so it must not show in the path.
            in_module = len(error.path) >= 4 and error.path[3] != "1"
            if not in_module:
                raise ValueError(error.reason) from error.__cause__
            error.path[:4] = [str(int(error.path[3]) - 1)]
            raise

    def clearState(self) -> Framed:
        self._py_wiring = None
        return super().clearState()


class VariationPenalty(Module):
    """The identity. Backward adds the gradient of a penalty on the steps between neighbouring pixels."""

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("x_diff", "y_diff")

    def __init__(self, strength: float) -> None:
        super().__init__()
        self.strength = strength

    def formula(self) -> Formula:
        return partial(total_variation_penalty, strength=self.strength)
