"""The passes of spherical convolution for a planned map, on the CUDA kernels or without them."""

from __future__ import annotations

import warnings
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from ..functional.spherical import sum_over_links
from .checks import check_alike, check_rank, check_shape
from .extension import Launch, cuda, launch_for
from .precision import is_precise
from .spherical_plan import TILE, Map, Plan, operation_name, plan_for


def check_operands(operation: str, input: Tensor, filter: Tensor, bias: Tensor | None, filter_rank: int) -> None:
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
    check_operands(operation_name(is_conv), input, filter, bias, 3)
    return plan_for(map, is_conv, input.shape[0], filter.shape[0], rows, input.device)


def forward(input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan) -> Tensor:
    """The output, which autograd follows only where `launch` gives None."""
    if on := launch(input, filter, plan):
        return _product(on, input, filter, bias, plan, False)
    return _twin(input, filter, bias, plan, plan.layout)


def _twin(input: Tensor, filter: Tensor, bias: Tensor | None, plan: Plan, layout: tuple[Tensor, ...]) -> Tensor:
    if input.element_size() == 2:
        wide_bias = None if bias is None else bias.float()
        return _twin(input.float(), filter.float(), wide_bias, plan, layout).to(input.dtype)
    if not plan.children:  # There may be no filter to lay out either.
        output = input.new_zeros(plan.output_rows, filter.shape[1]) + input[:0].sum() + filter[:0].sum()
        return output if bias is None else output + bias
    return sum_over_links(input, filter, bias, *layout)


@cache
def _resident_blocks(device: int) -> int:
    blocks: int = cuda.prepare_spherical(device)
    if not blocks:
        message = "legacy_nn is using slower PyTorch operations: spherical convolution needs sm_80 or later"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return blocks


def launch(input: Tensor, filter: Tensor, plan: Plan) -> Launch | None:
    if input.dtype is torch.float64 or not plan.children or not 0 < filter.numel() < 2**31:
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
    precise = is_precise(x.dtype)
    operands = x, filter, bias, tiles.table, plan.links, tiles.total, children
    if plan.is_conv == transposed:
        output = x.new_empty(children, outputs)
        cuda.spherical_to_children(on, output, *operands, inputs, outputs, transposed, precise)
        return output
    counters = (parents * -(-outputs // TILE) + 1) * 4 // x.element_size()
    output, scratch = x.new_empty(parents, outputs), x.new_empty(children * outputs + counters)
    if plan.has_childless:
        output[:] = 0 if bias is None else bias
    cuda.spherical_to_parents(on, output, scratch, *operands, parents, inputs, outputs, transposed, precise)
    return output


def _parameter_gradients(on: Launch, input: Tensor, grad_output: Tensor, plan: Plan) -> tuple[Tensor, Tensor]:
    inputs, outputs = input.shape[1], grad_output.shape[1]
    runs = plan.long_runs(_resident_blocks(on[0]) // (-(-inputs // TILE) * -(-outputs // TILE)))
    grad_filter, grad_bias = input.new_empty(plan.filters, outputs, inputs), input.new_empty(outputs)
    scratch = input.new_empty(runs.total * outputs * (inputs + 1), dtype=torch.float32)
    cuda.spherical_parameter_gradients(
        on, grad_filter, grad_bias, scratch, grad_output, input.contiguous(),
        runs.table, runs.first_runs, plan.links, runs.total, plan.children, plan.filters, inputs, outputs,
        plan.is_conv, is_precise(input.dtype),
    )  # fmt: skip
    # The kernel sums over links, and none leads to a childless parent.
    return grad_filter, grad_output.sum(0) if plan.is_conv and plan.has_childless else grad_bias


def gradients(
    input: Tensor, filter: Tensor, grad_output: Tensor, plan: Plan, of_input: bool, of_parameters: bool
) -> tuple[Any, ...]:
    """The gradients of input, filter and bias. Those that are not wanted are None."""
    # With grad enabled, these gradients are to be differentiated in turn.
    if not torch.is_grad_enabled() and (on := launch(input, filter, plan)):
        grad_output = grad_output.contiguous()
        grad_input = _product(on, grad_output, filter, None, plan, True) if of_input else None
        return grad_input, *(_parameter_gradients(on, input, grad_output, plan) if of_parameters else (None, None))
    _, pull_back = torch.func.vjp(partial(_twin, bias=None, plan=plan, layout=plan.layout), input, filter)[:2]
    grad_input, grad_filter = pull_back(grad_output)
    return grad_input if of_input else None, *((grad_filter, grad_output.sum(0)) if of_parameters else (None, None))
