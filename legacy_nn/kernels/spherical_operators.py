"""Spherical convolution as operators, which find the map's plan when they run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from . import spherical_passes as passes
from .operators import operator
from .spherical_plan import Plan, forget_plans

_Result = TypeVar("_Result")

# A compiler's CUDA graph would replay the plan of the map that it recorded. PyTorch has this tag from 2.8 on.
TAGS = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()


def _planned(work: Callable[[Plan], _Result], find_plan: Callable[[], Plan], map: Tensor, is_held: bool) -> _Result:
    """Compiled code writes new values into its old tensors unseen, so a plan is compared with a map that it made."""
    plan = find_plan()
    if is_held or not map.is_cuda:
        return work(plan)
    differs = (map != plan.map).any().to("cpu", non_blocking=True)
    compared = torch.cuda.current_stream(map.device).record_event()
    result = work(plan)  # It keeps the card busy while we wait.
    compared.synchronize()
    if not differs:
        return result
    forget_plans(map)
    return work(find_plan())


def _forward(
    input: Tensor, filter: Tensor, bias: Tensor | None, map: Tensor, is_conv: bool, rows: int, is_held: bool
) -> Tensor:
    """`is_held` promises that `map` is a module's buffer, and no result of the compiled code."""
    return _planned(
        lambda plan: passes.forward(input, filter, bias, plan).contiguous(),
        lambda: passes.checked_plan(input, filter, bias, map, is_conv, rows),
        map,
        is_held,
    )


def _forward_shapes(input: Tensor, filter: Tensor, _: Any, map: Tensor, is_conv: bool, rows: int, __: bool) -> Tensor:
    return input.new_empty(rows, filter.shape[1])


def _backward(
    grad: Tensor, input: Tensor, filter: Tensor, map: Tensor, is_conv: bool, is_held: bool, wanted: Sequence[bool]
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of input, filter and bias, or empty tensors. `wanted` is for the input, and for the other two."""
    found = _planned(
        lambda plan: passes.gradients(input, filter, grad, plan, *wanted),
        lambda: passes.checked_plan(input, filter, None, map, is_conv, grad.shape[0]),
        map,
        is_held,
    )
    of_input, of_filter, of_bias = (input.new_empty(0) if part is None else part.contiguous() for part in found)
    return of_input, of_filter, of_bias


def _backward_shapes(grad: Tensor, input: Tensor, filter: Tensor, *others: Any) -> tuple[Tensor, ...]:
    of_input, of_parameters = others[-1]
    shapes = input.shape if of_input else 0, *((filter.shape, filter.shape[1]) if of_parameters else (0, 0))
    return tuple(input.new_empty(shape) for shape in shapes)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, filter, _, map, ctx.is_conv, _, ctx.is_held = inputs
    ctx.save_for_backward(input, filter, map)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    needed = ctx.needs_input_grad[:3]
    # Gradients that are to be differentiated in turn come from PyTorch's own operations.
    run: Any = _backward if torch.is_grad_enabled() else backward
    found = run(grad, *ctx.saved_tensors, ctx.is_conv, ctx.is_held, [needed[0], any(needed[1:])])
    return *(part if is_needed else None for part, is_needed in zip(found, needed, strict=True)), None, None, None, None


forward = operator("spherical", _forward, _forward_shapes, TAGS)
backward = operator("spherical_backward", _backward, _backward_shapes, TAGS)
torch.library.register_autograd(forward, _differentiate, setup_context=_save)
