"""The three helpers of cuda-convnet2's Torch7 binding. A row is a channel, and the columns are pixels times batch."""

from torch import Tensor
from torch.compiler import is_compiling

from .checks import check_alike, check_rank, check_writable
from .extension import cuda, shortcuts
from .sums import sum_into
from .writing import apart, launch_into


def _check_vector(operation: str, name: str, vector: Tensor, matrix: Tensor, dim: int) -> None:
    """`vector` has a value for each of the matrix's rows (dim 0) or columns (dim 1), and may lie either way."""
    if vector is None:
        raise TypeError(f"{operation}: {name} must be a tensor, not None")
    sizes, shape = matrix.shape, vector.shape
    if len(sizes) == 2 and shape in ((sizes[dim],), (sizes[dim], 1), (1, sizes[dim])):
        return
    check_rank(operation, "the matrix", matrix, 2)
    raise ValueError(
        f"{operation}: {name} needs a value for each {'column' if dim else 'row'} "
        f"of the {sizes[0]}x{sizes[1]} matrix, but has shape {tuple(shape)}"
    )


def addBias(output: Tensor, bias: Tensor) -> None:
    """`output[h, w] += bias[h]`, in place.

    Args:
        output: (H, W), with any strides.
        bias: (H), (H, 1) or (1, H), of the same type and device.
    """
    if not is_compiling() and shortcuts and shortcuts.add_bias(output, bias):
        return
    check_alike("addBias", output=output, bias=bias)
    _check_vector("addBias", "bias", bias, output, 0)
    check_writable("addBias", "output", output)
    if on := launch_into(output, bias):
        cuda.add_bias(on, output, apart(bias, output))
    else:
        output.add_(bias.reshape(output.shape[0], 1).clone())


def gradBias(gradOutput: Tensor, gradBias: Tensor, scale: float = 1.0) -> None:
    """`gradBias[h] = scale * sum(gradOutput[h, :])`. It overwrites.

    Args:
        gradOutput: (H, W), with any strides.
        gradBias: (H), (H, 1) or (1, H), of the same type and device. It receives the sums.
        scale: The factor of each sum.
    """
    scale = float(scale)
    if not is_compiling() and shortcuts and shortcuts.sum_along(gradOutput, 1, gradBias, scale):
        return
    check_alike("gradBias", gradOutput=gradOutput, gradBias=gradBias)
    _check_vector("gradBias", "gradBias", gradBias, gradOutput, 0)
    check_writable("gradBias", "gradBias", gradBias)
    sum_into(gradBias, gradOutput, None, 1, scale)


def addSumCols(output: Tensor, input: Tensor) -> None:
    """`output[0, w] = sum(input[:, w])`. It overwrites, despite its name.

    Args:
        output: (W), (W, 1) or (1, W). It receives the sums. An empty one is resized to (1, W).
        input: (H, W), with any strides, of the same type and device.
    """
    if not is_compiling() and shortcuts and shortcuts.sum_along(input, 0, output, 1.0):
        return
    check_alike("addSumCols", input=input, output=output)
    if output is not None and not output.numel() and input.dim() == 2:
        output.resize_(1, input.shape[1])
    _check_vector("addSumCols", "output", output, input, 1)
    check_writable("addSumCols", "output", output)
    sum_into(output, input, None, 0)
