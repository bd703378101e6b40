"""The container base classes, and the two containers that most models are made of."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from ...t7.sharing import storage_key
from . import overwriting
from .activity import Activity, describe, map_tensors, tensors_of, total
from .mode import ModeField
from .module import Module, Pass
from .registry import register

Self = TypeVar("Self", bound="Container")
_OF_A_LEAF = ("updateOutput", "_backward", "accUpdateGradParameters", "_backward_reads_values")


@register("nn.Container")
class Container(Module):
    """A module made of `modules`. Its methods count from 1; the list itself counts from 0.

    A subclass only routes: `updateOutput` through `_call`, and `_backward` through `_call_backward`.
    """

    # How children are drawn: "list", "chain", "branches", "decorator", or "leaf" for not at all.
    _print_style: ClassVar[str] = "list"
    _backward_reads_values: ClassVar[bool] = False
    # load_lua sets this to 0, which is how PyTorch 0.4 counted.
    _py_first_index = 1

    modules: list[Module]

    def __init_subclass__(cls, **options: Any) -> None:
        # A container with a formula computes that, and its children only hold the fields.
        for name in _OF_A_LEAF if "formula" in vars(cls) else ():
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
        """Append `module`, and return the container."""
        return self.insert(module)

    def insert(self: Self, module: Module, index: int | None = None) -> Self:
        """Put `module` at `index`, by default the end, and return the container."""
        if not isinstance(module, Module):
            raise TypeError(f"a container holds legacy_nn modules, not {describe(module)}")
        count = len(self.modules)
        self.modules.insert(count if index is None else self._offset(index, count + 1), module)
        return self

    def remove(self, index: int | None = None) -> Module:
        """Take out the module at `index`, by default the last, and return it."""
        return self.modules.pop(-1 if index is None else self._offset(index, len(self.modules)))

    def get(self, index: int) -> Module:
        """The module at `index`, counting from 1."""
        return self.modules[self._offset(index, len(self.modules))]

    def size(self) -> int:
        """The number of modules."""
        return len(self.modules)

    def __len__(self) -> int:
        return len(self.modules)

    def __bool__(self) -> bool:
        return True

    def applyToModules(self, function: Any) -> None:
        """Call `function(module)` on each module directly inside this one."""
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
        if together := self._py_compiled and self._py_compiled.parameters():
            together.zero()
        else:
            self.applyToModules(lambda child: child.zeroGradParameters())

    def updateParameters(self, learningRate: float) -> None:
        if together := self._py_compiled and self._py_compiled.parameters():
            together.step(learningRate)
        else:
            self.applyToModules(lambda child: child.updateParameters(learningRate))

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        if type(self)._backward is Container._backward:
            self._step_alone(input, gradOutput, lr)
        else:
            self._serve(input, gradOutput, Pass("accUpdateGradParameters", False, lr))

    def reset(self: Self, stdv: float | None = None) -> Self:
        self.applyToModules(lambda child: child.reset() if stdv is None else child.reset(stdv))
        return self

    def share(self: Self, mlp: Module, *names: str) -> Self:
        for (_, mine), (_, theirs) in zip(self._children(), mlp._children(), strict=True):
            mine.share(theirs, *names)
        return self

    def _overwrites(self) -> bool:
        return False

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

    train: Any = ModeField()

    @property
    def _output_is_scratch(self) -> bool:  # type: ignore[override]
        return bool(self.modules) and self.modules[-1]._output_is_scratch

    def updateOutput(self, input: Activity) -> Activity:
        output, previous, lenders = input, None, []
        for module in self.modules:
            if module._reuses_output and module is not self.modules[-1]:
                module._py_lends_output = True
                lenders.append(module)
            output = module.output = self._call(module, "updateOutput", output, previous)
            previous = module
        self.output = output = _apart_from(lenders, input, output) if lenders else output
        return output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        modules = self.modules
        for position in reversed(range(len(modules))):
            given = modules[position - 1].output if position else input
            gradOutput = self._call_backward(modules[position], given, gradOutput, step)
        return gradOutput


def _apart_from(lenders: list[Module], input: Activity, output: Activity) -> Activity:
    """`output`, with copies of what is still the memory of `lenders`, which their next forward overwrites."""
    lent = {storage_key(tensor) for module in lenders for tensor in tensors_of(module.output)}
    lent -= set(map(storage_key, tensors_of(input)))
    return map_tensors(lambda tensor: tensor.clone() if storage_key(tensor) in lent else tensor, output)


class Branching(Container):
    """The base of containers whose modules run side by side, where one may overwrite what another reads or gave."""

    # The time before each module's latest forward, and after the last.
    _py_times: tuple[int, ...] = ()

    def _forward_each(self, inputs: Iterable[Activity]) -> list[Activity]:
        """The outputs of the first modules, one for each input."""
        outputs, times = [], [overwriting.now]
        for module, input in zip(self.modules, inputs, strict=False):
            output = module.output = self._call(module, "updateOutput", input)
            outputs.append(output)
            times.append(overwriting.now)
        self._py_times = () if times[0] == times[-1] else tuple(times)
        return outputs

    def _backward_each(self, inputs: Sequence[Activity], gradients: Sequence[Activity], step: Pass) -> list[Activity]:
        """The gradInput of each module that has an input."""
        runs, times = list(zip(self.modules, inputs, gradients, strict=False)), self._py_times
        if len(times) != len(runs) + 1:
            return [self._call_backward(module, input, gradient, step) for module, input, gradient in runs]
        gradients = self._as_given(gradients, step)
        parts = []
        # A module's gradInput is complete only once those that ran after it are done.
        for position, (module, input, _) in reversed(list(enumerate(runs))):
            part = self._call_backward(module, input, gradients[position], step)
            parts.append(overwriting.unwound(input, part, times[0], times[position]) if step.wants_input else part)
        return parts[::-1]

    def _as_given(self, gradients: Sequence[Activity], step: Pass) -> Sequence[Activity]:
        """The gradients of the outputs as the modules gave them, before later ones could overwrite them."""
        end = self._py_times[-1]
        return [
            overwriting.unwound(module.output, gradient, time, end, step.wants_input)
            for module, gradient, time in zip(self.modules, gradients, self._py_times[1:], strict=False)
        ]


@register("nn.ConcatTable")
class ConcatTable(Branching):
    """Gives the input to every module, and lists their outputs.

    Shape: `x -> [y1, ..., yn]`.
    """

    _print_style: ClassVar[str] = "branches"

    def __init__(self) -> None:
        super().__init__()
        self.output = []

    @property
    def _output_is_scratch(self) -> bool:  # type: ignore[override]
        return bool(self.modules) and self.modules[0]._output_is_scratch

    def updateOutput(self, input: Activity) -> Activity:
        self.output = self._forward_each([input] * len(self.modules))
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if not isinstance(gradOutput, list | tuple) or len(gradOutput) < len(self.modules):
            raise ValueError(f"gradOutput must be a list of {len(self.modules)}")
        parts = self._backward_each([input] * len(self.modules), gradOutput, step)
        return total(parts) if step.wants_input else None

    def _as_given(self, gradients: Sequence[Activity], step: Pass) -> Sequence[Activity]:
        # At the top of a model, such an output is the caller's own input, whose gradient Torch7 takes as it comes.
        return gradients if self._py_time == math.inf else super()._as_given(gradients, step)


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
