"""The classes that spread a model over GPUs, and cunn's first convolution and pooling. All run on one device here."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..functional.batch_last import batch_last_convolution, batch_last_max_pool
from ..nn.core.activity import Activity, is_absent, map_tensors, tensors_of
from ..nn.core.arguments import default
from ..nn.core.container import Decorator
from ..nn.core.module import Formula, Module, Pass
from ..nn.core.registry import register
from ..nn.spatial.batch_norm import BatchNormalization
from ..nn.spatial.convolution import Convolution
from ..nn.spatial.filter import Filter
from ..nn.spatial.pooling import Reducer
from ..nn.spatial.window import Spatial
from ..t7.layout import tensor_type

__all__ = ["GPU", "DataParallelTable", "SpatialConvolutionCUDA", "SpatialMaxPoolingCUDA"]


@register("nn.GPU")
class GPU(Decorator):
    """Runs `module` wherever its parameters are. `device` and `outdevice` are only kept for saving.

    Shape: `x -> module(x)`.
    """

    _state_fields: ClassVar[tuple[str, ...]] = ("_input", "_gradOutput")

    def __init__(self, module: Module, device: int, outdevice: int | None = None) -> None:
        super().__init__(module)
        self.device, self.outdevice = device, default(outdevice, device)

    def setDevice(self, device: int | None = None) -> GPU:
        self.device = default(device, self.device)
        return self

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        name, version, _ = super()._saved_header()
        return name, version, [[tensor_type(self._prototype().dtype), self.device]]

    def _summary(self) -> str:
        return f"({self.device})"


@register("nn.DataParallelTable")
class DataParallelTable(Decorator):
    """Runs one module, which Torch7 copied to each GPU of `gpuAssignments` with a share of the batch.

    The shares matter to batch normalisation in training. Then they run one after another here: each is normalised
    by its own statistics, and only the first updates the running ones.

    Shape: `x -> module(x)`.
    """

    _version: ClassVar[int] = 3
    _gradInput_is_optional: ClassVar[bool] = True
    _state_fields: ClassVar[tuple[str, ...]] = ("_py_replicas", "_py_shares", "buffer")

    gpuAssignments: list[int]
    dimension: int = 1
    flattenParams: bool = False
    usenccl: bool = False
    needsSync: bool = False

    # If the last forward split the batch: each share of the input, and the modules that ran all but the first.
    _py_shares: Sequence[Activity] = ()
    _py_replicas: Sequence[Module] = ()

    def __init__(self, dimension: int, flattenParams: bool | None = False, usenccl: bool | None = False) -> None:
        super(Decorator, self).__init__()
        self.dimension, self.flattenParams = dimension, bool(flattenParams)
        self.gpuAssignments = []

    def add(self, module: Module, gpus: int | Sequence[int] = 1) -> DataParallelTable:
        """Give the module and its GPUs. With one GPU for each call, only the first call's module counts."""
        if self.modules and not isinstance(gpus, int):
            raise ValueError("add takes a list of GPUs only once")
        if not self.modules:
            super().add(module)
        self.gpuAssignments += [gpus] if isinstance(gpus, int) else list(gpus)
        return self

    def threads(self, initFunc: Any = None, syncCopies: bool | None = None) -> DataParallelTable:
        """Does nothing: there is one device to drive."""
        return self

    def syncParameters(self) -> None:
        """Does nothing: there is one copy of the parameters."""

    def _splits_batch(self) -> bool:
        modules = self._inner().listModules() if len(self.gpuAssignments) > 1 else ()
        return any(isinstance(module, BatchNormalization) and module.train for module in modules)

    def _split(self, batch: Activity, count: int) -> list[Activity]:
        def share(index: int, tensor: Tensor) -> Tensor:
            return tensor.tensor_split(count, self.dimension - 1)[index]

        return [map_tensors(partial(share, index), batch) for index in range(count)]

    def _join(self, shares: Sequence[Activity]) -> Activity:
        if is_absent(shares[0]):
            return shares[0]
        if isinstance(shares[0], Tensor):
            return torch.cat(list(shares), self.dimension - 1)
        return [self._join(parts) for parts in zip(*shares, strict=True)]

    def _replica(self) -> Module:
        """A copy with its own state, whose parameters and gradients are the module's."""
        module = self._inner()
        results = [[inside.output, inside.gradInput] for inside in module.listModules()]
        return copy.deepcopy(module, {id(tensor): tensor for tensor in tensors_of([module.parameters(), results])})

    def updateOutput(self, input: Activity) -> Activity:
        self._py_shares = self._py_replicas = []
        if not self._splits_batch():
            return super().updateOutput(input)
        count = min(len(self.gpuAssignments), tensors_of(input)[0].shape[self.dimension - 1])
        # Each GPU got a copy of its share, so in-place layers never reached the caller's tensor.
        self._py_shares = [map_tensors(torch.clone, share) for share in self._split(input, count)]
        self._py_replicas = [self._replica() for _ in range(count - 1)]
        runs = zip([self._inner(), *self._py_replicas], self._py_shares, strict=True)
        self.output = self._join([self._call(module, "updateOutput", share) for module, share in runs])
        return self.output

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        if not self._py_shares:
            return super()._backward(input, gradOutput, step)
        gradients = self._split(gradOutput, len(self._py_shares))
        runs = zip([self._inner(), *self._py_replicas], self._py_shares, gradients, strict=True)
        shares = [self._call_backward(module, share, gradient, step) for module, share, gradient in runs]
        return self._join(shares) if step.wants_input else None

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        # The first version saved every GPU's copy.
        del self.modules[1:]

    def _saved_header(self) -> tuple[str, int, list[Any]]:
        name, version, _ = super()._saved_header()
        return name, version, [self.gpuAssignments]

    def _saved_fields(self) -> dict[str, Any]:
        fields = super()._saved_fields()
        fields |= {name: [] for name in ("inputGpu", "outputGpu", "gradInputGpu", "gradOutputGpu")}
        return fields | {"typeStr": tensor_type(self._prototype().dtype, True)}

    def _summary(self) -> str:
        return f"({len(self.gpuAssignments)} GPUs)"


@register("nn.SpatialConvolutionCUDA")
class SpatialConvolutionCUDA(Filter, Spatial):
    """A convolution of (nInputPlane, height, width, batch) with `weight` (nInputPlane, kH, kW, nOutputPlane).

    `padding` is the total of two opposite sides.

    Shape: `(nInputPlane, H, W, N) -> (nOutputPlane, oH, oW, N)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("gradWeightPartial",)
    _state_fields: ClassVar[tuple[str, ...]] = ("biasrepc",)

    padding: int = 0
    partialSum: int = 0

    def __init__(
        self,
        nInputPlane: int,
        nOutputPlane: int,
        kW: int,
        kH: int,
        dW: int | None = 1,
        dH: int | None = 1,
        padding: int | None = 0,
        partialSum: int | None = 0,
    ) -> None:
        super().__init__()
        self.nInputPlane, self.nOutputPlane = int(nInputPlane), int(nOutputPlane)
        self._set_axes("k", (kW, kH))
        self._set_axes("d", (dW, dH), 1)
        self.padding, self.partialSum = default(padding, 0), default(partialSum, 0)
        self._create_parameters((self.nInputPlane, *self._kernel, self.nOutputPlane), (self.nOutputPlane,))

    def _fan_in(self) -> int:
        return self.nInputPlane * math.prod(self._kernel)

    def copy(self, sc: Convolution) -> None:
        """Take the parameters of a SpatialConvolution of the same sizes."""
        self.weight.copy_(sc._filters().permute(1, 2, 3, 0).reshape(self.weight.shape))
        if self.bias is not None:
            self.bias.zero_() if sc.bias is None else self.bias.copy_(sc.bias)

    def formula(self) -> Formula:
        return partial(
            batch_last_convolution, weight=self.weight, bias=self.bias, stride=self._stride, padding=int(self.padding)
        )


@register("nn.SpatialMaxPoolingCUDA")
class SpatialMaxPoolingCUDA(Reducer, Spatial):
    """The largest value in each `kW` x `kH` window of (planes, height, width, batch).

    Shape: `(C, H, W, N) -> (C, oH, oW, N)`.
    """

    def __init__(self, kW: int, kH: int, dW: int | None = None, dH: int | None = None) -> None:
        super().__init__()
        self._set_axes("k", (kW, kH))
        self._set_axes("d", (dW, dH), (kW, kH))

    def formula(self) -> Formula:
        return partial(batch_last_max_pool, kernel_size=self._kernel, stride=self._stride)
