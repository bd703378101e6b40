"""Each pass gives all that the original does, centroids and error included. `op` is what `ops.window_gate` needs."""

import math
from functools import cache, partial

import torch

from legacy_nn import ops
from legacy_nn.functional.window_gate import move_window, place_window
from legacy_nn.kernels.window_gate import backward, forward, input_gradient

from .timing import Case, randn

# batch, input size, window, output size
SHAPES = [(128, 100, 256, 8192), (65536, 1024, 512, 16384), (1048576, 32, 32, 1024)]
INPUT_STDV, LR = 2.0, 0.1


@cache
def positions(count):
    return torch.arange(1.0, count + 1, device="cuda")


def blur_(distance, stdv, sign=1):
    return distance.square_().mul_(-0.5 / stdv**2).exp_().mul_(sign / (stdv * math.sqrt(2 * math.pi)))


def passes(batch, width, window, size):
    stdv = window / 2
    settings = size, INPUT_STDV, stdv, LR

    def buffers():
        x, noise = (3 * randn(batch, width)).softmax(1), 0.02 * randn(batch)
        return x, noise, randn(batch, window), *forward(x, noise, window, size, stdv)[:3]

    # Faster in eager mode than the twins, since they work in place and keep their ranges and forward's output.
    def eager_forward(x, noise, *_):
        normalized = x.mv(positions(width)).div_(width)
        position = (normalized + noise).clamp_(0, 1).mul_(size)
        start = (position - window / 2).clamp_(1, size - window + 1).ceil_()
        centroid = position.sub_(start).add_(1)
        return start.long(), blur_(positions(window) - centroid[:, None], stdv), centroid, normalized

    def eager_backward(x, _, gradient, start, output, centroid, error=True):
        step = (positions(window) - centroid[:, None]).mul_(gradient).mul_(output).sum(1)
        target = centroid.add(step, alpha=-LR / stdv**2).add_(start).sub_(1).div_(size)
        wanted, given = blur_(positions(width).sub(target[:, None], alpha=width), INPUT_STDV, -1), x + 1e-7
        return wanted / given, target, given.log_().mul_(wanted).sum(1) if error else None

    def original(which, drivers, x, noise, gradient, *_):
        calls = drivers.window_gate_calls(x, noise, gradient, *settings, True)
        calls[0]()
        return calls[which]

    shape = f"B {batch}, I {width}, W {window}"
    yield Case(
        f"window_gate forward, {shape}",
        buffers,
        ours={
            "": lambda x, noise, *_: forward(x, noise, window, size, stdv),
            "op": lambda x, noise, *_: ops.window_gate(x, window, *settings, noise),
        },
        eager=eager_forward,
        compiled=lambda x, noise, *_: place_window(x, noise, window, size, stdv),
        original=partial(original, 0),
        bytes=4 * batch * (width + window + 5),
    )
    yield Case(
        f"window_gate backward, {shape}",
        buffers,
        ours={
            "": lambda x, _, gradient, start, y, centroid: backward(x, gradient, start, centroid, window, *settings),
            "op": lambda x, _, gradient, start, y, centroid: input_gradient(x, gradient, start, centroid, *settings),
        },
        eager={"": eager_backward, "op": partial(eager_backward, error=False)},
        compiled=lambda x, _, gradient, start, output, centroid: move_window(x, gradient, start, centroid, *settings),
        original=partial(original, 1),
        bytes=4 * batch * (2 * width + window + 5),  # Forward's output is cheaper to compute again than to read.
    )


def cases():
    for shape in SHAPES:
        yield from passes(*shape)
