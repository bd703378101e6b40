"""Lua's nn.Module."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor

from ...t7.layout import tensor_type
from ...t7.values import typename
from . import autodiff, overwriting, withheld
from .activity import Activity, map_tensors, tensors_of
from .errors import located
from .interception import INTERCEPTOR
from .mode import CallableMode
from .parameterised import Parameterised
from .printing import heading, tree
from .registry import register
from .shortcuts import drop_stale_shortcuts
from .transient import lock_of

Self = TypeVar("Self", bound="Module")
# A free function of the input, with the layer's fields bound as keywords.
Formula: TypeAlias = "partial[Any]"


class Pass(NamedTuple):
    """Which of Lua's backward methods is being served."""

    method: str
    wants_input: bool
    # The factor on the parameters' gradients, or None if they are not wanted.
    scale: float | None


INPUT_PASS = Pass("updateGradInput", True, None)
LUA_METHODS = ("forward", "updateOutput", "backward", "updateGradInput", "accGradParameters")


@register("nn.Module")
class Module(Parameterised):
    """A layer with Lua's API.

    A subclass gives `formula` and gets the rest. It may instead override `updateOutput`,
    `updateGradInput` and `accGradParameters`, as in Lua.
    """

    # Fields that `clearState` empties, besides `output` and `gradInput`.
    _state_fields: ClassVar[tuple[str, ...]] = ()
    # Scratch tensors that we do not use, but that Torch7's methods expect to find in a file.
    _torch7_buffers: ClassVar[tuple[str, ...]] = ()
    # Those of these, or `output`, in which one forward leaves a state for the next.
    _carried_fields: ClassVar[tuple[str, ...]] = ()
    # Whether `gradInput = None` switches updateGradInput off, as it does for Linear.
    _gradInput_is_optional: ClassVar[bool] = False
    # Whether backward works on the None that such a layer gives.
    _gradOutput_is_optional: ClassVar[bool] = False
    # Whether forward computes into memory of its own and gives a copy, as Lua's layers do. A Sequential spares it the
    # copy, for one call, by setting `_py_lends_output`.
    _reuses_output: ClassVar[Any] = False
    _py_lends_output = False
    # Fields that each run of the formula moves on, which a second run for backward must leave alone.
    _running_fields: ClassVar[tuple[str, ...]] = ()
    # Whether the output's first tensor is new memory that backward does not read, so the next layer may overwrite it.
    _output_is_scratch: ClassVar[Any] = False
    # Whether backward reads the values of the input or the output, and so needs them as forward left them.
    _backward_reads_values: ClassVar[bool] = True

    # When a container last ran this layer, by the clock of `overwriting`, and the write that it then recorded.
    _py_time: float = math.inf
    _py_write: overwriting.Write | None = None
    # What `_compute_replayably` found. Bytes, so that it does not follow the layer to a GPU.
    _py_generator_state: bytes | None = None
    # What `compile` put in the place of `updateOutput` and `_backward`.
    _py_compiled: Any = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        general = {"_compute": Module._compute_replayably, "_backward": Module._backward}
        cautious = {"_output_is_scratch": False, "_backward_reads_values": True}
        drop_stale_shortcuts(cls, Module.formula, **general, **cautious, _recompute=Module._recompute)
        if "_output_is_scratch" not in vars(cls) and not vars(cls).keys().isdisjoint({"_backward", *LUA_METHODS}):
            cls._output_is_scratch = False

    def __init__(self) -> None:
        self.output = torch.empty(0)
        self.gradInput = torch.empty(0)

    # Forward

    def formula(self) -> Formula:
        """The layer's maths: `partial(function, field=self.field, ...)`, a function of the input."""
        raise NotImplementedError(f"{typename(self)} defines neither formula nor updateOutput")

    def _compute(self, input: Activity) -> Activity:
        """The formula's value. A layer may check its input here, keep things for backward, or take a faster route."""
        return self.formula()(input)

    def _compute_replayably(self, input: Activity) -> Activity:
        """`_compute` for a formula that may be random: `_recompute` will make the same draw."""
        self._py_generator_state = autodiff.generator_state(input)
        return self.formula()(input)

    def _overwrites(self) -> bool:
        """Whether forward may write its output over the first tensor of its input."""
        return self.__dict__.get("inplace", False)  # type: ignore[no-any-return]

    def updateOutput(self, input: Activity) -> Activity:
        """Compute the output for `input`, keep it in `output`, and return it. Callers use `forward`."""
        self.output = output = self._compute_replayably(input) if "formula" in self.__dict__ else self._compute(input)
        return output

    def forward(self, input: Activity) -> Activity:
        """The output for `input`, which is also kept in `output`. Threads that share a model take turns.

        Args:
            input: A tensor, or a list of them, in the shape that the class gives.

        Raises:
            LayerError: A layer failed. The message has its path and the shapes that it met.
        """
        autodiff.refuse_inside_formula(input)
        try:
            with lock_of(self), torch.no_grad():
                return self._py_compiled.forward(input) if self._py_compiled else self.updateOutput(input)
        except Exception as error:
            raise located(error, self, input=input)  # noqa: B904

    def __call__(self, *arguments: Any) -> Any:
        """`module(x)` is forward, and `module(x, gradOutput)` adds backward."""
        output = self.forward(arguments[0])
        return output if len(arguments) == 1 else (output, self.backward(*arguments))

    def compile(
        self: Self,
        enabled: bool = True,
        *,
        backend: Any = "inductor",
        options: dict[str, Any] | None = None,
        cuda_graphs: bool = True,
    ) -> Self:
        """Run forward and backward through `torch.compile` from the next call on, and return the model.

        The methods and their results stay the same, except that reading the `output` or `gradInput` of a layer inside
        a compiled part raises. Copies and saved files are uncompiled.

        Args:
            enabled: False returns to running uncompiled.
            backend: As for `torch.compile`.
            options: As for `torch.compile`.
            cuda_graphs: Whether to replay CUDA graphs on a GPU.
        """
        from ...compiling import Compiled, Workshop  # The compiler builds on this class.

        compiled = Compiled(self, Workshop(backend, options, cuda_graphs)) if enabled else None
        for module in self.listModules():
            vars(module).pop("_py_compiled", None)
        self._py_compiled = compiled
        return self

    # Backward

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        """Give the input's gradient if `step` wants it, and accumulate the parameters' if it has a scale.

        This default differentiates a second run of the formula.
        """
        weights, gradients = self.parameters() if step.scale is not None else ([], [])
        if not weights and not step.wants_input:
            return None
        recompute = partial(Module._recompute, self) if "formula" in vars(self) else self._recompute
        gradInput, results = autodiff.gradients(self, recompute, input, gradOutput, step.wants_input, weights)
        for gradient, result in zip(gradients, results, strict=True):
            gradient.add_(result.reshape(gradient.shape), alpha=step.scale)
        return gradInput

    def _recompute(self, input: Activity) -> Activity:
        """Forward once more, leaving no trace."""
        spares = {name: getattr(self, name).clone() for name in self._running_fields}
        has_formula = type(self).formula is not Module.formula or "formula" in vars(self)
        with autodiff.substituted(self, {"output": self.output, **spares}):
            forward = self.formula() if has_formula else self.updateOutput
            return autodiff.replayed(forward, input, self._py_generator_state)

    def _serve(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if self.gradInput is None and self._gradInput_is_optional:
            step = step._replace(wants_input=False)
        backward = self._py_compiled.backward if self._py_compiled else self._backward
        if "formula" in self.__dict__ and type(self).formula is not Module.formula:
            backward = partial(Module._backward, self)
        try:
            if gradOutput is None and not self._gradOutput_is_optional:
                raise ValueError("there is no gradOutput: the next layer's gradInput is None")
            if torch.is_grad_enabled():
                with torch.no_grad():
                    gradInput = backward(input, gradOutput, step)
            else:
                gradInput = backward(input, gradOutput, step)
        except Exception as error:
            raise located(error, self, input=input, gradOutput=gradOutput)  # noqa: B904
        if step.wants_input:
            self.gradInput = gradInput
        return self.gradInput

    def updateGradInput(self, input: Activity, gradOutput: Activity) -> Activity:
        """The gradient by the input, in its shape, which is also kept in `gradInput`.

        Args:
            input: That of the latest forward.
            gradOutput: The loss's gradient by the output, in the output's shape.
        """
        return self._serve(input, gradOutput, INPUT_PASS)

    def accGradParameters(self, input: Activity, gradOutput: Activity, scale: float = 1) -> None:
        """Add to the parameters' gradients. In a container, `updateGradInput` has to come first.

        Args:
            input: That of the latest forward.
            gradOutput: The loss's gradient by the output, in the output's shape.
            scale: The factor on the parameters' gradients.
        """
        self._serve(input, gradOutput, Pass("accGradParameters", False, scale))

    def backward(self, input: Activity, gradOutput: Activity = None, scale: float | None = 1) -> Activity:
        """`updateGradInput` and `accGradParameters` at once. Returns the gradient by the input, in its shape.

        Args:
            input: That of the latest forward.
            gradOutput: The loss's gradient by the output, in the output's shape.
            scale: The factor on the parameters' gradients.
        """
        scale = 1 if scale is None else scale
        cls, own = type(self), vars(self)
        if (
            cls.updateGradInput is Module.updateGradInput
            and cls.accGradParameters is Module.accGradParameters
            and "updateGradInput" not in own
            and "accGradParameters" not in own
        ):
            return self._serve(input, gradOutput, Pass("backward", True, scale))
        with torch.no_grad():
            gradInput = self.updateGradInput(input, gradOutput)
            if gradInput is not None:
                self.gradInput = gradInput
            self.accGradParameters(input, gradOutput, scale)
        return self.gradInput

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        """Step the parameters down this one gradient, leaving the accumulated gradients alone.

        Args:
            input: That of the latest forward.
            gradOutput: The loss's gradient by the output, in the output's shape.
            lr: The learning rate.
        """
        if type(self).parameters is not Module.parameters or "parameters" in vars(self):
            self._step_alone(input, gradOutput, lr)
            return
        # This way needs no gradient fields, which a layer built for direct updates lacks.
        steps = {gradient: torch.zeros_like(weight) for _, gradient, weight in self._own_parameters()}
        with autodiff.substituted(self, steps):
            self.accGradParameters(input, gradOutput, 1)
        for _, gradient, weight in self._own_parameters():
            weight.sub_(steps[gradient], alpha=lr)

    def _step_alone(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        """accUpdateGradParameters, for a layer that has its own `parameters` or `updateParameters`."""
        gradients = (self.parameters() or ((), ()))[1]
        accumulated = [gradient.clone() for gradient in gradients]
        self.zeroGradParameters()
        try:
            self.accGradParameters(input, gradOutput, 1)
            self.updateParameters(lr)
        finally:
            for gradient, before in zip(gradients, accumulated, strict=True):
                gradient.copy_(before)

    def backwardUpdate(self, input: Activity, gradOutput: Activity, lr: float) -> Activity:
        """`updateGradInput`, then `accUpdateGradParameters`. Returns the gradient by the input, in its shape.

        Args:
            input: That of the latest forward.
            gradOutput: The loss's gradient by the output, in the output's shape.
            lr: The learning rate.
        """
        gradInput = self.updateGradInput(input, gradOutput)
        self.accUpdateGradParameters(input, gradOutput, lr)
        return gradInput

    # State

    def clearState(self: Self) -> Self:
        """Drop outputs, input gradients and scratch buffers."""
        own = vars(self)
        withheld.release(self)
        if self._py_compiled:
            self._py_compiled.forget()
        for name in ("output", "gradInput", "_py_write", *self._state_fields, *self._torch7_buffers):
            if isinstance(own.get(name), Tensor):
                own[name] = own[name].new_empty(0)
            elif isinstance(own.get(name), list | dict):
                own[name] = []
            else:
                own.pop(name, None)
        for _, child in self._children():
            child.clearState()
        return self

    # Running the modules inside

    def _call(self, child: Any, method: str, input: Activity, *arguments: Any) -> Activity:
        """Run a method of `child`. If it fails, the error learns the child's place.

        For updateOutput, the one optional argument is the layer that made `input`, if that goes to `child` alone.
        """
        try:
            if intercept := INTERCEPTOR.get():
                given = (input,) if method == "updateOutput" else (input, *arguments)
                return intercept(child, method, partial(getattr(child, method), *given), given)
            if method != "updateOutput":
                return getattr(child, method)(input, *arguments)
            if child._overwrites():
                output = _overwrite(child, input, *arguments)
            else:
                output = child._py_compiled.forward(input) if child._py_compiled else child.updateOutput(input)
            child._py_time = overwriting.now
            return output
        except Exception as error:
            failure = located(error, child, input=input)
            failure._inside(self, next((label for label, other in self._children() if other is child), "?"))
            raise failure  # noqa: B904

    def _call_backward(self, child: Module, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        """Pass `step` on to `child`, and give the child's gradInput."""
        method, time = step.method, child._py_time
        if time < overwriting.now and child._backward_reads_values:
            arguments = (gradOutput,) if step.scale is None else (gradOutput, step.scale)
            with autodiff.substituted(child, {"output": overwriting.as_of(child.output, time)}):
                gradInput = self._call(child, method, overwriting.as_of(input, time), *arguments)
        elif step.scale is None:
            gradInput = self._call(child, method, input, gradOutput)
        else:
            gradInput = self._call(child, method, input, gradOutput, step.scale)
        if gradInput is not None:
            child.gradInput = gradInput if child._py_write is None else child._py_write.settled(gradInput)
        return child.gradInput

    # Files and printing

    def _upgrade(self, version: int) -> None:
        # A file stripped of all buffers did not mean to switch gradInput off.
        if self.output is None:
            self.output = self._empty()
            if self.gradInput is None:
                self.gradInput = self._empty()

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields() | withheld.blanks(self)
        # Torch7 writes into these buffers, so they must not alias each other as our results may.
        for name in ("output", "gradInput"):
            fields[name] = map_tensors(lambda t: t.clone(memory_format=torch.contiguous_format), fields[name])
        empty = self._empty()
        for name in self._torch7_buffers:
            if fields.get(name) is None:
                fields[name] = empty.clone()
        if isinstance(fields.get("train"), CallableMode):
            fields["train"] = fields["train"].value
        fields["_type"] = tensor_type(empty.dtype)
        return fields

    def _summary(self) -> str:
        """What follows the class name when the module is printed."""
        return ""

    def _heading(self) -> str:
        return heading(self)

    def __repr__(self) -> str:
        return tree(self)


def _overwrite(layer: Module, input: Activity, source: Module | None = None) -> Activity:
    """Run an in-place layer, and record its write unless no other layer can notice."""
    layer._py_write = None
    if (source is not None and source._output_is_scratch) or not tensors_of(input):
        return layer.updateOutput(input)
    write = overwriting.Write(layer, input)
    output = layer.updateOutput(input)
    if isinstance(output, Tensor) and overwriting.may_overlap(output, write.target):
        layer._py_write = write
    return output


class Replayed(Module):
    """The base of a layer whose formula is random. Backward makes forward's draw again.

    Shape: that of the subclass's formula.
    """

    _compute = Module._compute_replayably
