import torch

from legacy_nn import nvmatrix

from .timing import Case, randn

BIAS_SHAPES = [(64, 8192), (96, 387200), (1024, 65536), (16, 4194304)]
COLUMN_SHAPES = [(64, 4800), (196, 614400), (2048, 2048), (65536, 512)]

# Ours, eager and compiled, on a matrix and a vector. The vector comes in the shape that saves PyTorch a view.
ADD_BIAS = nvmatrix.addBias, torch.Tensor.add_, lambda matrix, bias: matrix.add_(bias)
GRAD_BIAS = (
    lambda matrix, out: nvmatrix.gradBias(matrix, out, 0.5),
    lambda matrix, out: torch.sum(matrix, 1, keepdim=True, out=out).mul_(0.5),
    lambda matrix, out: out.copy_(0.5 * matrix.sum(1, keepdim=True)),
)
ADD_SUM_COLS = (
    lambda matrix, out: nvmatrix.addSumCols(out, matrix),
    lambda matrix, out: torch.sum(matrix, 0, keepdim=True, out=out),
    lambda matrix, out: out.copy_(matrix.sum(0, keepdim=True)),
)


def case(name, contenders, shape, vector, passes):
    (ours, eager, compiled), (height, width) = contenders, shape
    moved = 4 * (passes * height * width + max(vector))
    return Case(f"{name}, {height}x{width}", lambda: (randn(*shape), randn(*vector)), ours, eager, moved, 0, compiled)


def cases():
    yield from (case("addBias", ADD_BIAS, shape, (shape[0], 1), 2) for shape in BIAS_SHAPES)
    yield from (case("gradBias", GRAD_BIAS, shape, (shape[0], 1), 1) for shape in BIAS_SHAPES)
    yield from (case("addSumCols", ADD_SUM_COLS, shape, (1, shape[1]), 1) for shape in COLUMN_SHAPES)
