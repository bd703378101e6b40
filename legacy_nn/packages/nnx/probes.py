"""nnx's layers that pass their input on, and print."""

from __future__ import annotations

import time
from functools import partial

from torch import Tensor

from ...functional.shape import identity
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.module import Formula
from ...nn.core.parameterless import Parameterless
from ...nn.core.registry import register
from ...t7.errors import printable

# When each name's Tic last ran.
_started: dict[str, float] = {}


class _Passing(Parameterless):
    name: str

    def formula(self) -> Formula:
        return partial(identity)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        return gradOutput


@register("nn.Tic", when=lambda fields: "name" in fields)
class Tic(_Passing):
    """Starts the clock called `name`.

    Shape: `x -> x`.
    """

    formula = _Passing.formula

    def __init__(self, name: str | None = "default") -> None:
        super().__init__()
        self.name = default(name, "default")

    def _compute(self, input: Activity) -> Activity:
        _started[self.name] = time.perf_counter()
        return input


@register("nn.Toc", when=lambda fields: "comment" in fields)
class Toc(_Passing):
    """Prints the seconds since the Tic of that `name` ran. It does not wait for a GPU.

    Shape: `x -> x`.
    """

    formula = _Passing.formula

    def __init__(self, name: str | None = "default", comment: str | None = "") -> None:
        super().__init__()
        self.name, self.comment = default(name, "default"), default(comment, "")

    def _compute(self, input: Activity) -> Activity:
        now = time.perf_counter()
        print(printable(f"Toc '{self.name}' ({self.comment}) : {now - _started.get(self.name, now)}"))
        return input


@register("nn.Probe", when=lambda fields: "name" in fields)
class Probe(_Passing):
    """Prints the size and the statistics of its input and its gradOutput. It opens no window for `display`.

    Shape: `(...) -> (...)`.
    """

    formula = _Passing.formula

    def __init__(self, name: str | None = "unnamed", display: bool | None = None) -> None:
        super().__init__()
        self.name, self.display = default(name, "unnamed"), display

    def _report(self, what: str, x: Tensor) -> Tensor:
        print(f"\n<{printable(self.name)}>.{what}\n  + size = {'x'.join(map(str, x.shape))}")
        for statistic in (Tensor.mean, Tensor.std, Tensor.min, Tensor.max):
            print(f"  + {statistic.__name__} = {statistic(x.double()).item():g}")  # type: ignore[operator]
        return x

    def _compute(self, input: Tensor) -> Tensor:
        return self._report("output", input)

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        return self._report("gradInput", gradOutput)
