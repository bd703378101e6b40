"""nnx's containers that run a network on each of several scales of one image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import nn
from ...functional import fovea, resampling
from ...nn.core.arguments import default
from ...nn.core.custom_container import CustomContainer
from ...nn.core.module import Module
from ...nn.core.registry import register
from .._shared.bases import Function
from ._options import or_one_table
from .resampling import SpatialPadding, SpatialReSamplingEx, SpatialUpSampling

# The tables in which Torch7's foveas keep the layers and results of each scale.
_SCRATCH_TABLES = """downsamplers padders upsamplers upsampledPadders pyramid preProcessed padded narrowed concatenated
    processed upsampled upsampledPadded upsampledNarrowed postProcessed predicted targets targets_scaled gradUpsampled
    gradProcessed gradNarrowed gradPadded gradPreProcessed gradPyramid gradPostProcessed gradUpsampledNarrowed
    gradUpsampledPadded gradConcatenated gradPredicted"""


def _filled(container: nn.Container, *modules: Module | None) -> Any:
    container.modules = [module for module in modules if module is not None]
    return container


def _chain(*modules: Module | None) -> nn.Sequential:
    return _filled(nn.Sequential(), *modules)  # type: ignore[no-any-return]


def _entry(table: Any, index: int) -> Module | None:
    """An entry, counted from 0, of a Lua table that may have holes."""
    return (dict(enumerate(table, 1)) if isinstance(table, list) else table).get(index + 1)


def _resized(ratio: float) -> Module:
    return Function(partial(resampling.resample_bilinear, size=(None, None), ratio=(ratio, ratio)))


def _shrinking(ratio: Any, bilinear: bool) -> Module:
    return _resized(1 / ratio) if bilinear else nn.SpatialAveragePooling(ratio, ratio, ratio, ratio)


def _enlarging(ratio: Any, bilinear: bool) -> Module:
    return _resized(ratio) if bilinear else SpatialUpSampling(int(ratio), int(ratio))


@register("nn.SpatialPyramid", when=lambda fields: "unfocused_pipeline" in fields)
class SpatialPyramid(CustomContainer):
    """Shrinks the image by each of `ratios`, pads it, runs that scale's processor, and enlarges the result again.

    The processors see `kW` x `kH` pixels and step by `dW`, `dH`. With `prescaled_input` the input is a list of scales.

    Shape: `(C, H, W) -> len(ratios) x [(planes, H / dH, W / dW)]`.
    """

    def __init__(
        self,
        ratios: Sequence[int],
        processors: Sequence[Module],
        kW: int,
        kH: int,
        dW: int,
        dH: int,
        xDimIn: int | None = None,
        yDimIn: int | None = None,
        xDimOut: int | None = None,
        yDimOut: int | None = None,
        prescaled_input: bool | None = False,
    ) -> None:
        super().__init__()
        self.ratios, self.processors, self.prescaled_input = list(ratios), list(processors), bool(prescaled_input)
        self.kW, self.kH, self.dW, self.dH = kW, kH, dW, dH
        self.focused, self.x, self.y = False, 0, 0
        self.focused_pipeline = nn.ConcatTable()
        self.unfocused_pipeline = nn.ParallelTable() if prescaled_input else nn.ConcatTable()
        margins = [side(excess / 2) for excess in (kW - dW, kH - dH) for side in (math.floor, math.ceil)]
        for ratio, processor in zip(ratios, processors, strict=True):
            shrinking = partial(SpatialReSamplingEx, 1 / ratio, 1 / ratio, mode="average", yDim=yDimIn, xDim=xDimIn)
            padding = partial(SpatialPadding, y_dim=yDimIn, x_dim=xDimIn)
            self.focused_pipeline.add(_chain(padding(0), shrinking(), processor))
            before = [] if prescaled_input else [shrinking(), padding(*margins)]
            enlarging = SpatialReSamplingEx(ratio, ratio, yDim=yDimOut, xDim=xDimOut)
            self.unfocused_pipeline.add(_chain(*before, processor, enlarging))

    def focus(self, x: int | None = None, y: int | None = None, w: int | None = 1, h: int | None = 1) -> None:
        """Compute only `w` x `h` outputs around the pixel `x`, `y`, counted from 1. Without a pixel, compute all."""
        self.focused, self._py_network = x is not None and y is not None, None
        if x is not None and y is not None:
            self.x, self.y = x, y
            self.winWidth = [ratio * ((default(w, 1) - 1) * self.dW + self.kW) for ratio in self.ratios]
            self.winHeight = [ratio * ((default(h, 1) - 1) * self.dH + self.kH) for ratio in self.ratios]

    def assemble(self) -> Module:
        if not self.focused:
            return self.unfocused_pipeline
        scales = nn.ConcatTable()
        branches: list[Any] = self.focused_pipeline.modules
        for branch, height, width in zip(branches, self.winHeight, self.winWidth, strict=True):
            padding, *rest = branch.modules
            dims = {"y_dim": padding.y_dim - 1, "x_dim": padding.x_dim - 1}
            window = partial(fovea.window_around, centre=(self.y, self.x), size=(height, width), **dims)
            scales.add(_chain(Function(window), *rest))
        return scales


class _Fovea(CustomContainer):
    """Its children are the `processors`. As in Torch7, the `preProcessors` are not trained."""

    _print_style = "list"

    focused: bool = False
    preProcessors: Any

    def __init__(self, ratios: Sequence[Any], processors: Sequence[Module], preProcessors: Any, fov: Any, sub: Any):
        super().__init__()
        if len(ratios) != len(processors):
            raise ValueError(f"there are {len(ratios)} ratios for {len(processors)} processors")
        self.ratios, self.processors, self.preProcessors = list(ratios), list(processors), default(preProcessors, [])
        self.fov, self.sub = default(fov, 1), default(sub, 1)

    def _children(self) -> list[tuple[str, Module]]:
        return [(str(position), processor) for position, processor in enumerate(self.processors, 1)]

    def _saved_fields(self) -> dict[str, Any]:
        return {name: [] for name in _SCRATCH_TABLES.split()} | super()._saved_fields()


@register("nn.SpatialFovea", when=lambda fields: {"ratios", "processors", "padding"} <= fields.keys())
class SpatialFovea(_Fovea):
    """Shrinks the image by each of `ratios`, preprocesses, pads and processes it, and joins the enlarged results.

    The processors see `fov` pixels and step by `sub`. `cachePrePreproc` makes no difference here.

    Shape: `(nInputPlane, H, W) -> (sum of the processors' planes, H / sub, W / sub)`.
    """

    @or_one_table
    def __init__(
        self,
        nInputPlane: int,
        ratios: Sequence[float],
        processors: Sequence[Module],
        preProcessors: Sequence[Module] | None = None,
        fov: int | None = 1,
        sub: int | None = 1,
        bilinear: bool | None = False,
        cachePrePreproc: bool | None = False,
    ) -> None:
        super().__init__(ratios, processors, preProcessors, fov, sub)
        self.nInputPlane, self.bilinear, self.cachePrePreproc = nInputPlane, bool(bilinear), bool(cachePrePreproc)
        self.padding, self.modules = self.fov - self.sub, self.processors
        self.reset()

    def focus(self, x: int | None = None, y: int | None = None, fov: int | None = None) -> None:
        """Process only the `fov` pixels at `x`, `y`, counted from 1, in each scale. Without a pixel, process all."""
        self.x, self.y, self.fov = x, y, default(fov, self.fov)
        self.focused, self._py_network = x is not None and y is not None, None

    def _cropping(self, ratio: float) -> Module:
        top, left = (int((default(pixel, 1) - 1) // ratio // self.sub * self.sub) for pixel in (self.y, self.x))
        return Function(partial(fovea.crop_square, top=top, left=left, size=self.fov))

    def assemble(self) -> Module:
        scales = nn.Concat(1)
        for index, (ratio, processor) in enumerate(zip(self.ratios, self.processors, strict=True)):
            prepared = _shrinking(ratio, self.bilinear), _entry(self.preProcessors, index)
            padding = SpatialPadding(self.padding // 2)
            if self.focused:
                scales.add(_chain(*prepared, padding, self._cropping(ratio), processor))
            else:
                scales.add(_chain(*prepared, padding, processor, _enlarging(ratio, self.bilinear)))
        return scales


@register("nn.SpatialRecursiveFovea", when=lambda fields: "nRecursivePlane" in fields)
class SpatialRecursiveFovea(_Fovea):
    """Processes the scales from coarse to fine. Each also sees the enlarged result of the one before.

    Backward gives the gradient of the output. Torch7 trained each stage against a target of its own, by `criterions`.

    Shape: `(nInputPlane, H, W) -> (planes, H / ratios[-1] / sub, W / ratios[-1] / sub)`.
    """

    @or_one_table
    def __init__(
        self,
        nInputPlane: int,
        nRecursivePlane: int,
        ratios: Sequence[float],
        processors: Sequence[Module],
        preProcessors: Sequence[Module] | None = None,
        postProcessors: Sequence[Module] | None = None,
        criterions: Sequence[Any] | None = None,
        fov: int | None = 1,
        batchSize: int | None = None,
        sub: int | None = 1,
        scaleTargetValues: bool | None = False,
        verbose: bool | None = True,
    ) -> None:
        super().__init__(sorted(ratios, reverse=True), processors, preProcessors, fov, sub)
        self.nInputPlane, self.nRecursivePlane = nInputPlane, nRecursivePlane
        self.postProcessors, self.criterions = list(postProcessors or ()), list(criterions or ())
        self.batchSize = default(batchSize, self.fov // self.sub)
        self.scaleTargetValues, self.verbose = bool(scaleTargetValues), bool(verbose)

    def _children(self) -> list[tuple[str, Module]]:
        last = _entry(self.postProcessors, len(self.ratios) - 1)
        return super()._children() + ([] if last is None else [("post", last)])

    def _stage(self, stage: int) -> Module:
        """From `[image, coarser result]` to this stage's result."""
        ratios, sub = tuple(self.ratios), self.sub
        bilinear = any(ratio % 1 for ratio in ratios)
        scaled = _chain(nn.SelectTable(1), _shrinking(ratios[stage], bilinear), _entry(self.preProcessors, stage))
        parts = _filled(nn.ConcatTable(), nn.SelectTable(1), scaled)
        step = ratios[stage - 1] / ratios[stage]
        if stage:
            parts.add(_chain(nn.SelectTable(2), _enlarging(step * sub, bilinear)))
        planes, factor = self.nRecursivePlane, step if self.scaleTargetValues else 1
        joining = partial(
            fovea.stage_input, ratios=ratios, stage=stage, fov=self.fov, sub=sub, planes=planes, factor=factor
        )
        return _chain(parts, Function(joining), self.processors[stage])

    def assemble(self) -> Module:
        count = len(self.ratios)
        stages = [_filled(nn.ConcatTable(), nn.SelectTable(1), self._stage(stage)) for stage in range(count)]
        start = nn.ConcatTable().add(nn.Identity())
        return _chain(start, *stages, nn.SelectTable(2), _entry(self.postProcessors, count - 1))
