"""Where a polynomial through known losses and slopes is lowest."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.polynomial import polynomial
from torch import Tensor

# Lua takes smaller coefficients for zero.
_NEGLIGIBLE = 1e-12
# A position, the loss there, and the slope.
Knot = Sequence[float]


def polyinterp(
    points: Tensor | Sequence[Knot], xminBound: float | None = None, xmaxBound: float | None = None
) -> float | tuple[float, float]:
    """The minimum of the polynomial with the given values and slopes.

    Args:
        points: (count, 3), as rows of a position, the value there, and the slope.
        xminBound: The lowest position to consider. By default, that of the points.
        xmaxBound: Likewise the highest.

    Returns:
        The position and the value. As in Lua, two points without bounds give the position alone.
    """
    knots = torch.as_tensor(points, dtype=torch.float64).tolist()
    if len(knots) == 2 and xminBound is None and xmaxBound is None:
        return cubic_minimum(*knots)
    positions = [knot[0] for knot in knots]
    low = min(positions) if xminBound is None else xminBound
    return polynomial_minimum(knots, low, max(positions) if xmaxBound is None else xmaxBound)


@np.errstate(all="ignore")
def cubic_minimum(one: Knot, other: Knot) -> float:
    """Nocedal and Wright's equation 3.59, kept between the two knots. Without a minimum, their middle."""
    (left, left_loss, left_slope), (right, right_loss, right_slope) = np.array(sorted([one, other], key=tuple))
    bend = left_slope + right_slope - 3 * (left_loss - right_loss) / (left - right)
    root = np.sqrt(bend**2 - left_slope * right_slope)
    position = right - (right - left) * ((right_slope + root - bend) / (right_slope - left_slope + 2 * root))
    return float((left + right) / 2 if np.isnan(position) else np.clip(position, left, right))


def polynomial_minimum(knots: Sequence[Knot], low: float, high: float) -> tuple[float, float]:
    """The position from `low` to `high`, and the value there. Without a finite fit, their middle."""
    positions, losses, slopes = np.array(knots).T
    powers = np.arange(2 * len(knots))
    rows = [positions[:, None] ** powers, powers * positions[:, None] ** np.maximum(powers - 1, 0)]
    coefficients = np.linalg.solve(np.concatenate(rows), np.concatenate([losses, slopes]))
    if not np.isfinite(coefficients).all():
        return (low + high) / 2, math.inf
    coefficients[abs(coefficients) <= _NEGLIGIBLE] = 0
    turns = [root.real for root in polynomial.polyroots(polynomial.polyder(coefficients)) if root.imag == 0]
    candidates = np.array([position for position in (low, high, *positions, *turns) if low <= position <= high])
    values = polynomial.polyval(candidates, coefficients)
    return float(candidates[values.argmin()]), float(values.min())
