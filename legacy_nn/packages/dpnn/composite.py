"""dpnn's layers that are built of other layers."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ... import nn
from ...nn.core.activity import Activity
from ...nn.core.arguments import default
from ...nn.core.container import Decorator, Sequential
from ...nn.core.module import Module
from ...nn.core.registry import register
from ...t7.traversal import holders, tensors_in


class _Wrapper(Decorator):
    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # The first decorators held their module in a field of its own.
        if "modules" not in vars(self):
            self.modules = [vars(self)["module"]]


def held_modules(root: Module) -> list[Module]:
    """Also those that only a field holds, such as the copies for the steps of a sequence."""
    return [holder for holder in holders(root) if isinstance(holder, Module)]


@register("nn.Serial")
class Serial(_Wrapper):
    """Computes what its module does. It is saved and cloned as `tensortype`, without the fields that its mode names.

    See `mediumSerial` and `lightSerial`. The model itself keeps its type and its fields.

    Shape: `x -> module(x)`.
    """

    tensortype: str | None = None

    def __init__(self, module: Module, tensortype: str | None = None) -> None:
        super().__init__(module)
        self.tensortype = tensortype

    def _stripped(self) -> Serial:
        tensors = {id(tensor): tensor for holder in holders(self) for tensor in tensors_in(holder)}
        twin = copy.deepcopy(self, tensors)
        for module in held_modules(twin):
            own = vars(module)
            for name in own.get("dpnn_serialEmpty") or ():
                if isinstance(own.get(name), Tensor):
                    own[name] = own[name].new_empty(0)
                elif isinstance(own.get(name), list | dict):
                    own[name] = []
        return twin if self.tensortype is None else twin.type(self.tensortype)

    def clone(self, *names: str) -> Serial:
        """A deep copy of what would be saved. With `names`, a whole copy that shares those tensors."""
        return super().clone(*names) if names else copy.deepcopy(self._stripped())

    def _saved_fields(self) -> dict[str, Any]:
        return _Wrapper._saved_fields(self._stripped())


@register("nn.FireModule")
class FireModule(_Wrapper):
    """SqueezeNet's block: a 1x1 convolution to `s1x1` planes, then a 1x1 and a 3x3 side by side.

    Shape: `([N,] nInputPlane, H, W) -> ([N,] e1x1 + e3x3, H, W)`.
    """

    def __init__(self, nInputPlane: int, s1x1: int, e1x1: int, e3x3: int, activation: str | None = "ReLU") -> None:
        self.nInputPlane, self.s1x1, self.e1x1, self.e3x3 = nInputPlane, s1x1, e1x1, e3x3
        self.activation = default(activation, "ReLU")
        transfer = getattr(nn, self.activation)
        self.squeeze = nn.SpatialConvolution(nInputPlane, s1x1, 1, 1)
        self.expand = nn.Concat(2).add(nn.SpatialConvolution(s1x1, e1x1, 1, 1))
        self.expand.add(nn.SpatialConvolution(s1x1, e3x3, 3, 3, 1, 1, 1, 1))
        self.module = Sequential().add(self.squeeze).add(transfer()).add(self.expand).add(transfer())
        super().__init__(self.module)


@register("nn.Inception", when=lambda fields: "reduceSize" in fields)
class Inception(_Wrapper):
    """GoogLeNet's block: branches side by side, whose outputs are joined along the planes.

    `config` has inputSize, outputSize and reduceSize, and may have kernelSize ([5, 3]), kernelStride, reduceStride,
    padding (true), batchNorm, transfer (ReLU), and pool or else poolSize (3) and poolStride (1).
    Each kernel gets a 1x1 reduction. Two further entries of reduceSize reduce the pooling, and add a 1x1 branch.

    Shape: `(N, inputSize, H, W) -> (N, sum of the branches' planes, oH, oW)`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.inputSize, self.outputSize = config["inputSize"], config["outputSize"]
        self.reduceSize, self.reduceStride = config["reduceSize"], config.get("reduceStride") or []
        self.kernelSize = default(config.get("kernelSize"), [5, 3])
        self.kernelStride = default(config.get("kernelStride"), [1, 1])
        self.poolSize, self.poolStride = default(config.get("poolSize"), 3), default(config.get("poolStride"), 1)
        self.transfer = config.get("transfer") or nn.ReLU()
        self.pool = config.get("pool") or nn.SpatialMaxPooling(*[self.poolSize] * 2, *[self.poolStride] * 2)
        self.batchNorm = config.get("batchNorm")
        self.padding = config.get("padding") is not False

        branches = nn.DepthConcat(2)
        for position, kernel in enumerate(self.kernelSize):
            planes = _entry(self.reduceSize, position), _entry(self.outputSize, position)
            stride, pad = _entry(self.kernelStride, position), kernel // 2 if self.padding else 0
            branch = self._reduced(Sequential(), position)
            branches.add(self._activated(branch, nn.SpatialConvolution(*planes, kernel, kernel, stride, stride, pad)))
        pooled = len(self.kernelSize)
        branches.add(self._reduced(Sequential().add(self.pool), pooled))
        if _entry(self.reduceSize, pooled + 1):
            branches.add(self._reduced(Sequential(), pooled + 1))
        super().__init__(branches)

    def _reduced(self, branch: Sequential, position: int) -> Sequential:
        planes, stride = _entry(self.reduceSize, position), _entry(self.reduceStride, position)
        if not planes:
            return branch
        return self._activated(branch, nn.SpatialConvolution(self.inputSize, planes, 1, 1, stride, stride))

    def _activated(self, branch: Sequential, convolution: Any) -> Sequential:
        branch.add(convolution)
        if self.batchNorm:
            branch.add(nn.SpatialBatchNormalization(convolution.nOutputPlane))
        return branch.add(self.transfer.clone())

    def _call(self, child: Any, method: str, input: Activity, *arguments: Any) -> Activity:
        # The branches would accept one image, and be joined along its height.
        if input.dim() != 4:
            raise ValueError("the input must be a batch of images")
        return super()._call(child, method, input, *arguments)


def _entry(table: Any, position: int) -> Any:
    """An entry of a Lua list, which may have holes or end early."""
    if isinstance(table, Mapping):
        return table.get(position + 1)
    return table[position] if position < len(table) else None
