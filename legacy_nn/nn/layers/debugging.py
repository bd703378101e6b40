"""Layers that watch what passes through them."""

from __future__ import annotations

import itertools
import time
from functools import partial
from typing import Any, ClassVar

from ...functional.shape import identity
from ...t7.errors import printable
from ...t7.values import Origin, TorchObject, typename
from ..core.activity import Activity, describe, tensors_of
from ..core.arguments import default
from ..core.container import Decorator
from ..core.module import Formula, Module, Pass
from ..core.parameterless import Parameterless
from ..core.registry import register

__all__ = ["NaN", "PrintSize", "Profile"]


@register("nn.PrintSize")
class PrintSize(Parameterless):
    """Prints the sizes of its input and its gradOutput, and passes them on.

    Shape: `x -> x`.
    """

    def __init__(self, prefix: str | None = "PrintSize") -> None:
        super().__init__()
        self.prefix = default(prefix, "PrintSize")

    def formula(self) -> Formula:
        return partial(identity)

    def _compute(self, input: Activity) -> Activity:
        print(f"{printable(self.prefix)}:input {describe(input)}")
        return super()._compute(input)

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        print(f"{printable(self.prefix)}:gradOutput {describe(gradOutput)}")
        return gradOutput


def _has_nan(activity: Activity) -> bool:
    return any(tensor.isnan().any() for tensor in tensors_of(activity))


@register("nn.NaN")
class NaN(Decorator):
    """Raises if `module` gives a NaN, forward or backward, and says where it came from.

    Shape: `x -> module(x)`.
    """

    _ids: ClassVar[itertools.count[int]] = itertools.count(1)

    def __init__(self, module: Module, id: int | str | None = None) -> None:
        super().__init__(module)
        self.id = self.newId() if id is None else id

    @classmethod
    def newId(cls) -> int:
        return next(cls._ids)

    def _refuse_nan(self, **suspects: Activity) -> None:
        """Raise for the first of `suspects` that holds a NaN."""
        for name, activity in suspects.items():
            if _has_nan(activity):
                raise ValueError(f"NaN found in {name} of {self._heading()} @ {self._inner()._heading()}")

    def updateOutput(self, input: Activity) -> Activity:
        if _has_nan(super().updateOutput(input)):
            self._refuse_nan(input=input, parameters=self.parameters()[0], output=self.output)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        gradInput = super()._backward(input, gradOutput, step)
        if step.wants_input and _has_nan(gradInput):
            self._refuse_nan(gradOutput=gradOutput, gradInput=gradInput)
        if step.scale is not None:
            self._refuse_nan(gradParameters=self.parameters()[1])
        return gradInput

    def _summary(self) -> str:
        return f"({self.id})"


@register("nn.Profile")
class Profile(Decorator):
    """Prints the time that `module` took, after every `print_interval` passes. It does not wait for a GPU.

    Shape: `x -> module(x)`.
    """

    def __init__(self, module: Module, print_interval: int | None = 100, name: str | None = None) -> None:
        super().__init__(module)
        self.print_interval = default(print_interval, 100)
        self.name = default(name, str(typename(module)))
        self.numFwds = self.numBwds = 0
        self.summedFwdTime = self.summedBwdTime = 0.0

    def _tally(self, count: int, seconds: float, direction: str) -> tuple[int, float]:
        if count % self.print_interval:
            return count, seconds
        print(f"{printable(self.name)} took {seconds:.3f} seconds for {self.print_interval} {direction} passes")
        return 0, 0.0

    def updateOutput(self, input: Activity) -> Activity:
        start = time.perf_counter()
        super().updateOutput(input)
        seconds = self.summedFwdTime + time.perf_counter() - start
        self.numFwds, self.summedFwdTime = self._tally(self.numFwds + 1, seconds, "forward")
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        start = time.perf_counter()
        gradInput = super()._backward(input, gradOutput, step)
        if step.wants_input:
            seconds = self.summedBwdTime + time.perf_counter() - start
            self.numBwds, self.summedBwdTime = self._tally(self.numBwds + 1, seconds, "backward")
        return gradInput

    def _saved_fields(self) -> dict[str, Any]:
        timer = TorchObject()
        timer._py_origin = Origin("torch.Timer", 1, has_fields=False)
        return super()._saved_fields() | {"module": self._inner(), "timer": timer}
