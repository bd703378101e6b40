"""The part of Module that holds, shares and steps its parameters."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import torch
from torch import Tensor

from ...functional.shape import shaped
from .flatten import flatten_together
from .hierarchy import Hierarchy
from .private import private

if TYPE_CHECKING:
    from .module import Module

Self = TypeVar("Self", bound="Parameterised")
_zero_all = private("_foreach_zero_")


class Parameterised(Hierarchy):
    """Parameters are plain fields, each with a field for its gradient."""

    # Each parameter's field and its gradient's, in the order of `parameters()`.
    _parameter_fields: ClassVar[tuple[tuple[str, str], ...]] = (("weight", "gradWeight"), ("bias", "gradBias"))

    def _own_parameters(self) -> list[tuple[str, str, Tensor]]:
        """The field, gradient field and value of each parameter that is not a child's."""
        own = vars(self)
        return [(name, grad, own[name]) for name, grad in self._parameter_fields if isinstance(own.get(name), Tensor)]

    def _gradient(self, field: str, weight: Tensor) -> Tensor:
        """The gradient in `field`, made anew if it was stripped from the file."""
        gradient = vars(self).get(field)
        if not isinstance(gradient, Tensor) or gradient.numel() != weight.numel():
            with torch.inference_mode(False):
                gradient = vars(self)[field] = torch.zeros_like(weight)
        return gradient

    def parameters(self) -> tuple[list[Tensor], list[Tensor]]:
        """The weights and their gradients. A shared tensor is listed once for each use."""
        if not (own := self._own_parameters()):
            return [], []
        return [weight for _, _, weight in own], [self._gradient(field, weight) for _, field, weight in own]

    def getParameters(self) -> tuple[Tensor, Tensor]:
        """Move all weights into one vector and all gradients into another, and return the two."""
        return flatten_together(*self.parameters())

    def flattenParameters(self) -> tuple[Tensor, Tensor]:
        """PyTorch 0.4's name for `getParameters`."""
        return self.getParameters()

    def load_state_dict(self: Self, state: Mapping[str, Tensor], **options: Any) -> Self:
        """Write the weights and statistics of `to_torch(model).state_dict()` into the model, in place, and return it.

        Args:
            state: The state dict of its conversion, on any device and of any floating-point type.
            **options: What `to_torch` was given, such as `lenient`.

        Raises:
            ValueError: The keys or shapes do not fit. The model is then untouched.
        """
        from ...convert.state_dict import fill  # The converter builds on this class.

        fill(cast("Module", self), state, options)
        return self

    def zeroGradParameters(self) -> None:
        """Set the parameters' gradients to zero."""
        gradients = self.parameters()[1]
        if gradients and _zero_all:
            _zero_all(gradients)
        else:
            for gradient in gradients:
                gradient.zero_()

    def updateParameters(self, learningRate: float) -> None:
        """Subtract `learningRate` times its gradient from each parameter."""
        for weight, gradient in zip(*self.parameters(), strict=True):
            weight.sub_(shaped(gradient, weight.shape), alpha=learningRate)

    def reset(self, stdv: float | None = None) -> Any:
        """Draw new parameters, with the standard deviation `stdv` if it is given, and otherwise the layer's own."""
        return self

    def share(self: Self, mlp: Module, *names: str) -> Self:
        """Make the tensors with these `names`, such as "weight", views of those of `mlp`, which is built alike."""
        for name in names:
            if any(name == field for _, field, _ in self._own_parameters()):
                self.parameters(), mlp.parameters()
            mine = vars(self).get(name)
            if mine is not None:
                mine.data = getattr(mlp, name)
                vars(self)["shared"] = vars(mlp)["shared"] = True
        return self

    def clone(self: Self, *names: str) -> Self:
        """A deep copy, in which the tensors with these `names`, such as "weight", stay shared with this module."""
        memo: dict[int, Any] = {}
        for module in self.listModules() if names else ():
            shared = (vars(module).get(name) for name in names)
            memo.update((id(tensor), tensor.detach()) for tensor in shared if isinstance(tensor, Tensor))
        twin = copy.deepcopy(self, memo)
        return twin.share(cast("Module", self), *names) if names else twin
