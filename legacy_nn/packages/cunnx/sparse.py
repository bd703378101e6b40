"""Linear layers of which each sample uses only a part. Indices count from 1."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from ...functional import conditional
from ...nn.core import autodiff
from ...nn.core.activity import Activity, describe
from ...nn.core.initialisation import reset_uniform
from ...nn.core.module import Formula, Module, Pass
from ...nn.core.registry import register

__all__ = ["BlockSparse", "WindowSparse"]

Self = TypeVar("Self", bound="_Sparse")


def _check_range(name: str, indices: Tensor, last: int) -> None:
    # On a GPU, indexing out of range would be fatal to the process.
    if (outside := ~((indices >= 1) & (indices <= last))).any():
        raise IndexError(f"{name} holds {indices[outside][0].item()}, which is outside 1..{last}")


def _activation(activity: Activity) -> Tensor:
    """A sparse activity lists its values first."""
    return activity if isinstance(activity, Tensor) else activity[0]


class _Sparse(Module):
    # Scratch tensors that Torch7 keeps on the host, with their types.
    _host_buffers: ClassVar[dict[str, torch.dtype]] = dict.fromkeys(
        ("inputHost", "weightHost", "outputHost"), torch.int8
    )

    weight: Tensor
    bias: Tensor
    accUpdate: bool = False
    batchedGemmMax: int = 200
    batchSize: int = 0

    def __init__(self, weight: Tensor, bias: Tensor, accUpdate: bool | None) -> None:
        super().__init__()
        self.weight, self.bias, self.accUpdate = weight, bias, bool(accUpdate)
        if not accUpdate:
            self.gradWeight, self.gradBias = torch.zeros_like(weight), torch.zeros_like(bias)
        self.output, self.gradInput = [], []
        self.reset()

    def _fan_in(self) -> float:
        return self.weight.shape[1]

    def reset(self: Self, stdv: float | None = None) -> Self:
        reset_uniform(stdv, self._fan_in(), self.weight, self.bias)
        return self

    def _check(self, input: Activity) -> tuple[int, ...]:
        """Check the input, and give the shape of the output's values."""
        raise NotImplementedError

    def _parts(self, input: Activity, gradient: Tensor) -> tuple[tuple[Tensor, ...], Tensor, Tensor, Tensor]:
        """Where the samples' parts of the weight are and their gradients, and the same for the bias."""
        raise NotImplementedError

    def _compute(self, input: Activity) -> Activity:
        self._check(input)
        return super()._compute(input)

    def _backward(self, input: Activity, gradOutput: Activity, step: Pass) -> Activity:
        gradient, shape = _activation(gradOutput), self._check(input)
        if gradient.shape != shape:
            raise ValueError(f"gradOutput must have shape {shape}, not {describe(gradient)}")
        if step.scale is not None:  # Touching only the parts in use is the point of these layers.
            places, weight_parts, rows, bias_parts = self._parts(input, step.scale * gradient)
            self._gradient("gradWeight", self.weight).index_put_(places, weight_parts, accumulate=True)
            self._gradient("gradBias", self.bias).index_put_((rows,), bias_parts, accumulate=True)
        if not step.wants_input:
            return None
        return autodiff.gradients(self, lambda x: _activation(self.formula()(x)), input, gradient)[0]

    def accUpdateGradParameters(self, input: Activity, gradOutput: Activity, lr: float) -> None:
        with autodiff.substituted(self, {"gradWeight": self.weight, "gradBias": self.bias}):
            self.accGradParameters(input, gradOutput, -lr)

    def _saved_fields(self) -> dict[str, Any]:
        buffers = {name: torch.empty(0, dtype=dtype) for name, dtype in self._host_buffers.items()}
        return buffers | super()._saved_fields()


@register("nn.WindowSparse")
class WindowSparse(_Sparse):
    """Maps `[x, inputIndice, outputIndice]` to `[y, outputIndice]`, where the indices (batch) are window starts.

    Row k of `y` is `weight[o : o + outputWindowSize, i : i + x.size(2)] @ x[k]` plus that window of `bias`.

    Shape: `[(N, inputWindowSize), (N), (N)] -> [(N, outputWindowSize), (N)]`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = ("_output", "_gradInput")
    _host_buffers: ClassVar[dict[str, torch.dtype]] = _Sparse._host_buffers | {
        "biasHost": torch.int8,
        "outputIndice": torch.int64,
    }

    def __init__(self, inputSize: int, outputSize: int, outputWindowSize: int, accUpdate: bool | None = False) -> None:
        self.inputSize, self.outputSize, self.outputWindowSize = inputSize, outputSize, outputWindowSize
        super().__init__(torch.empty(outputSize, inputSize), torch.empty(outputSize), accUpdate)

    def formula(self) -> Formula:
        if (self.weight.shape, self.bias.shape) != ((self.outputSize, self.inputSize), (self.outputSize,)):
            raise ValueError("the weight and bias do not fit inputSize and outputSize")
        return partial(conditional.window_sparse, weight=self.weight, bias=self.bias, window_size=self.outputWindowSize)

    def _check(self, input: Activity) -> tuple[int, ...]:
        x, input_starts, output_starts = conditional.window_operands(input)
        _check_range("inputIndice", input_starts, self.inputSize - x.shape[1] + 1)
        _check_range("outputIndice", output_starts, self.outputSize - self.outputWindowSize + 1)
        return len(x), self.outputWindowSize

    def _parts(self, input: Activity, gradient: Tensor) -> tuple[tuple[Tensor, ...], Tensor, Tensor, Tensor]:
        x, input_starts, output_starts = conditional.window_operands(input)
        rows = conditional.window_positions(output_starts, self.outputWindowSize, self.weight, 0)
        columns = conditional.window_positions(input_starts, x.shape[1], self.weight, 1)
        return (rows[:, :, None], columns[:, None]), gradient[:, :, None] * x[:, None], rows, gradient

    def _summary(self) -> str:
        return f"({self.inputSize} -> {self.outputWindowSize} of {self.outputSize})"


@register("nn.BlockSparse")
class BlockSparse(_Sparse):
    """A matrix of blocks, of which each sample uses those that its indices name, and scales the results.

    A sparse activity is `[x (batch, blocks, size), [indices, scales]]`, and a side with one block is a dense matrix.
    The input is `[dense, [indices, scales]]` or `[sparse, [indices, scales]]`, where the pair is the output's;
    for a dense output it is the sparse activity alone.

    Shape: `[(N, inputSize) or sparse, [(N, blocks), (N, blocks)]] -> sparse`, or `sparse -> (N, outputSize)`.
    """

    _torch7_buffers: ClassVar[tuple[str, ...]] = (
        *("_output", "_gradInput", "gradOutputScale"),
        *("inputIndice", "outputIndice", "inputScale", "outputScale"),
    )
    _host_buffers: ClassVar[dict[str, torch.dtype]] = _Sparse._host_buffers | dict.fromkeys(
        ("inputIndiceHost", "outputIndiceHost"), torch.int64
    )

    def __init__(
        self, nInputBlock: int, inputSize: int, nOutputBlock: int, outputSize: int, accUpdate: bool | None = False
    ) -> None:
        self.nInputBlock, self.inputSize = nInputBlock, inputSize
        self.nOutputBlock, self.outputSize = nOutputBlock, outputSize
        weight = torch.empty(nOutputBlock, nInputBlock, outputSize, inputSize)
        super().__init__(weight, torch.empty(nOutputBlock, outputSize), accUpdate)

    def _fan_in(self) -> float:
        return self.nInputBlock * 0.1 * self.inputSize

    def formula(self) -> Formula:
        shape = self.nOutputBlock, self.nInputBlock, self.outputSize, self.inputSize
        if (self.weight.shape, self.bias.shape) != (shape, shape[::2]):
            raise ValueError("the weight and bias do not fit the numbers and sizes of the blocks")
        return partial(conditional.block_sparse, weight=self.weight, bias=self.bias)

    def getBlockParameters(self, inputIdx: int, outputIdx: int) -> tuple[list[Tensor], list[Tensor]]:
        """Views of one block's weight and bias, and of their gradients."""
        if not (1 <= inputIdx <= self.nInputBlock and 1 <= outputIdx <= self.nOutputBlock):
            raise IndexError(f"there is no block from {inputIdx} to {outputIdx}")
        weights, gradients = ([w[outputIdx - 1, inputIdx - 1], b[outputIdx - 1]] for w, b in self.parameters())
        return weights, gradients

    def _check(self, input: Activity) -> tuple[int, ...]:
        x, inputs, outputs, _ = conditional.block_operands(input, self.nInputBlock, self.nOutputBlock)
        if x.shape[2] != self.inputSize:
            raise ValueError(f"the input's blocks must have size {self.inputSize}")
        _check_range("inputIndice", inputs, self.nInputBlock)
        _check_range("outputIndice", outputs, self.nOutputBlock)
        return (
            (len(x), self.outputSize)
            if self.nOutputBlock == outputs.shape[1] == 1
            else (*outputs.shape, self.outputSize)
        )

    def _parts(self, input: Activity, gradient: Tensor) -> tuple[tuple[Tensor, ...], Tensor, Tensor, Tensor]:
        x, inputs, outputs, scales = conditional.block_operands(input, self.nInputBlock, self.nOutputBlock)
        rows, columns = conditional.block_positions(inputs, outputs, self.weight)
        gradient = gradient.reshape(*scales.shape, self.outputSize) * scales[:, :, None]
        return (rows, columns), torch.einsum("kmo,kli->kmloi", gradient, x), rows[:, :, 0], gradient

    def _summary(self) -> str:
        return f"({self.nInputBlock}x{self.inputSize} -> {self.nOutputBlock}x{self.outputSize})"
