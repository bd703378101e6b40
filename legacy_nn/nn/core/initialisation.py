"""How Torch7's layers draw their first parameters."""

import math

from torch import Tensor


def reset_uniform(stdv: float | None, fan_in: float, *parameters: Tensor | None) -> None:
    """Uniform values with deviation `stdv`, or else within 1 / sqrt(fan_in)."""
    bound = 1 / math.sqrt(fan_in) if stdv is None else stdv * math.sqrt(3)
    for parameter in parameters:
        if parameter is not None:
            parameter.uniform_(-bound, bound)
