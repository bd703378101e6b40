"""cunnx's WindowGate: a Gaussian window placed at the centroid of each row. Positions count from 1."""

import math
from typing import Any

import torch
from torch import Tensor

from .surrogate import apply_custom


def gaussian_rows(centres: Tensor, width: int, stdv: float) -> tuple[Tensor, Tensor]:
    """The normal density at positions 1..width around each of `centres` (batch), and the distances from them."""
    distance = torch.arange(1, width + 1, dtype=centres.dtype, device=centres.device) - centres[:, None]
    return torch.exp(distance.square() * (-0.5 / stdv**2)) / (stdv * math.sqrt(2 * math.pi)), distance


def place_window(
    x: Tensor, noise: Tensor | None, window_size: int, output_size: int, output_stdv: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each window's first position and its values, the centroid within it, and the centroid of `x` scaled to 0..1."""
    wide = torch.promote_types(x.dtype, torch.float32)
    normalized = (x * torch.arange(1, x.shape[1] + 1, dtype=wide, device=x.device)).sum(1) / x.shape[1]
    position = output_size * (normalized if noise is None else (normalized + noise).clamp(0, 1))
    # The last limit comes after the cast, so that it also holds for NaN and for sizes that a float rounds.
    start = (position - window_size / 2).clamp(1, output_size).ceil().long().clamp(1, output_size - window_size + 1)
    centroid = position - (start - 1)
    return start, gaussian_rows(centroid, window_size, output_stdv)[0].to(x.dtype), centroid, normalized


def move_window(
    x: Tensor,
    grad_output: Tensor,
    start: Tensor,
    centroid: Tensor,
    output_size: int,
    input_stdv: float,
    output_stdv: float,
    lr: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Step the centroid by SGD, and compare `x` with a Gaussian placed there.

    Gives the gradient of their cross-entropy, the new centroid scaled to 0..1, and the cross-entropy.
    """
    output, distance = gaussian_rows(centroid, grad_output.shape[1], output_stdv)
    step = (grad_output * output * distance).sum(1) * (lr / output_stdv**2)
    target = (centroid - step + (start - 1)) / output_size
    wanted = -gaussian_rows(target * x.shape[1], x.shape[1], input_stdv)[0]
    given = x.to(centroid.dtype) + 1e-7
    return (wanted / given).to(x.dtype), target, (wanted * given.log()).sum(1)


class WindowGateFunction(torch.autograd.Function):
    """By design, the backward is not the derivative."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        noise: Tensor | None,
        window_size: int,
        output_size: int,
        input_stdv: float,
        output_stdv: float,
        lr: float,
    ) -> tuple[Tensor, Tensor]:
        start, output, centroid, _ = place_window(x, noise, window_size, output_size, output_stdv)
        ctx.save_for_backward(x, start, centroid)
        ctx.settings = output_size, input_stdv, output_stdv, lr
        return start, output

    @staticmethod
    def backward(ctx: Any, _: Tensor, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, start, centroid = ctx.saved_tensors
        return move_window(x, grad_output, start, centroid, *ctx.settings)[0], None, None, None, None, None, None


def window_gate(
    x: Tensor,
    window_size: int,
    output_size: int,
    input_stdv: float,
    output_stdv: float,
    lr: float,
    noise_stdv: float,
    training: bool,
) -> list[Tensor]:
    """For `x` (batch, in), the first position (batch) and the values (batch, window_size) of each window."""
    if x.dim() != 2:
        raise ValueError("the input must be a matrix")
    noise = torch.randn_like(x[:, 0]) * noise_stdv if training else None
    start, output = apply_custom(WindowGateFunction, x, noise, window_size, output_size, input_stdv, output_stdv, lr)
    return [start, output]
