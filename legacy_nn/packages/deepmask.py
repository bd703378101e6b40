"""The layers of facebookresearch/deepmask. Its model classes only hold a `trunk` and branches, which run alone."""

from __future__ import annotations

from functools import partial

from ..functional.planes import mirror_borders
from ..nn.core.module import Formula
from ..nn.core.registry import register
from ..nn.spatial.borders import ImagePadding
from .inn import ConstAffine

__all__ = ["SpatialConstDiagonal", "SpatialSymmetricPadding"]


@register("nn.SpatialSymmetricPadding")
class SpatialSymmetricPadding(ImagePadding):
    """Pads (batch, planes, height, width) with its mirror image, edge included. Backward leaves the border out.

    Shape: `(N, C, H, W) -> (N, C, pad_t + H + pad_b, pad_l + W + pad_r)`.
    """

    def formula(self) -> Formula:
        return partial(mirror_borders, padding=self._amounts())


@register("nn.SpatialConstDiagonal")
class SpatialConstDiagonal(ConstAffine):
    """The earlier name of inn.ConstAffine.

    Shape: `(N, nOutputPlane) or (N, nOutputPlane, H, W)`, unchanged.
    """
