"""ccn2's response normalisation: `x * (minDiv + addScale * sum(x^2))^-powScale`.

As in Lua, the field `addScale` is the constructor's argument divided by the number of terms.
"""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from ...functional.ccn2 import ccn2_cross_response_norm, ccn2_response_norm
from ...nn.core.arguments import default
from ...nn.core.module import Formula, Module
from ...nn.core.registry import register

__all__ = ["SpatialCrossResponseNormalization", "SpatialResponseNormalization"]


class _ResponseNormalization(Module):
    minDiv: float = 1

    def __init__(self, size: int, addScale: float, powScale: float | None, minDiv: float | None) -> None:
        super().__init__()
        self.size, self.addScale = size, addScale
        self.powScale, self.minDiv = default(powScale, 0.75), default(minDiv, 1)

    def _settings(self) -> dict[str, Any]:
        if self.size < 1:
            raise ValueError(f"size must be positive, not {self.size}")
        return {"size": self.size, "scale": self.addScale, "power": self.powScale, "offset": self.minDiv}

    def _summary(self) -> str:
        return f"({self.size})"


@register("ccn2.SpatialResponseNormalization")
class SpatialResponseNormalization(_ResponseNormalization):
    """Sums over `size` x `size` pixels of one plane.

    Shape: `(C, H, H, N)`, unchanged.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("denoms",)

    def __init__(
        self, size: int, addScale: float | None = 1e-3, powScale: float | None = 0.75, minDiv: float | None = 1
    ) -> None:
        super().__init__(size, default(addScale, 1e-3) / size**2, powScale, minDiv)

    def formula(self) -> Formula:
        return partial(ccn2_response_norm, **self._settings())


@register("ccn2.SpatialCrossResponseNormalization")
class SpatialCrossResponseNormalization(_ResponseNormalization):
    """Sums over `size` neighbouring planes or, if `blocked`, over fixed blocks of `size` planes.

    Shape: `(C, H, H, N)`, unchanged.
    """

    # Releases without this field always ran blocked.
    blocked: bool = True

    def __init__(
        self,
        size: int,
        addScale: float | None = 1e-4,
        powScale: float | None = 0.75,
        minDiv: float | None = 1,
        blocked: bool | None = False,
    ) -> None:
        super().__init__(size, default(addScale, 1e-4) / size, powScale, minDiv)
        self.blocked = bool(blocked)

    def formula(self) -> Formula:
        return partial(ccn2_cross_response_norm, **self._settings(), blocked=self.blocked)
