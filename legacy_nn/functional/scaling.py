"""Adding and multiplying by parameters and constants."""

import math

from torch import Tensor


def aligned(parameter: Tensor, x: Tensor) -> Tensor:
    """`parameter` in the shape in which Torch7 spreads it over `x`."""
    if parameter.dim() == x.dim():
        if all(size == 1 or size == full for size, full in zip(parameter.shape, x.shape, strict=True)):
            return parameter
    elif parameter.numel() == 1:
        return parameter.reshape(())
    elif parameter.numel() == math.prod(x.shape[1:]):
        return parameter.reshape(x.shape[1:])
    if parameter.numel() != x.numel():
        raise ValueError(f"a parameter of size {tuple(parameter.shape)} does not fit the input")
    return parameter.reshape(x.shape)


def scale(x: Tensor, weight: Tensor) -> Tensor:
    return x * aligned(weight, x)


def shift(x: Tensor, bias: Tensor) -> Tensor:
    return x + aligned(bias, x)


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    """Add `bias` to an input of its shape, or else to each sample of a batch."""
    return x + (bias if x.dim() == bias.dim() and x.shape == bias.shape else bias.reshape(x.shape[1:]))


def multiply_constant(x: Tensor, constant: float, inplace: bool = False) -> Tensor:
    return x.mul_(constant) if inplace else x * constant


def add_constant(x: Tensor, constant: float | Tensor, inplace: bool = False) -> Tensor:
    """Add a number, or a vector to a vector or to each row of a matrix."""
    if isinstance(constant, Tensor):
        if x.dim() > 2 or x.shape[-1] != constant.shape[0]:
            raise ValueError(f"the input must be a vector or rows of {constant.shape[0]}")
        constant = constant.reshape(x.shape[-1])
    return x.add_(constant) if inplace else x + constant
