"""Layers that change the number type or the device."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.shape import cast, convert_layout, identity
from ...t7.layout import FILE_TENSOR_TYPES, tensor_type
from ..core.activity import Activity, map_tensors, tensors_of
from ..core.container import Decorator
from ..core.module import Formula, Module, Pass
from ..core.parameterless import Parameterless
from ..core.registry import register

__all__ = ["Convert", "Copy", "DontCast"]


def empty_of_type(name: str | torch.dtype | None) -> Tensor:
    """An empty tensor of a Torch7 type. Without a GPU, CUDA types stay on the CPU, as they do in `load`."""
    if name is None or isinstance(name, torch.dtype):
        return torch.empty(0, dtype=name)
    if name not in FILE_TENSOR_TYPES:
        raise ValueError(f'{name!r} is not a Torch7 tensor type, such as "torch.FloatTensor"')
    device = "cuda" if "Cuda" in name and torch.cuda.is_available() else "cpu"
    return torch.empty(0, dtype=FILE_TENSOR_TYPES[name], device=device)


@register("nn.Copy")
class Copy(Parameterless):
    """Copies from `intype` to `outtype`, such as "torch.FloatTensor". The types are those of gradInput and output.

    Equal types pass through unless `forceCopy`. With `dontCast`, the model's casts leave the types alone.

    Shape: `(...) -> (...)`.
    """

    dontCast: bool | None = None
    _py_passes_through = False

    def __init__(
        self,
        intype: str | torch.dtype | None = None,
        outtype: str | torch.dtype | None = None,
        forceCopy: bool | None = False,
        dontCast: bool | None = None,
    ) -> None:
        self.gradInput = empty_of_type(intype)
        self.output = empty_of_type(outtype)
        self.dontCast = dontCast
        changes_device = ("Cuda" in str(intype)) != ("Cuda" in str(outtype))
        self._py_passes_through = not (forceCopy or changes_device) and self.output.dtype == self.gradInput.dtype

    def _keeps_dtype(self) -> bool:
        return bool(self.dontCast)

    def formula(self) -> Formula:
        return partial(identity) if self._py_passes_through else partial(cast, dtype=self.output.dtype)

    def _compute(self, input: Tensor) -> Tensor:
        return super()._compute(input if self._py_passes_through else input.to(self.output.device))

    def _input_gradient(self, input: Tensor, gradOutput: Tensor) -> Tensor:
        if self._py_passes_through:
            return gradOutput
        return gradOutput.to(input if self.gradInput is None else self.gradInput)

    def _upgrade(self, version: int) -> None:
        # Lua passes values through with a closure. A file stripped of its output no longer says which type to give.
        closures = self._py_origin.hidden if self._py_origin else ()
        self._py_passes_through = "updateOutput" in closures or self.output is None
        super()._upgrade(version)


@register("nn.Convert")
class Convert(Module):
    """Casts to the layer's own type, and changes between layouts such as "bchw", "bhwc" and "bf".

    Each letter names a dimension: "b" is the batch, which the input may lack, and "f" is all features in one.

    Shape: `inputShape -> outputShape`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradInput")

    def __init__(self, inputShape: str | None = None, outputShape: str | None = None) -> None:
        super().__init__()
        if outputShape and not inputShape:
            raise ValueError("an outputShape needs an inputShape")
        shapes = (inputShape or "b*", outputShape or inputShape or "b*")
        source, target = (shape if "b" in shape else "b" + shape for shape in shapes)
        if (source == "b*") != (target == "b*"):
            raise ValueError('both shapes or neither must be "b*"')
        self.inputShape, self.outputShape = source, target
        self.inputBatchDim, self.outputBatchDim = source.index("b") + 1, target.index("b") + 1
        self.nInputDim, self.nOutputDim = (-1, -1) if source == "b*" else (len(source), len(target))
        self.transposition = sorted(source) == sorted(target)
        self.modules: list[Module] = []

    def formula(self) -> Formula:
        like = self._empty()
        return partial(convert_layout, source=self.inputShape, target=self.outputShape, like=like)

    def _backward(self, input: Tensor, gradOutput: Tensor, step: Pass) -> Tensor | None:
        return super()._backward(input.to(self.output), gradOutput, step)


def _cast_all(activity: Activity, like: Tensor) -> Activity:
    return map_tensors(lambda tensor: tensor.to(like, copy=True), activity)


@register("nn.DontCast")
class DontCast(Decorator):
    """Keeps `module` in its number type when the model is cast.

    `castin` casts the input to `moduleType`. `castout`, by default the same, casts the output to the model's type.

    Shape: `x -> module(x)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradOutput")

    castin: bool | None = None
    castout: bool | None = None
    moduleType: str | None = None

    def __init__(
        self, module: Module, castin: bool | None = None, castout: bool | None = None, moduleType: str | None = None
    ) -> None:
        super().__init__(module)
        self.castin = castin
        self.castout = castin if castout is None else castout
        self.moduleType = moduleType or tensor_type(module._prototype().dtype)

    def _keeps_dtype(self) -> bool:
        return True

    def _retyped(self, dtype: torch.dtype) -> None:
        if self.castout:
            self.output = self._outside(self.output).to(dtype)
        if self.castin:
            self.gradInput = self._outside(self.gradInput).to(dtype)

    def _outside(self, activity: Activity) -> Tensor:
        """An empty tensor of the model's type, which Torch7 reads off the output or the gradInput."""
        return next((tensor.new_empty(0) for tensor in tensors_of(activity)), torch.empty(0))

    def _inward(self, activity: Activity, wanted: bool | None) -> Activity:
        if not wanted:
            return activity
        dtype = empty_of_type(self.moduleType).dtype
        if all(tensor.dtype == dtype for tensor in tensors_of(activity)[:1]):
            return activity
        return _cast_all(activity, self._inner()._empty().to(dtype))

    def updateOutput(self, input: Activity) -> Activity:
        output = self._call(self._inner(), "updateOutput", self._inward(input, self.castin))
        self.output = _cast_all(output, self._outside(self.output)) if self.castout else output
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        gradInput = super()._backward(self._inward(input, self.castin), self._inward(gradOutput, self.castout), step)
        return _cast_all(gradInput, self._outside(self.gradInput)) if self.castin else gradInput

    def clearState(self) -> DontCast:
        types = self._outside(self.output), self._outside(self.gradInput)
        super().clearState()
        self.output, self.gradInput = types
        return self
