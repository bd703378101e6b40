"""nnx's layers that compare pixels."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from ...functional import matching
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module
from ...nn.core.registry import register
from ._options import or_one_table

_DISTANCES = ("euclid", "cosine")


@register("nn.SpatialGraph", when=lambda fields: "connex" in fields)
class SpatialGraph(Module):
    """How unlike each pixel is its right and its lower neighbour. `dist` is "euclid" or "cosine".

    With `normalize` that is `|a - b| / sqrt(C)` or `1 - cos`; without it, `|a - b|` or `C - a . b`.

    Shape: `(C, H, W) -> (2, H, W)`.
    """

    @or_one_table
    def __init__(self, dist: str | None = "euclid", normalize: bool | None = True, connex: int | None = 4) -> None:
        super().__init__()
        if default(connex, 4) != 4 or default(dist, "euclid") not in _DISTANCES:
            raise ValueError(f"connex must be 4 and dist one of {_DISTANCES}, not {connex} and {dist!r}")
        self.dist, self.normalize = _DISTANCES.index(default(dist, "euclid")), int(normalize is not False)
        self.connex = 4

    def formula(self) -> Formula:
        return partial(matching.edge_weights, cosine=bool(self.dist), normalize=bool(self.normalize))


class _OfTwoImages(Module):
    _torch7_buffers: ClassVar[tuple[str, ...]] = ("gradInput1", "gradInput2")


@register("nn.SpatialMatching", when=lambda fields: "maxw" in fields)
class SpatialMatching(_OfTwoImages):
    """The squared distance from each pixel of the first image to each of a `maxh` x `maxw` window of the second.

    The window starts at the pixel. With `full_output` it lies around it, and places outside the image give 1e30.

    Shape: `[(C, H, W), (C, H + maxh - 1, W + maxw - 1)] -> (H, W, maxh, maxw)`, or equal images with `full_output`.
    """

    full_output: bool = False

    def __init__(self, maxh: int | None = 11, maxw: int | None = 11, full_output: bool | None = False) -> None:
        super().__init__()
        self.maxh, self.maxw, self.full_output = default(maxh, 11), default(maxw, 11), bool(full_output)

    def formula(self) -> Formula:
        distances = matching.centred_distances if self.full_output else matching.window_distances
        return partial(distances, height=self.maxh, width=self.maxw)


@register("nn.SpatialRadialMatching", when=lambda fields: "maxh" in fields)
class SpatialRadialMatching(_OfTwoImages):
    """The squared distance from each pixel of the first image to `maxh` pixels of the second, from there down.

    Shape: `[(C, H, W), (C, H + maxh - 1, W)] -> (H, W, maxh)`.
    """

    def __init__(self, maxh: int) -> None:
        super().__init__()
        self.maxh = maxh

    def formula(self) -> Formula:
        return partial(matching.column_distances, height=self.maxh)
