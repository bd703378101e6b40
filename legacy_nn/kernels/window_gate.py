"""WindowGate's two passes, and the differentiable operation made of them."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.compiler import is_dynamo_compiling

from ..functional.window_gate import WindowGateFunction, move_window, place_window
from .checks import check_alike, check_rank, check_shape
from .extension import cuda, launch_for
from .matrices import row_major
from .operators import is_transformed, operator


def check_settings(window_size: int, output_size: int, input_stdv: float, output_stdv: float) -> None:
    if not (1 <= window_size <= output_size and window_size % 1 == output_size % 1 == 0):
        raise ValueError(
            f"window_gate: the window ({window_size}) must be a whole number from 1 to the output size ({output_size})"
        )
    if not (0 < input_stdv < math.inf and 0 < output_stdv < math.inf):
        raise ValueError(f"window_gate: the deviations must be positive, not {input_stdv} and {output_stdv}")


def _check_input(x: Tensor, noise: Tensor | None) -> int:
    check_alike("window_gate", input=x, noise=noise)
    check_rank("window_gate", "input", x, 2)
    batch, width = x.shape
    if not width:
        raise ValueError("window_gate: the input's rows are empty")
    if noise is not None:
        check_shape("window_gate", "noise", noise, (batch,))
    return batch


def _wide(x: Tensor) -> torch.dtype:
    return torch.float64 if x.dtype is torch.float64 else torch.float32


def forward(
    x: Tensor, noise: Tensor | None, window_size: int, output_size: int, output_stdv: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`place_window`, outside autograd."""
    batch = _check_input(x, noise)
    if not (on := launch_for(x)):
        return place_window(x, noise, window_size, output_size, output_stdv)
    start, output = x.new_empty(batch, dtype=torch.int64), x.new_empty(batch, window_size)
    centroid = torch.empty_like(start, dtype=_wide(x))
    normalized = torch.empty_like(centroid)
    cuda.window_gate_forward(on, row_major(x), noise, output, start, centroid, normalized, output_size, output_stdv)
    return start, output, centroid, normalized


def backward(
    x: Tensor, grad_output: Tensor, start: Tensor, centroid: Tensor, window_size: int, *settings: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """`move_window`, outside autograd."""
    start, centroid = _checked_state(x, grad_output, start, centroid, window_size)
    if not (on := launch_for(x)):
        return move_window(x, grad_output, start, centroid, *settings)
    grad_input, target, error = x.new_empty(x.shape), torch.empty_like(centroid), torch.empty_like(centroid)
    cuda.window_gate_backward(on, row_major(x), grad_output, start, centroid, grad_input, target, error, *settings)
    return grad_input, target, error


def _checked_state(
    x: Tensor, grad_output: Tensor, start: Tensor, centroid: Tensor, window_size: int
) -> tuple[Tensor, Tensor]:
    """`start` and `centroid` as the kernel takes them. They may have been saved or cast since `forward` gave them."""
    check_alike("window_gate", input=x, gradOutput=grad_output)
    check_rank("window_gate", "input", x, 2)
    batch = x.shape[0]
    check_shape("window_gate", "gradOutput", grad_output, (batch, window_size))
    if not start.shape == centroid.shape == (batch,):
        raise ValueError(f"window_gate: backward has {batch} rows, but the last forward had {centroid.numel()}")
    return _conformed(start, x, torch.int64), _conformed(centroid, x, _wide(x))


def _conformed(vector: Tensor, x: Tensor, dtype: torch.dtype) -> Tensor:
    if vector.dtype is not dtype or vector.device != x.device:  # `to` is slow even when it has nothing to do.
        vector = vector.to(x.device, dtype)
    return vector.contiguous()


def input_gradient(x: Tensor, grad_output: Tensor, start: Tensor, centroid: Tensor, *settings: Any) -> Tensor:
    """The first result of `backward` alone, for arguments that autograd has kept and checked."""
    if not (on := launch_for(x)):
        return move_window(x, grad_output, start, centroid, *settings)[0]
    grad_input = torch.empty_like(x, memory_format=torch.contiguous_format)
    cuda.window_gate_backward(on, row_major(x), grad_output, start, centroid, grad_input, None, None, *settings)
    return grad_input


class _OnCuda(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, noise: Tensor | None, window_size: int, settings: tuple[Any, ...]
    ) -> tuple[Tensor, Tensor]:
        output_size, _, output_stdv, _ = ctx.settings = settings
        start, output, centroid, _ = forward(x, noise, window_size, output_size, output_stdv)
        ctx.save_for_backward(x, start, centroid)
        return start, output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, _: Tensor, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, start, centroid = ctx.saved_tensors
        return input_gradient(x, grad_output, start, centroid, *ctx.settings), None, None, None


def _forward(
    x: Tensor,
    noise: Tensor | None,
    window_size: int,
    output_size: int,
    input_stdv: float,
    output_stdv: float,
    lr: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each window's values, its first position, and the centroid within it."""
    check_settings(window_size, output_size, input_stdv, output_stdv)
    start, output, centroid, _ = forward(x, noise, window_size, output_size, output_stdv)
    return output, start, centroid


def _forward_shapes(x: Tensor, _: Tensor | None, window_size: int, *settings: Any) -> tuple[Tensor, ...]:
    batch = x.shape[0]
    return x.new_empty(batch, window_size), x.new_empty(batch, dtype=torch.int64), x.new_empty(batch, dtype=_wide(x))


def _backward(
    x: Tensor,
    grad_output: Tensor,
    start: Tensor,
    centroid: Tensor,
    output_size: int,
    input_stdv: float,
    output_stdv: float,
    lr: float,
) -> Tensor:
    start, centroid = _checked_state(x, grad_output, start, centroid, grad_output.shape[-1])
    return input_gradient(x, grad_output, start, centroid, output_size, input_stdv, output_stdv, lr).contiguous()


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.settings = inputs[3:]
    ctx.mark_non_differentiable(output[2])
    ctx.save_for_backward(inputs[0], *output[1:])


def _differentiate(ctx: Any, grad_output: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    x, start, centroid = ctx.saved_tensors
    return _backward_operator(x, grad_output, start, centroid, *ctx.settings), *[None] * 6


_forward_operator = operator("window_gate", _forward, _forward_shapes)
_backward_operator = operator("window_gate_backward", _backward, lambda x, *_: x.new_empty(x.shape))
torch.library.register_autograd(_forward_operator, _differentiate, setup_context=_save)


def window_gate(
    x: Tensor,
    window_size: int,
    output_size: int,
    input_stdv: float = 2.0,
    output_stdv: float | None = None,
    lr: float = 0.1,
    noise: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Place a Gaussian window among `output_size` positions, at the centroid of each row of `x`.

    By design the backward is not the derivative. It moves the centroid by one SGD step, and gives the gradient of the
    cross-entropy between `x` and a Gaussian placed there.

    Args:
        x: (batch, in), normally a softmax.
        window_size: The number of positions in a window.
        output_size: The number of positions among which it lies.
        input_stdv: The deviation of the backward's Gaussian.
        output_stdv: The window's deviation. The default is half the window.
        lr: The size of the backward's step.
        noise: (batch), or None. It shifts the centroids, on a scale of 0 to 1.

    Returns:
        Each window's first position, (batch) in int64 and counting from 1, and its values (batch, window_size).
    """
    output_stdv = window_size / 2 if output_stdv is None else output_stdv
    check_settings(window_size, output_size, input_stdv, output_stdv)
    batch = _check_input(x, noise)
    window_size, output_size = int(window_size), int(output_size)
    if is_dynamo_compiling() and x.is_cuda and not is_transformed():
        output, start, _ = _forward_operator(x, noise, window_size, output_size, input_stdv, output_stdv, lr)
        return start, output
    if not (on := launch_for(x)):
        return WindowGateFunction.apply(x, noise, window_size, output_size, input_stdv, output_stdv, lr)
    if x.requires_grad and torch.is_grad_enabled():
        return _OnCuda.apply(x, noise, window_size, (output_size, input_stdv, output_stdv, lr))
    start, output = x.new_empty(batch, dtype=torch.int64), x.new_empty(batch, window_size)
    cuda.window_gate_forward(on, row_major(x), noise, output, start, None, None, output_size, output_stdv)
    return start, output
