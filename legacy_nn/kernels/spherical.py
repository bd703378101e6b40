"""Spherical convolution, deconvolution and their fully connected layer."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_compiling

from ..functional.spherical import output_rows, spherical
from . import spherical_operators
from . import spherical_passes as passes
from .operators import is_transformed
from .spherical_plan import Map, Plan, operation_name
from .writing import is_recorded


def spherical_conv(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map, parents: int | None = None) -> Tensor:
    """From children to parents: `output[d] = bias + mean of filter[f] @ input[s]` over the map's rows (s, f, d, n).

    Args:
        input: (children, in).
        filter: (filters, out, in).
        bias: (out), or None. A parent without children gets it.
        map: (children, 4) integers that count from 0, on any device or in a NumPy array. n is the number of children
            of d. Its plan is kept for as long as the object lives and stays as it is.
        parents: The number of output rows. The default is the largest d plus one.

    Returns:
        (parents, out).
    """
    return convolve(input, filter, bias, map, True, None if parents is None else operator.index(parents))


def spherical_deconv(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map) -> Tensor:
    """From parents to children: `output[d] = bias + filter[f] @ input[s]` for each of the map's rows (s, f, d, n).

    Args:
        input: (parents, in).
        filter: (filters, out, in).
        bias: (out), or None.
        map: (children, 4), as in `spherical_conv`. n is not used.

    Returns:
        (children, out).
    """
    return convolve(input, filter, bias, map, False, None)


def spherical_fc(input: Tensor, filter: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same filter for every node: `output[i] = bias + filter @ input[i]`.

    Args:
        input: (nodes, in).
        filter: (out, in).
        bias: (out), or None.

    Returns:
        (nodes, out).
    """
    passes.check_operands("spherical_fc", input, filter, bias, 2)
    return F.linear(input, filter, bias)


def convolve(
    input: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    map: Map,
    is_conv: bool,
    rows: int | None,
    is_held: bool = False,
) -> Tensor:
    """Either direction, to `rows` output rows. `is_held` says that `map` belongs to a module."""
    if is_compiling() or is_transformed():
        passes.check_operands(operation_name(is_conv), input, filter, bias, 3)
        map = torch.as_tensor(map, device=input.device)
        if is_transformed() or not (input.is_cuda and spherical_operators.TAGS):
            return spherical(input, filter, bias, map, rows, is_conv)
        return spherical_operators.forward(input, filter, bias, map, is_conv, output_rows(map, rows, is_conv), is_held)
    plan = passes.checked_plan(input, filter, bias, map, is_conv, rows)
    if (is_recorded(input, filter) or (bias is not None and is_recorded(bias))) and passes.launch(input, filter, plan):
        return _Convolve.apply(input, filter, bias, plan)
    return passes.forward(input, filter, bias, plan)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan) -> Tensor:
        ctx.save_for_backward(input, filter)
        ctx.plan = plan
        return passes.forward(input, filter, bias, plan)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Sequence[Tensor | None]:
        (input, filter), (of_input, of_filter, of_bias) = ctx.saved_tensors, ctx.needs_input_grad[:3]
        grad_input, grad_filter, grad_bias = passes.gradients(
            input, filter, grad_output, ctx.plan, of_input, of_filter or of_bias
        )
        return grad_input, grad_filter, grad_bias if of_bias else None, None
