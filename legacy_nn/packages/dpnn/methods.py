"""The methods that dpnn gives every module, for training and for saving.

A module's own field for a setting, which each method names, comes before the argument.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ... import nn
from ...nn.core.extension import extends
from ...nn.core.module import Module
from ..rnn.clones import shared_clone
from ..rnn.stepping import recurrent_in
from .composite import Serial, held_modules

__all__: list[str] = []

_BUFFERS = ("output", "gradInput", "momGradParams", "dpnn_input")


def _setting(module: Module, field: str, given: Any) -> Any:
    own = vars(module).get(field)
    return given if own is None else own


def _own_pairs(module: Module) -> list[tuple[Tensor, Tensor]]:
    """Each weight with its gradient. A module with children leaves all to them."""
    return [] if module._children() else list(zip(*module.parameters(), strict=True))


def _limit_norms(weight: Tensor, dim: int, limit: float | None) -> None:
    if limit is not None and limit > 0 and weight.dim() > 1:
        weight.renorm_(2, dim, limit)


@extends(Module)
class _TrainingMethods:
    def sharedClone(self: Any, shareParams: bool | None = True, shareGradParams: bool | None = True) -> Any:
        """A copy with the same parameters, unless `shareParams` is False, and likewise for `shareGradParams`."""
        return shared_clone(self, (), shareParams is not False, shareGradParams is not False)

    def stepClone(self: Any, shareParams: bool | None = True, shareGradParams: bool | None = True) -> Any:
        """`sharedClone(shareParams, shareGradParams)`, but the recurrent layers inside stay themselves."""
        return shared_clone(self, recurrent_in(self), shareParams is not False, shareGradParams is not False)

    def maxParamNorm(self: Any, maxOutNorm: float | None = None, maxInNorm: float | None = None) -> None:
        """Shrink the weights of each output to the norm `maxOutNorm`, and those of each input to `maxInNorm`.

        Vectors are left alone. The fields have the names of the arguments.
        """
        maxOutNorm, maxInNorm = _setting(self, "maxOutNorm", maxOutNorm), _setting(self, "maxInNorm", maxInNorm)
        if maxOutNorm is None and maxInNorm is None:
            return
        for _, child in self._children():
            child.maxParamNorm(maxOutNorm, maxInNorm)
        for weight, _ in _own_pairs(self):
            _limit_norms(weight, 0, maxOutNorm)
            _limit_norms(weight, weight.dim() - 1, maxInNorm)

    def gradParamClip(self: Any, cutoffNorm: float, moduleLocal: bool | None = None) -> float | None:
        """Shrink the parameters' gradients to a joint norm of `cutoffNorm`, and give the norm that they had.

        With `moduleLocal` each layer is limited by itself. The fields have the names of the arguments. A limit that
        is not positive does nothing, and gives None.
        """
        cutoffNorm, moduleLocal = _setting(self, "cutoffNorm", cutoffNorm), _setting(self, "moduleLocal", moduleLocal)
        if cutoffNorm <= 0:
            return None
        if moduleLocal and self._children():
            return math.hypot(*(child.gradParamClip(cutoffNorm, True) or 0 for _, child in self._children()))
        gradients = self.parameters()[1]
        norm = math.hypot(*(float(gradient.norm()) for gradient in gradients))
        if norm > cutoffNorm:
            for gradient in gradients:
                gradient.mul_(cutoffNorm / norm)
        return norm

    def weightDecay(self: Any, wdFactor: float, wdMinDim: int | None = 2) -> None:
        """Add `wdFactor` times each parameter of at least `wdMinDim` dimensions to its gradient.

        The fields have the names of the arguments.
        """
        wdFactor, wdMinDim = _setting(self, "wdFactor", wdFactor), _setting(self, "wdMinDim", wdMinDim)
        if wdFactor <= 0:
            return
        for _, child in self._children():
            if callable(child.weightDecay):
                child.weightDecay(wdFactor, wdMinDim)
            else:
                _TrainingMethods.weightDecay(child, wdFactor, wdMinDim)
        for weight, gradient in _own_pairs(self):
            if weight.dim() >= (2 if wdMinDim is None else wdMinDim):
                gradient.add_(weight.reshape(gradient.shape), alpha=wdFactor)

    # SparseLinear and others have a number under this name.
    weightDecay.is_lua_field = True  # type: ignore[attr-defined]

    def updateGradParameters(
        self: Any, momFactor: float, momDamp: float | None = None, momNesterov: bool | None = None
    ) -> None:
        """Replace each gradient by its momentum, `m = momFactor * m + (1 - momDamp) * gradient`.

        `m` begins as the first gradient, and `momDamp` is by default `momFactor`. With `momNesterov`, `momFactor * m`
        is added to the gradient instead. The fields have the names of the arguments.
        """
        momFactor, momNesterov = _setting(self, "momFactor", momFactor), _setting(self, "momNesterov", momNesterov)
        if momFactor <= 0:
            return
        momDamp = _setting(self, "momDamp", momFactor if momDamp is None else momDamp)
        for _, child in self._children():
            child.updateGradParameters(momFactor, momDamp, momNesterov)
        if not (gradients := [gradient for _, gradient in _own_pairs(self)]):
            return
        self.momGradParams = vars(self).get("momGradParams") or [gradient.clone() for gradient in gradients]
        for gradient, momentum in zip(gradients, self.momGradParams, strict=True):
            momentum.mul_(momFactor).add_(gradient, alpha=1 - momDamp)
            if momNesterov:
                gradient.add_(momentum, alpha=momFactor)
            else:
                gradient.copy_(momentum)


@extends(nn.LookupTable)
class _LookupMethods:
    def maxParamNorm(self: Any, maxOutNorm: float | None = None, maxInNorm: float | None = None) -> None:
        """Shrink each column to the norm `maxOutNorm`, or failing that `maxInNorm`, and each row to `maxInNorm`."""
        limits = (_setting(self, "maxOutNorm", maxOutNorm), _setting(self, "maxInNorm", maxInNorm))
        _limit_norms(self.weight, 1, next((limit for limit in limits if limit is not None), None))
        _limit_norms(self.weight, 0, maxInNorm)


@extends(Module)
class _SerialMethods:
    def Serial(self: Any, tensortype: str | None = None) -> Serial:
        """This module inside an nn.Serial, which saves it as `tensortype`."""
        return Serial(self, tensortype)

    def serialMode(self: Any, empty: Sequence[str]) -> Any:
        """Let an nn.Serial save the fields named in `empty` as empty, for this module and all inside it."""
        for module in held_modules(self):
            vars(module)["dpnn_serialEmpty"] = list(empty)
        return self

    def heavySerial(self: Any) -> Any:
        """Let an nn.Serial save everything, as it does at first."""
        return self.serialMode([])

    def mediumSerial(self: Any) -> Any:
        """Let an nn.Serial leave out outputs, input gradients and momentum."""
        return self.serialMode(_BUFFERS)

    def lightSerial(self: Any) -> Any:
        """Let an nn.Serial leave out what `mediumSerial` does, and the parameters' gradients."""
        return self.serialMode([*_BUFFERS, "gradWeight", "gradBias"])
