"""What the code of recorded Lua layers uses. Generated source copies those that it needs."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...functional.nesting import map_tensors


def has_shape(x: Any, pattern: Any, sizes: dict[str, int] | None = None) -> bool:
    """Whether `x` fits `pattern`. A tuple is a tensor's shape, in which a name stands for one size wherever it comes.

    A list has a pattern for each entry, or else a name for its length and one pattern for all entries.
    """
    sizes = {} if sizes is None else sizes
    if isinstance(pattern, tuple):
        if not isinstance(x, Tensor) or x.dim() != len(pattern):
            return False
        return all(has_shape(x.shape[dim], size, sizes) for dim, size in enumerate(pattern))
    if isinstance(pattern, list):
        if not isinstance(x, (list, tuple)):
            return False
        if pattern and isinstance(pattern[0], str):
            return has_shape(len(x), pattern[0], sizes) and all(has_shape(item, pattern[1], sizes) for item in x)
        return len(x) == len(pattern) and all(has_shape(x[i], item, sizes) for i, item in enumerate(pattern))
    return bool(x == (sizes.setdefault(pattern, x) if isinstance(pattern, str) else pattern))


def check_shape(x: Any, *patterns: Any) -> None:
    """Rejects inputs for which the code that follows was not checked against Lua."""
    if not any(has_shape(x, pattern) for pattern in patterns):
        shapes = map_tensors(lambda tensor: tuple(tensor.shape), x)
        raise ValueError(f"this layer was converted for the shape {' or '.join(map(str, patterns))}, not {shapes}")


def round_half_away(x: Tensor) -> Tensor:
    """Rounds as C does. PyTorch takes halves to the even neighbour."""
    return x.trunc() + (2 * x.frac().nan_to_num()).trunc()


def matched(x: Any, other: Any) -> list[tuple[Tensor, Any]]:
    """Each tensor of `x`, with what `other` has in its place."""
    if isinstance(x, (list, tuple)):
        x, other = dict(enumerate(x)), dict(enumerate(other or ()))
    if isinstance(x, dict):
        return [pair for key, item in x.items() for pair in matched(item, (other or {}).get(key))]
    return [(x, other)] if isinstance(x, Tensor) else []


class AttachBackward(torch.autograd.Function):
    """Copies of `outputs`, whose gradients `backward` turns into those of `sources`."""

    @staticmethod
    def forward(ctx: Any, backward: Callable[..., Any], outputs: list[Tensor], *sources: Tensor) -> Any:
        ctx.run = backward
        return tuple(output.clone() for output in outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grad_outputs: Tensor) -> Any:
        return None, None, *ctx.run(iter(grad_outputs))


def custom_backward(forward: Callable[..., Any]) -> Any:
    """For a layer whose backward is not its derivative. `forward` returns its output and a function for backward.

    That takes `grad_output` and `gradients`, adds to `gradients[parameter]`, and returns the input's gradient.
    """

    @functools.wraps(forward)
    def run(module: nn.Module, x: Any) -> Any:
        inputs, parameters = [tensor for tensor, _ in matched(x, None)], list(module.parameters())
        if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs + parameters)):
            return forward(module, x)[0]
        with torch.no_grad():
            # Backward reads the input later, when an in-place layer may have changed it.
            output, backward = forward(module, map_tensors(torch.clone, x))

        def gradients_of(grad_outputs: Any) -> list[Tensor | None]:
            gradients: dict[Tensor, Any] = defaultdict(int)
            with torch.enable_grad():
                grad_input = backward(map_tensors(lambda _: next(grad_outputs), output), gradients)
            pairs = [*matched(x, grad_input), *((weight, gradients.get(weight)) for weight in parameters)]
            return [None if grad is None else grad.detach().reshape(source.shape) for source, grad in pairs]

        outputs = [tensor for tensor, _ in matched(output, None)]
        attached = iter(AttachBackward.apply(gradients_of, outputs, *inputs, *parameters))
        return map_tensors(lambda _: next(attached), output)

    return run


class Taped:
    """A call of `module` inside a layer with a `custom_backward`, which can be differentiated later."""

    def __init__(self, module: nn.Module, x: Any) -> None:
        self.weights: list[Tensor] = [weight for weight in module.parameters() if weight.requires_grad]
        self.input = map_tensors(lambda tensor: tensor.detach().requires_grad_(tensor.is_floating_point()), x)
        with torch.enable_grad():
            self.result = module(self.input)
        self.output = map_tensors(torch.detach, self.result)

    def gradients(self, sources: list[Tensor], grad_output: Any) -> list[Tensor]:
        pairs = [(y, grad) for y, grad in matched(self.result, grad_output) if y.requires_grad and grad is not None]
        if not pairs or not sources:
            return [torch.zeros_like(source) for source in sources]
        outputs, seeds = [y for y, _ in pairs], [grad.detach().reshape(y.shape) for y, grad in pairs]
        return list(torch.autograd.grad(outputs, sources, seeds, retain_graph=True, materialize_grads=True))

    def input_gradient(self, grad_output: Any) -> Any:
        found = iter(self.gradients([x for x, _ in matched(self.input, None) if x.requires_grad], grad_output))
        return map_tensors(lambda x: next(found) if x.requires_grad else torch.zeros_like(x), self.input)

    def accumulate(self, gradients: dict[Tensor, Any], grad_output: Any, scale: float = 1) -> None:
        for weight, gradient in zip(self.weights, self.gradients(self.weights, grad_output), strict=True):
            gradients[weight] += scale * gradient
