"""A pair of layers that carry a value past the layers between them."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...nn.core.activity import Activity, total, zeros_like
from ...nn.core.parameterless import Parameterless
from ...nn.core.registry import register


def _position(index: int, count: int) -> int:
    if not 1 <= index <= count:
        raise ValueError(f"index {index} is outside 1..{count}")
    return index - 1


@register("nn.PushTable")
class PushTable(Parameterless):
    """Takes entry `index` out of a list, and hands it to the layers that `pull` makes.

    Shape: `n x [x] -> (n - 1) x [x]`.
    """

    def __init__(self, index: int) -> None:
        super().__init__()
        self._index = index
        self._pulls: list[PullTable] = []
        self.output, self.gradInput = [], []

    def pull(self, index: int) -> PullTable:
        """A layer that puts the value at `index` of its own input."""
        self._pulls.append(PullTable(self, index))
        return self._pulls[-1]

    def updateOutput(self, input: Activity) -> Activity:
        if isinstance(input, Tensor):
            raise ValueError("the input must be a list")
        self.output = list(input)
        value = self.output.pop(_position(self._index, len(input)))
        for pull in self._pulls:
            pull._output, pull._py_gradient = value, None
        return self.output

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        position = self._index - 1
        pulled = total([zeros_like(input[position]), *(pull._py_gradient for pull in self._pulls)])
        return [*gradOutput[:position], pulled, *gradOutput[position:]]

    def _saved_fields(self) -> dict[str, Any]:
        return super()._saved_fields() | {"_gradInput": self._empty(), "_forward": False}


@register("nn.PullTable")
class PullTable(Parameterless):
    """Puts the value that `push` took at `index` of a list. A tensor counts as a list of one.

    Shape: `n x [x] -> (n + 1) x [x]`.
    """

    _output: Activity = None
    _py_gradient: Activity = None

    def __init__(self, push: PushTable, index: int) -> None:
        super().__init__()
        self._push, self._index = push, index
        self.output, self.gradInput = [], []

    def updateOutput(self, input: Activity) -> Activity:
        if self._output is None:
            raise ValueError("its PushTable has not run")
        self.output = [input] if isinstance(input, Tensor) else list(input)
        self.output.insert(_position(self._index, len(self.output) + 1), self._output)
        return self.output

    def _input_gradient(self, input: Activity, gradOutput: Activity) -> Activity:
        others = list(gradOutput)
        self._py_gradient = others.pop(self._index - 1)
        return others[0] if isinstance(input, Tensor) else others
