"""Classes that nn had for a while, and then renamed or removed."""

from __future__ import annotations

from functools import partial

from ..functional.distance import normalize
from ..nn.core.module import Formula, Module
from ..nn.core.registry import register
from ..nn.layers.table import SelectTable
from ..nn.spatial.full_convolution import SpatialFullConvolution, VolumetricFullConvolution
from ..nn.spatial.local_normalization import SpatialCrossMapLRN

__all__ = ["L2Normalize"]

# These load as the classes that took their place, and are saved under the later names.
register("nn.ElementTable", when=lambda fields: "index" in fields)(SelectTable)
register("nn.SpatialCrossLRN", when=lambda fields: "beta" in fields)(SpatialCrossMapLRN)
register("nn.SpatialDeconvolution", when=lambda fields: "padW" in fields)(SpatialFullConvolution)
register("nn.VolumetricDeconvolution", when=lambda fields: "pW" in fields)(VolumetricFullConvolution)


@register("nn.L2Normalize", when=lambda fields: not fields.keys() & {"eps", "weight", "modules"})
class L2Normalize(Module):
    """`x / |x|` for each row.

    Shape: `(N, D) -> (N, D)`.
    """

    _state_fields = ("buffer", "normSquared", "eye", "diag")

    def formula(self) -> Formula:
        return partial(normalize, p=2, eps=0)
