"""Ours takes column-major matrices. Its rivals take the same memory as row-major tensors, so a sample is a row."""

import torch
import torch.nn.functional as F

from legacy_nn.cumat import CuMat
from legacy_nn.functional import cumat as formulas

from .timing import Case

N = 8192
SQUARE, COLUMN = (N, N), (N, 1)


def case(name, shapes, ours, eager, floats, flops=0, compile=True):
    def buffers():
        tensors = [torch.rand(cols, rows, device="cuda") for rows, cols in shapes]
        return [CuMat.from_tensor(tensor.t()) for tensor in tensors], tensors

    def rival(_, tensors):
        return eager(*tensors)

    compiled = rival if compile else None
    return Case(f"cuMat {name}", buffers, lambda matrices, _: ours(*matrices), rival, 4 * floats, flops, compiled)


def adam2(mean, square, gradient, _):
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    return formulas.adam_step(mean, square, 0.01, 1e-8)


# The name, the operands, ours, the rival, and how many whole matrices are read or written.
STOCK = [
    ("a + b", [SQUARE] * 2, CuMat.__add__, torch.add, 3),
    ("mul_plus", [SQUARE] * 3, CuMat.mul_plus, lambda a, b, r: r.addcmul_(a, b), 4),
    ("sigmoid", [SQUARE], CuMat.sigmoid, torch.sigmoid, 2),
]
FUSED = [
    ("sigmoid_d", [SQUARE], CuMat.sigmoid_d, lambda a: (s := a.sigmoid()) * (1 - s), 2),
    ("softmax", [SQUARE], CuMat.softmax, lambda a: a.softmax(1), 2),
    ("maxRowIndex", [SQUARE], CuMat.maxRowIndex, lambda a: a.argmax(1), 1),
    ("batch_sum", [SQUARE], CuMat.batch_sum, lambda a: a.sum(0), 1),
    ("dot_product", [SQUARE] * 2, CuMat.dot_product, lambda a, b: (a * b).sum(1), 2),
    ("mat_vec_mul", [SQUARE, COLUMN], lambda a, b: a.mat_vec_mul(b, 0), lambda a, b: a * b, 2),
    ("transpose", [SQUARE], CuMat.transpose, lambda a: a.t().contiguous(), 2),
    ("adam2", [SQUARE] * 4, lambda m, v, g, r: m.adam2(v, g, r, 0.9, 0.999, 0.01, 1e-8), adam2, 6),
    ("dropout", [SQUARE], lambda a: a.dropout(None, None, 0.3), lambda a: formulas.dropout(a, 0.3, 1 / 0.7), 3),
]


def image_cases():
    sliding, pixels = (256, 256, 128, 3, 3, 1, 1, 1, 1, 1, 1), 256 * 256
    yield case(
        "im2col, 128x256x256, 3x3",
        [(pixels, 128)],
        lambda a: a.im2col(*sliding),
        lambda a: F.unfold(a.view(128, 256, 256), 3, padding=1),
        10 * 128 * pixels,
    )
    yield case(
        "col2im, 128x256x256, 3x3",
        [(pixels, 9 * 128)],
        lambda a: a.col2im(*sliding),
        lambda a: F.fold(a, 256, 3, padding=1),
        10 * 128 * pixels,
    )
    pooling, side = (64, 64, 64, 2, 2, 2, 2, 0, 0, 0, 0), 64

    def unpool(a, gradient):
        winners = F.max_pool2d(a.view(256, side, side, side), 2, return_indices=True)[1]
        return F.max_unpool2d(gradient.view(winners.shape), winners, 2)

    yield case(
        "pooling, 256x64x64x64, 2x2",
        [(side**3, 256)],
        lambda a: a.pooling(256, *pooling),
        lambda a: F.max_pool2d(a.view(256, side, side, side), 2),
        5 * 64 * side**3,
    )
    yield case(
        "pooling_backward, 256x64x64x64, 2x2",
        [(side**3, 256), (side**3 // 4, 256)],
        lambda a, gradient: a.pooling_backward(256, gradient, *pooling),
        unpool,
        9 * 64 * side**3,
    )


def cases():
    for rows in (STOCK, FUSED):
        for name, shapes, ours, eager, count in rows:
            yield case(f"{name}, {N}x{N}", shapes, ours, eager, count * N * N, compile=rows is FUSED)
    for rows, cols in (50257, 512), (2000003, 8):
        yield case(f"softmax, {rows}x{cols}", [(rows, cols)], CuMat.softmax, lambda a: a.softmax(1), 2 * rows * cols)
    yield case(f"sum, {N}x{N}", [SQUARE], CuMat.sum, lambda a: a.sum().item(), N * N, compile=False)
    yield case("dot, 4096x4096x4096", [(4096, 4096)] * 2, CuMat.dot, torch.mm, 3 * 4096**2, 2 * 4096**3, False)
    yield from image_cases()
