import torch

from legacy_nn import nvmatrix

from .timing import Case, randn

BIAS_SHAPES = [(64, 8192), (96, 387200), (1024, 65536), (16, 4194304)]
COLUMN_SHAPES = [(64, 4800), (196, 614400), (2048, 2048), (65536, 512), (3, 9000001)]
ODD_SHAPES = [(8191, 8191), (3, 9000001), (1000001, 63)]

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


def case(name, contenders, shape, vector, passes, dtype=torch.float32):
    (ours, eager, compiled), (height, width) = contenders, shape
    moved = dtype.itemsize * (passes * height * width + max(vector))

    def buffers():
        matrix, values = randn(*shape).to(dtype), randn(*vector).to(dtype)
        return matrix, values, torch.nn.Parameter(values, requires_grad=False)

    # csrc/shortcuts.h takes only plain tensors, so a Parameter shows what a call costs without it.
    routes = {"": lambda matrix, values, _: ours(matrix, values)}
    if moved < 2**23:
        routes["in Python"] = lambda matrix, _, parameter: ours(matrix, parameter)
    eager, compiled = (lambda matrix, values, _, f=f: f(matrix, values) for f in (eager, compiled))
    label = f"{name}, {height}x{width}" + ", bfloat16" * (dtype is torch.bfloat16)
    return Case(label, buffers, routes, eager, moved, 0, compiled)


def cases():
    yield from (case("addBias", ADD_BIAS, shape, (shape[0], 1), 2) for shape in BIAS_SHAPES)
    yield from (case("gradBias", GRAD_BIAS, shape, (shape[0], 1), 1) for shape in BIAS_SHAPES)
    yield from (case("gradBias", GRAD_BIAS, shape, (shape[0], 1), 1, torch.bfloat16) for shape in ODD_SHAPES)
    yield from (case("addSumCols", ADD_SUM_COLS, shape, (1, shape[1]), 1) for shape in COLUMN_SHAPES)
    yield from (case("addSumCols", ADD_SUM_COLS, shape, (1, shape[1]), 1, torch.bfloat16) for shape in ODD_SHAPES)
