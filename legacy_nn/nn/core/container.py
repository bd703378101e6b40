"""The container base classes, and the two containers that most models are made of."""

from __future__ import annotations

import operator
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from .activity import Activity, describe, total
from .module import Module, Pass
from .registry import register

Self = TypeVar("Self", bound="Container")


@register("nn.Container")
class Container(Module):
    """A module made of `modules`. Its methods count from 1; the list itself counts from 0.

    A subclass only routes: `updateOutput` through `_call`, and `_backward` through `_call_backward`.
    """

    # How children are drawn: "list", "chain", "branches", "decorator", or "leaf" for not at all.
    _print_style: ClassVar[str] = "list"
    # load_lua sets this to 0, which is how PyTorch 0.4 counted.
    _py_first_index = 1

    modules: list[Module]

    def __init_subclass__(cls, **options: Any) -> None:
        # A container with a formula computes that, and its children only hold the fields.
        for name in ("updateOutput", "_backward", "accUpdateGradParameters") if "formula" in vars(cls) else ():
            if name not in vars(cls):
                setattr(cls, name, getattr(Module, name))
        super().__init_subclass__(**options)

    def __init__(self) -> None:
        super().__init__()
        self.modules = []

    def _offset(self, index: int, count: int) -> int:
        first = self._py_first_index
        if first == 0 and index < 0:
            index += len(self.modules)
        if not first <= operator.index(index) < first + count:
            raise IndexError(f"index {index} is outside {first}..{first + count - 1}")
        return index - first

    def add(self: Self, module: Module) -> Self:
        return self.insert(module)

    def insert(self: Self, module: Module, index: int | None = None) -> Self:
        if not isinstance(module, Module):
            raise TypeError(f"a container holds legacy_nn modules, not {describe(module)}")
        count = len(self.modules)
        self.modules.insert(count if index is None else self._offset(index, count + 1), module)
        return self

    def remove(self, index: int | None = None) -> Module:
        """Take out the module at `index`, by default the last, and return it."""
        return self.modules.pop(-1 if index is None else self._offset(index, len(self.modules)))

    def get(self, index: int) -> Module:
        return self.modules[self._offset(index, len(self.modules))]

    def size(self) -> int:
        return len(self.modules)

    def __len__(self) -> int:
        return len(self.modules)

    def __bool__(self) -> bool:
        return True

    def applyToModules(self, function: Any) -> None:
        for _, child in self._children():
            function(child)

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        weights: list[Tensor] = []
        gradients: list[Tensor] = []
        for _, child in self._children():
            more_weights, more_gradients = child.parameters() or ((), ())
            weights += more_weights
            gradients += more_gradients
        return weights, gradients

    def zeroGradParameters(self) -> None:
        self.applyToModules(lambda child: child.zeroGradParameters())

    def updateParameters(self, learningRate: float) -> None:
        self.applyToModules(lambda child: child.updateParameters(learningRate))

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        self._serve(input, gradOutput, Pass("accUpdateGradParameters", False, lr))

    def reset(self: Self, stdv: float | None = None) -> Self:
        self.applyToModules(lambda child: child.reset() if stdv is None else child.reset(stdv))
        return self

    def share(self: Self, mlp: Module, *names: str) -> Self:
        for (_, mine), (_, theirs) in zip(self._children(), mlp._children(), strict=True):
            mine.share(theirs, *names)
        return self

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        # Differentiating a second forward would redraw the children's noise and miss their parameters.
        if step.wants_input:
            raise NotImplementedError("a container has to define updateGradInput and accGradParameters")


@register("nn.Sequential")
class Sequential(Container):
    """Feeds each module's output to the next.

    Shape: `x -> last(...(second(first(x))))`.
    """

    _print_style: ClassVar[str] = "chain"

    def updateOutput(self, input: Activity) -> Activity:
        for module in self.modules:
            input = module.output = self._call(module, "updateOutput", input)
        self.output = input
        return input

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        modules = self.modules
        for position in reversed(range(len(modules))):
            given = modules[position - 1].output if position else input
            gradOutput = self._call_backward(modules[position], given, gradOutput, step)
        return gradOutput


@register("nn.ConcatTable")
class ConcatTable(Container):
    """Gives the input to every module, and lists their outputs.

    Shape: `x -> [y1, ..., yn]`.
    """

    _print_style: ClassVar[str] = "branches"

    def __init__(self) -> None:
        super().__init__()
        self.output = []

    def updateOutput(self, input: Activity) -> Activity:
        self.output = [self._call(module, "updateOutput", input) for module in self.modules]
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if not isinstance(gradOutput, list | tuple) or len(gradOutput) < len(self.modules):
            raise ValueError(f"gradOutput must be a list of {len(self.modules)}")
        parts = [self._call_backward(m, input, g, step) for m, g in zip(self.modules, gradOutput, strict=False)]
        return total(parts) if step.wants_input else None


@register("nn.Decorator")
class Decorator(Container):
    """Computes what the module inside it does. Also the base of layers that are built of other layers.

    Shape: `x -> module(x)`.
    """

    _print_style: ClassVar[str] = "decorator"

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.add(module)

    def _inner(self) -> Module:
        return self.modules[0]

    def updateOutput(self, input: Activity) -> Activity:
        self.output = self._call(self._inner(), "updateOutput", input)
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        return self._call_backward(self._inner(), input, gradOutput, step)
