"""The recurrent layers of deepspeech.torch, which normalise their input's part before cuDNN adds the state's."""

from __future__ import annotations

from torch import Tensor

from .. import nn
from ..nn.core.container import Sequential
from ..nn.core.registry import register
from ..nn.layers.shape import View
from ._shared.folding import Folding, fold_and_unfold
from .cudnn.rnn import RNN

__all__ = ["BatchBRNN", "BatchBRNNReLU"]


@register("cudnn.BatchBRNN")
class BatchBRNN(Sequential, Folding):
    """The sum over both directions of `h[t] = relu(BatchNormalization(W x[t]) + U h[t - 1] + biases)`.

    The directions share W and the normalisation, whose batch is all steps of all sequences.

    Args:
        inputDim: The features of a step of the input.
        outputDim: The features of a step of the output.

    Shape: `(T, N, inputDim) -> (T, N, outputDim)`.
    """

    def __init__(self, inputDim: int, outputDim: int) -> None:
        super().__init__()
        self.view_in, self.view_out = fold_and_unfold()
        self.rnn = rnn = RNN(outputDim, outputDim, 1)
        rnn.inputMode, rnn.bidirectional, rnn.numDirections = "CUDNN_SKIP_INPUT", "CUDNN_BIDIRECTIONAL", 2
        self.add(self.view_in).add(nn.Linear(inputDim, outputDim, False)).add(nn.BatchNormalization(outputDim))
        self.add(self.view_out).add(rnn.reset())
        self.add(View(-1, 2, outputDim).setNumInputDims(2)).add(nn.Sum(3))

    def folds(self) -> list[tuple[View, View]]:
        return [(self.view_in, self.view_out)]

    def updateOutput(self, input: Tensor) -> Tensor:
        self._fit_views(input)
        return super().updateOutput(input)  # type: ignore[no-any-return]


@register("cudnn.BatchBRNNReLU")
class BatchBRNNReLU(BatchBRNN):
    """A BatchBRNN that clamps each direction's output to 0..20 before the sum. The arguments are BatchBRNN's.

    Shape: `(T, N, inputDim) -> (T, N, outputDim)`.
    """

    def __init__(self, inputDim: int, outputDim: int) -> None:
        super().__init__(inputDim, outputDim)
        self.insert(nn.Clamp(0, 20), 6)
