"""Spherical convolution over an octree. Rows are nodes, and maps count from 0 as the CUDA source's do."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from ...functional.spherical import spherical
from ...kernels.checks import check_alike, check_shape
from ...kernels.spherical import convolve
from ...kernels.spherical_passes import checked_plan, gradients
from ...kernels.spherical_plan import Map, Plan, plan_for
from ..core.activity import Activity, describe
from ..core.initialisation import reset_uniform
from ..core.module import Formula, Module, Pass
from ..core.registry import register
from ..layers.linear import Linear

__all__ = ["SphericalConvolution", "SphericalDeconvolution", "SphericalFullyConnected"]


class _Spherical(Module):
    """`weight` is (Nfilt, Fout, Fin). Without a `map` of its own, the layer takes `[input, map]`."""

    _is_conv: ClassVar[bool]

    weight: Tensor
    bias: Tensor | None = None
    map: Tensor | None = None
    Nout: int | None = None

    def __init__(self, Fin: int, Fout: int, Nfilt: int, map: Map | None = None, Nout: int | None = None) -> None:
        super().__init__()
        self.weight, self.bias = torch.empty(Nfilt, Fout, Fin), torch.empty(Fout)
        self.gradWeight = torch.zeros_like(self.weight)
        self.gradBias: Tensor | None = torch.zeros_like(self.bias)
        self.map = (
            map
            if map is None or isinstance(map, Tensor)
            else torch.from_numpy(map.astype("int64", casting="same_kind"))
        )
        self.Nout = Nout
        self.reset()

    def noBias(self) -> _Spherical:
        self.bias = self.gradBias = None
        return self

    def reset(self, stdv: float | None = None) -> _Spherical:
        reset_uniform(stdv, self.weight.shape[2], self.weight, self.bias)
        return self

    def _unpack(self, input: Activity) -> tuple[Tensor, Map]:
        if self.map is not None:
            return input, self.map
        if not isinstance(input, list | tuple) or len(input) != 2:
            raise ValueError(f"a layer without a map takes [input, map], not {describe(input)}")
        return input[0], input[1]

    def _own_plan(self, map: Tensor) -> Plan:
        inputs = len(map) if self._is_conv else int(map[:, 0].long().max()) + 1
        return plan_for(map, self._is_conv, inputs, len(self.weight), self.Nout, self.weight.device)

    def formula(self) -> Formula:
        rows = self.Nout if self.map is None else self._own_plan(self.map).output_rows
        return partial(spherical, filter=self.weight, bias=self.bias, map=self.map, rows=rows, mean=self._is_conv)

    def _compute(self, input: Activity) -> Tensor:
        x, map = self._unpack(input)
        return convolve(x, self.weight, self.bias, map, self._is_conv, self.Nout)

    def _backward(self, input: Activity, gradOutput: Tensor, step: Pass) -> Activity:
        x, map = self._unpack(input)
        plan = checked_plan(x, self.weight, self.bias, map, self._is_conv, self.Nout)
        check_alike("backward", input=x, gradOutput=gradOutput)
        check_shape("backward", "gradOutput", gradOutput, (plan.output_rows, self.weight.shape[1]))
        gradInput, gradWeight, gradBias = gradients(
            x, self.weight, gradOutput, plan, step.wants_input, step.scale is not None
        )
        if step.scale is not None:
            self._gradient("gradWeight", self.weight).add_(gradWeight, alpha=step.scale)
            if self.bias is not None:
                self._gradient("gradBias", self.bias).add_(gradBias, alpha=step.scale)
        return gradInput if self.map is not None else [gradInput, x.new_empty(0)]

    def _summary(self) -> str:
        filters, outputs, inputs = self.weight.shape
        return f"({inputs} -> {outputs}, {filters} filters)" + " without bias" * (self.bias is None)


@register("nn.SphericalConvolution")
class SphericalConvolution(_Spherical):
    """`ops.spherical_conv`: from (children, Fin) to (Nout, Fout). `Nout` defaults to the map's last parent.

    Shape: `(children, Fin) -> (Nout, Fout)`.
    """

    _is_conv: ClassVar[bool] = True


@register("nn.SphericalDeconvolution")
class SphericalDeconvolution(_Spherical):
    """`ops.spherical_deconv`: from (parents, Fin) to (children, Fout).

    Shape: `(parents, Fin) -> (children, Fout)`.
    """

    _is_conv: ClassVar[bool] = False


@register("nn.SphericalFullyConnected")
class SphericalFullyConnected(Linear):
    """`ops.spherical_fc`: the same `weight` (Fout, Fin) for every node.

    Shape: `(..., Fin) -> (..., Fout)`.
    """

    def __init__(self, Fin: int, Fout: int) -> None:
        super().__init__(Fin, Fout)
