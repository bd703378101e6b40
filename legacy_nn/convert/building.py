"""Builds a recipe, with copies of the legacy tensors."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn

from ..nn.core.activity import Activity
from ..nn.core.module import Module
from .directory import attach_directory
from .errors import reason_for, refuse
from .plan.lowering import Conversion, lower, refusal
from .plan.recipe import Held, Recipe, map_leaves, view_key


class Builder:
    def __init__(self, conversion: Conversion, kernels: bool = False) -> None:
        self._conversion, self._kernels = conversion, kernels
        self.modules: dict[Recipe, nn.Module] = {}
        self._originals: dict[Hashable, Tensor] = {}
        self._copies: dict[Hashable, Tensor] = {}

    def build(self, root: Recipe) -> nn.Module:
        with torch.inference_mode(False):
            net: nn.Module = self._value(root)
        # Parents come first, so a part in another mode keeps its own.
        for recipe in root.walk():
            if recipe.training is not None and self.modules[recipe].training != recipe.training:
                self.modules[recipe].train(recipe.training)
        return net

    def originals(self) -> dict[Hashable, Tensor]:
        """By the `view_key` of each tensor that was built, the one of which it is a copy."""
        return {view_key(copy): self._originals[key] for key, copy in self._copies.items()}

    def _value(self, value: Any) -> Any:
        if isinstance(value, Held):
            return self._copy(value.tensor, value.trainable)
        if isinstance(value, Recipe):
            if value not in self.modules:
                args, keywords = map_leaves(self._value, (value.args, value.keywords))
                try:
                    self.modules[value] = self._module(value, args, keywords)
                except Exception as error:
                    refuse([refusal(self._conversion, value, reason_for(error))])
            return self.modules[value]
        return value

    def _copy(self, tensor: Tensor, trainable: bool) -> Tensor:
        key = view_key(tensor), trainable
        if key not in self._copies:
            copy = self._own(tensor.detach())
            self._copies[key] = nn.Parameter(copy) if trainable else copy
            self._originals[key] = tensor
        return self._copies[key]

    def _own(self, tensor: Tensor) -> Tensor:
        return tensor.clone(memory_format=torch.contiguous_format)

    def _module(self, recipe: Recipe, args: tuple[Any, ...], keywords: dict[str, Any]) -> nn.Module:
        cls = recipe.cls
        if self._kernels and recipe.kernels:
            cls, args = map_leaves(lambda part: recipe.kernels.get(part, part), (cls, args))
        if not recipe.tensors:
            return cls(*args, **keywords)
        # This spends neither time nor random numbers on initial values.
        with torch.device("meta"):
            module = cls(*args, **keywords)
        like = next(iter(recipe.tensors.values()))
        for name, blank in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
            tensor = recipe.tensors.get(name)
            if tensor is None:
                tensor = like.new_zeros(blank.shape, dtype=None if blank.is_floating_point() else blank.dtype)
                recipe.holding(**{name: tensor})
            if tensor.shape != blank.shape:
                raise ValueError(f"the {name} of {module} must be {tuple(blank.shape)}, not {tuple(tensor.shape)}")
            setattr(module, name, self._copy(tensor, isinstance(blank, nn.Parameter)))
        if isinstance(module, nn.RNNBase):
            module.flatten_parameters()
        return module


def to_torch(model: Module, *, example: Activity = None, lenient: bool = False, kernels: bool = True) -> nn.Module:
    """A `torch.nn.Module` that computes what `model` does, in its mode, number type and device.

    It shares no memory with `model`. ConversionError lists every layer that cannot be converted.

    PyTorch's normalisation and transposed convolution reject a few inputs that Torch7's take, such as one value per
    plane in training. With `lenient`, those layers keep Torch7's formulas.

    A layer that runs in Lua is recorded, and needs an `example` of the model's input. With `lenient`, one that cannot
    be recorded goes on running in Lua.

    The FFT, spherical and WindowGate layers keep our CUDA kernels. Without `kernels`, they are plain PyTorch.
    """
    root, conversion = lower(model, lenient, example)
    builder = Builder(conversion, kernels)
    net = builder.build(root)
    places = {module: name for name, module in net.named_modules()}
    paths = {path: places[module] for recipe, module in builder.modules.items() for path in recipe.paths}
    attach_directory(net, model, paths)
    return net
