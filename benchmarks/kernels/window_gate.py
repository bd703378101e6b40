"""Each pass gives everything that the original does, centroids and error included."""

from functools import partial

import torch

from legacy_nn.functional.window_gate import move_window, place_window
from legacy_nn.kernels.window_gate import backward, forward

from .timing import Case, randn

# batch, input size, window, output size
SHAPES = [(128, 100, 256, 8192), (65536, 1024, 512, 16384), (1048576, 32, 32, 1024)]


def passes(batch, width, window, size):
    settings = size, 2.0, window / 2, 0.1

    def buffers():
        x, noise = (3 * randn(batch, width)).softmax(1), 0.02 * randn(batch)
        start, _, centroid, _ = forward(x, noise, window, size, window / 2)
        return x, noise, randn(batch, window), start, centroid

    def original(which, drivers, x, noise, gradient, *_):
        calls = drivers.window_gate_calls(x, noise, gradient, *settings, True)
        calls[0]()
        return calls[which]

    def placing(function):
        return lambda x, noise, gradient, start, centroid: function(x, noise, window, size, window / 2)

    def moving(function, *extra):
        return lambda x, noise, gradient, start, centroid: function(x, gradient, start, centroid, *extra, *settings)

    shape = f"B {batch}, I {width}, W {window}"
    # The backward's floor leaves out forward's output, which is cheaper to compute again than to read.
    for which, name, ours, twin, floats in [
        (0, "forward", placing(forward), placing(place_window), width + window + 5),
        (1, "backward", moving(backward, window), moving(move_window), 2 * width + window + 5),
    ]:
        moved = torch.float32.itemsize * batch * floats
        yield Case(f"window_gate {name}, {shape}", buffers, ours, twin, moved, 0, twin, partial(original, which))


def cases():
    for shape in SHAPES:
        yield from passes(*shape)
