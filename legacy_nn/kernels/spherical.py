"""Spherical convolution, deconvolution and their fully connected layer."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from ..functional.spherical import spherical, sum_over_links
from .checks import check_alike, check_rank, check_shape
from .extension import Launch, cuda, launch_for
from .spherical_plan import TILE, Map, Plan, operation_name, plan_for


def spherical_conv(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map, parents: int | None = None) -> Tensor:
    """From children to parents: `output[d] = bias + mean of filter[f] @ input[s]` over the map's rows (s, f, d, n).

    `input` is (children, in), `filter` (filters, out, in), `bias` (out) or None, and the result (parents, out).
    `map` (children, 4) holds integers that count from 0, on any device or in a NumPy array; n is the number of
    children of d. `parents` defaults to the largest d plus one. A parent without children gets `bias`.
    """
    return convolve(input, filter, bias, map, True, None if parents is None else operator.index(parents))


def spherical_deconv(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map) -> Tensor:
    """From parents to children: `output[d] = bias + filter[f] @ input[s]` for each of the map's rows (s, f, d, n).

    `input` is (parents, in) and the result (children, out); n is not used. The rest is as in `spherical_conv`.
    """
    return convolve(input, filter, bias, map, False, None)


def spherical_fc(input: Tensor, filter: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input` (nodes, in) times `filter` (out, in) transposed, plus `bias` (out)."""
    _check("spherical_fc", input, filter, bias, 2)
    return F.linear(input, filter, bias)


def _check(operation: str, input: Tensor, filter: Tensor, bias: Tensor | None, filter_rank: int) -> None:
    check_alike(operation, input=input, filter=filter, bias=bias)
    if filter is None:
        raise TypeError(f"{operation}: filter must be a tensor, not None")
    rows, shape = input.shape, filter.shape
    if len(rows) != 2 or len(shape) != filter_rank or rows[1] != shape[-1]:
        check_rank(operation, "input", input, 2)
        check_rank(operation, "filter", filter, filter_rank)
        raise ValueError(f"{operation}: input has {rows[1]} features, but filter {tuple(shape)} takes {shape[-1]}")
    if bias is not None:
        check_shape(operation, "bias", bias, (shape[-2],))


def checked_plan(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map, is_conv: bool, rows: int | None) -> Plan:
    _check(operation_name(is_conv), input, filter, bias, 3)
    return plan_for(map, is_conv, input.shape[0], filter.shape[0], rows, input.device)


def _is_transformed() -> bool:
    """Whether a compiler, a tracer, torch.func or forward-mode autograd has to see every operation."""
    return (
        is_compiling()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def convolve(input: Tensor, filter: Tensor, bias: Tensor | None, map: Map, is_conv: bool, rows: int | None) -> Tensor:
    """Either direction, to `rows` output rows."""
    if _is_transformed():
        _check(operation_name(is_conv), input, filter, bias, 3)
        return spherical(input, filter, bias, torch.as_tensor(map, device=input.device), rows, is_conv)
    plan = checked_plan(input, filter, bias, map, is_conv, rows)
    if input.element_size() == 2:
        wide_bias = None if bias is None else bias.float()
        return _convolve(input.float(), filter.float(), wide_bias, plan).to(input.dtype)
    return _convolve(input, filter, bias, plan)


def _convolve(input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan) -> Tensor:
    if not (on := _launch(input, filter, plan)):
        return _twin(input, filter, bias, plan, plan.layout)
    if torch.is_grad_enabled() and (
        input.requires_grad or filter.requires_grad or (bias is not None and bias.requires_grad)
    ):
        return _Convolve.apply(input, filter, bias, plan, on)
    return _product(on, input, filter, bias, plan, False)


def _twin(input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan, layout: tuple[Tensor, Tensor]) -> Tensor:
    if not plan.children:  # There may be no filter to lay out either.
        output = input.new_zeros(plan.output_rows, filter.shape[1]) + input[:0].sum() + filter[:0].sum()
        return output if bias is None else output + bias
    return sum_over_links(input, filter, bias, plan.map, plan.output_rows, plan.is_conv, layout)


@cache
def _resident_blocks(device: int) -> int:
    blocks: int = cuda.prepare_spherical(device)
    if not blocks:
        message = "legacy_nn is using slower PyTorch operations: spherical convolution needs sm_80 or later"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return blocks


def _launch(input: Tensor, filter: Tensor, plan: Plan) -> Launch | None:
    if input.dtype is not torch.float32 or not plan.children or not 0 < filter.numel() < 2**31:
        return None
    on = launch_for(input)
    return on if on and _resident_blocks(on[0]) else None


def _product(on: Launch, x: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan, transposed: bool) -> Tensor:
    """Send `x` along the links, or back along them through the transposed filters."""
    tiles, children, parents = plan.tiles, plan.children, plan.parents
    x, filter, bias = x.contiguous(), filter.contiguous(), None if bias is None else bias.contiguous()
    _, outputs, inputs = filter.shape
    if transposed:
        inputs, outputs = outputs, inputs
    operands = x, filter, bias, tiles.table, plan.links, tiles.total, children
    if plan.is_conv == transposed:
        output = x.new_empty(children, outputs)
        cuda.spherical_to_children(on, output, *operands, inputs, outputs, transposed)
        return output
    output, scratch = x.new_empty(parents, outputs), x.new_empty(children * outputs + parents * -(-outputs // TILE))
    if plan.has_childless:
        output[:] = 0 if bias is None else bias
    cuda.spherical_to_parents(on, output, scratch, *operands, parents, inputs, outputs, transposed)
    return output


def _parameter_gradients(on: Launch, input: Tensor, grad_output: Tensor, plan: Plan) -> tuple[Tensor, Tensor]:
    inputs, outputs = input.shape[1], grad_output.shape[1]
    runs = plan.long_runs(_resident_blocks(on[0]) // (-(-inputs // TILE) * -(-outputs // TILE)))
    grad_filter, grad_bias = input.new_empty(plan.filters, outputs, inputs), input.new_empty(outputs)
    scratch = input.new_empty(runs.total * outputs * (inputs + 1))
    cuda.spherical_parameter_gradients(
        on, grad_filter, grad_bias, scratch, grad_output, input.contiguous(),
        runs.table, runs.first_runs, plan.links, runs.total, plan.children, plan.filters, inputs, outputs, plan.is_conv,
    )  # fmt: skip
    # The kernel sums over links, and none leads to a childless parent.
    return grad_filter, grad_output.sum(0) if plan.is_conv and plan.has_childless else grad_bias


def gradients(
    input: Tensor, filter: Tensor, grad_output: Tensor, plan: Plan, of_input: bool, of_parameters: bool
) -> tuple[Any, ...]:
    """The gradients of input, filter and bias. Those that are not wanted are None."""
    if input.element_size() == 2:
        wide = gradients(input.float(), filter.float(), grad_output.float(), plan, of_input, of_parameters)
        return tuple(None if part is None else part.to(input.dtype) for part in wide)
    # With grad enabled, these gradients are to be differentiated in turn.
    if not torch.is_grad_enabled() and (on := _launch(input, filter, plan)):
        grad_output = grad_output.contiguous()
        grad_input = _product(on, grad_output, filter, None, plan, True) if of_input else None
        return grad_input, *(_parameter_gradients(on, input, grad_output, plan) if of_parameters else (None, None))
    _, pull_back = torch.func.vjp(partial(_twin, bias=None, plan=plan, layout=plan.layout), input, filter)[:2]
    grad_input, grad_filter = pull_back(grad_output)
    return grad_input if of_input else None, *((grad_filter, grad_output.sum(0)) if of_parameters else (None, None))


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan, on: Launch) -> Tensor:
        ctx.save_for_backward(input, filter)
        ctx.plan = plan
        return _product(on, input, filter, bias, plan, False)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Sequence[Tensor | None]:
        (input, filter), (of_input, of_filter, of_bias) = ctx.saved_tensors, ctx.needs_input_grad[:3]
        grad_input, grad_filter, grad_bias = gradients(
            input, filter, grad_output, ctx.plan, of_input, of_filter or of_bias
        )
        return grad_input, grad_filter, grad_bias if of_bias else None, None, None
