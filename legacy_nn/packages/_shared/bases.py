"""Base classes that several packages use."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...functional.style import total_variation_penalty
from ...nn.core.activity import Activity, tensors_of
from ...nn.core.container import ConcatTable, Decorator, Sequential
from ...nn.core.errors import LayerError
from ...nn.core.module import Formula, Module, Pass
from ...nn.layers.shape import Identity
from ...nn.spatial.borders import ImagePadding


class Replayed(Module):
    """A random layer whose backward makes forward's draw again, from the generator's state at that time."""

    # Bytes, so that it does not follow the layer to a GPU.
    _py_generator_state: bytes | None = None

    def updateOutput(self, input: Activity) -> Activity:
        self._py_generator_state = _generator(input).get_state().numpy().tobytes()
        self.output = self.formula()(input)
        return self.output

    def _recompute(self, input: Activity) -> Activity:
        if self._py_generator_state is None:
            raise ValueError("backward needs the draw of a forward")
        generator = _generator(input)
        present = generator.get_state()
        generator.set_state(torch.frombuffer(bytearray(self._py_generator_state), dtype=torch.uint8))
        try:
            return self.formula()(input)
        finally:
            generator.set_state(present)


def _generator(input: Activity) -> torch.Generator:
    device = tensors_of(input)[0].device
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator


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


class OddPadding(ImagePadding):
    """A padding that PyTorch lacks, whose gradient comes from its formula."""

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Activity:
        return Module._backward(self, input, gradOutput, step)
