"""The sweep's random cases. Matrices take 64 to 256 MB, so that none stays in the cache."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

import torch
import torch.nn.functional as F

from legacy_nn import nvmatrix, ops
from legacy_nn.cumat import CuMat
from legacy_nn.functional import cumat as formulas
from legacy_nn.functional.window_gate import move_window, place_window
from legacy_nn.kernels import window_gate

from . import spherical
from .timing import Call

DTYPES = [torch.float32, torch.float32, torch.bfloat16, torch.float16, torch.float64]
LAYOUTS = {
    "rows": lambda new, h, w: new(h, w),
    "columns": lambda new, h, w: new(w, h).t(),
    "padded rows": lambda new, h, w: new(h, w + 8)[:, :w],
    "padded columns": lambda new, h, w: new(w, h + 8)[:, :h].t(),
    "misaligned rows": lambda new, h, w: new(h * w + 1)[1:].view(h, w),
    "misaligned columns": lambda new, h, w: new(h * w + 1)[1:].view(w, h).t(),
}
wrap = CuMat.from_tensor


@dataclass
class Trial:
    description: str
    dtype: torch.dtype
    ours: Call
    rivals: list[Call]
    is_comparable: bool = True  # not so if a call is random, or changes its input

    def __str__(self) -> str:
        return f"{self.description}, {str(self.dtype).removeprefix('torch.')}"


def size(random: Random, least: float, most: float) -> int:
    """Uniform in its logarithm, and a multiple of 8 half the time."""
    drawn = round(math.exp(random.uniform(math.log(least), math.log(most))))
    return drawn // 8 * 8 if drawn > 8 and random.random() < 0.5 else drawn


class Matrices:
    """Makes random matrices of one shape, type and layout."""

    def __init__(self, random: Random, widest: int | None = None) -> None:
        self.dtype, self.layout = random.choice(DTYPES), random.choice(list(LAYOUTS))
        elements = size(random, 2**26, 2**28) // self.dtype.itemsize
        self.width = size(random, 2, widest or elements / 2)
        self.height = elements // self.width
        if self.height > 8 and random.random() < 0.5:
            self.height -= self.height % 8

    def dense(self, *shape: int) -> torch.Tensor:
        return torch.randn(*shape, device="cuda", dtype=self.dtype)

    def new(self) -> torch.Tensor:
        return LAYOUTS[self.layout](self.dense, self.height, self.width)

    def trial(self, ours: Call, *rivals: Call, is_comparable: bool = True) -> Trial:
        return Trial(f"{self.height}x{self.width}, {self.layout}", self.dtype, ours, list(rivals), is_comparable)


def add_bias(m):
    x, bias = m.new(), m.dense(m.height, 1)
    return m.trial(lambda: nvmatrix.addBias(x, bias), lambda: x.add_(bias), is_comparable=False)


def grad_bias(m):
    x, out = m.new(), m.dense(m.height)
    return m.trial(lambda: nvmatrix.gradBias(x, out) or out, lambda: x.sum(1))


def add_sum_cols(m):
    x, out = m.new(), m.dense(m.width)
    return m.trial(lambda: nvmatrix.addSumCols(out, x) or out, lambda: x.sum(0))


def softmax(m):
    x, r = m.new(), wrap(m.new())
    out = r.tensor
    return m.trial(lambda: wrap(x).softmax(r).tensor, lambda: out.copy_(x.softmax(0)), *dense_softmax(m, x))


def dense_softmax(m, x):
    """Where the result is to be dense, PyTorch needs no copy."""
    if "padded" in m.layout:
        return []
    return [lambda: x.t().softmax(1)] if "columns" in m.layout else [lambda: x.softmax(0)]


def max_row_index(m):
    x = m.new()
    return m.trial(wrap(x).maxRowIndex, lambda: x.argmax(0))


def dot_product(m):
    a, b = m.new(), m.new()
    return m.trial(lambda: wrap(a).dot_product(wrap(b)).tensor, lambda: (a * b).sum(0))


def total(m):
    x = m.new()
    wide = torch.promote_types(m.dtype, torch.float32)
    return m.trial(wrap(x).sum, lambda: x.sum(dtype=wide).item())


def mat_vec_mul(m):
    x, r, factors = m.new(), m.new(), m.dense(m.height, 1)
    return m.trial(lambda: wrap(x).mat_vec_mul(wrap(factors), wrap(r), 0).tensor, lambda: torch.mul(x, factors, out=r))


def relu(m):
    x, r = m.new(), m.new()
    return m.trial(lambda: wrap(x).relu(wrap(r)).tensor, lambda: torch.clamp(x, min=0, out=r))


def sigmoid_d(m):
    x = m.new()
    return m.trial(lambda: wrap(x).sigmoid_d().tensor, lambda: (s := x.sigmoid()) * (1 - s))


def dropout(m):
    x, r, mask = m.new(), wrap(m.new()), wrap(m.new())
    return m.trial(lambda: wrap(x).dropout(r, mask, 0.5), lambda: formulas.dropout(x, 0.5, 2), is_comparable=False)


def transpose(m):
    x = m.new()
    return m.trial(lambda: wrap(x).transpose().tensor.t(), lambda: x.clone(memory_format=torch.contiguous_format))


def gate(is_backward, random):
    m = Matrices(random, widest=2**15)
    window = size(random, 2, max(m.width, 16))
    x, settings = m.new().abs_().add_(0.5).div_(1.3 * m.width), (64 * window, 2.0, window / 2, 0.1)
    start, output, centroid, _ = window_gate.forward(x, None, window, 64 * window, window / 2)
    state = x, torch.randn_like(output), start, centroid
    if is_backward:
        ours, rival = (
            lambda: window_gate.backward(*state, window, *settings)[1],
            lambda: move_window(*state, *settings)[1],
        )
    else:
        arguments = x, None, window, 64 * window, window / 2
        ours, rival = lambda: window_gate.forward(*arguments)[3], lambda: place_window(*arguments)[3]
    return m.trial(ours, rival)


def sliding(which, random):
    dtype, window, (height, width) = random.choice(DTYPES), random.randint(2, 5), (size(random, 7, 500) for _ in "yx")
    stride, pad = random.choice([1, 2, window]), random.randint(0, window // 2)
    taps = (window / stride) ** 2 if "col" in which else 1
    planes = max(1, int(size(random, 2**26, 2**28) / dtype.itemsize / (height * width * max(taps, 1))))
    images = torch.randn(planes, height, width, device="cuda", dtype=dtype)
    matrix, geometry = wrap(images.flatten(1).t()), (window, window, stride, stride, pad, pad, pad, pad)
    options = {"kernel_size": window, "stride": stride, "padding": pad}
    if which == "im2col":
        ours, rival = lambda: matrix.im2col(width, height, planes, *geometry), lambda: F.unfold(images, **options)
    elif which == "col2im":
        patches = F.unfold(images, **options)
        ours = partial(wrap(patches.t()).col2im, width, height, planes, *geometry)
        rival = partial(F.fold, patches, (height, width), **options)
    elif which == "pooling":
        ours, rival = (
            lambda: matrix.pooling(planes, width, height, 1, *geometry),
            lambda: F.max_pool2d(images, **options),
        )
    else:
        grad, leaf = torch.randn_like(F.max_pool2d(images, **options)), images.detach().requires_grad_()
        ours = partial(matrix.pooling_backward, planes, wrap(grad.flatten(1).t()), width, height, 1, *geometry)

        def rival():
            return torch.autograd.grad(F.max_pool2d(leaf, **options), leaf, grad)[0]

    description = f"{planes}x{height}x{width}, window {window}, stride {stride}, padding {pad}"
    return Trial(description, dtype, lambda: ours().tensor.t(), [rival])


def spherical_pass(kind, is_backward, random):
    dtype, children = random.choice(DTYPES[:4]), size(random, 2**15, 2**19)
    inputs, outputs = size(random, 8, 384), size(random, 8, 384)
    buffers = spherical.buffers(kind, children, inputs, outputs, dtype)
    if is_backward:
        ours, rival = (lambda f=f: f(*buffers)[1] for f in (spherical.our_backward, spherical.torch_backward))
    else:
        ours, rival = (partial(f, *buffers) for f in (spherical.our_forward, spherical.torch_forward))
    return Trial(f"{children} children, {inputs} to {outputs}", dtype, ours, [rival])


def convolution_shapes(random):
    """Images, filters and padding, for up to 10^11 multiply-adds. A third of them have a batch of 1."""
    while True:
        batch = 1 if random.random() < 1 / 3 else size(random, 2, 128)
        channels, maps, side = size(random, 1, 384), size(random, 1, 384), size(random, 12, 700)
        kernel = random.choice([3, 3, 5, 5, 7, 7, 9, 11, 15, 21, 31])
        pixels = batch * side**2
        if kernel < side and 3e8 < pixels * channels * maps * kernel**2 < 1e11 and pixels * max(channels, maps) < 2**26:
            return (batch, channels, side, side), (maps, channels, kernel, kernel), random.choice([0, kernel // 2])


def convolution(is_step, random):
    *shapes, pad = convolution_shapes(random)
    imgs, filters = (torch.randn(shape, device="cuda", requires_grad=is_step) for shape in shapes)
    grad = torch.randn_like(F.conv2d(imgs, filters, padding=pad))

    def run(convolve):
        output = convolve(imgs, filters, padding=pad)
        return torch.autograd.grad(output, (imgs, filters), grad)[0] if is_step else output

    description = f"{shapes[0]} by {shapes[1]}, padding {pad}"
    return Trial(description, torch.float32, partial(run, ops.fft_conv), [partial(run, F.conv2d)])


def on_matrices(case):
    return lambda random: case(Matrices(random))


FAMILIES: dict[str, Callable[[Random], Trial]] = {
    "addBias": on_matrices(add_bias),
    "gradBias": on_matrices(grad_bias),
    "addSumCols": on_matrices(add_sum_cols),
    "cuMat softmax": on_matrices(softmax),
    "cuMat maxRowIndex": on_matrices(max_row_index),
    "cuMat dot_product": on_matrices(dot_product),
    "cuMat sum": on_matrices(total),
    "cuMat mat_vec_mul": on_matrices(mat_vec_mul),
    "cuMat relu": on_matrices(relu),
    "cuMat sigmoid_d": on_matrices(sigmoid_d),
    "cuMat dropout": on_matrices(dropout),
    "cuMat transpose": on_matrices(transpose),
    **{f"cuMat {which}": partial(sliding, which) for which in ("im2col", "col2im", "pooling", "pooling_backward")},
    "window_gate forward": partial(gate, False),
    "window_gate backward": partial(gate, True),
    **{
        f"spherical_{kind} {which}": partial(spherical_pass, kind, which == "backward")
        for kind in ("conv", "deconv")
        for which in ("forward", "backward")
    },
    "fft_conv forward": partial(convolution, False),
    "fft_conv step": partial(convolution, True),
}
