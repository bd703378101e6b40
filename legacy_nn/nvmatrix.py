"""The bias kernels of cuda-convnet2's Torch7 binding, with their names and argument order, on any device."""

from .kernels.bias import addBias, addSumCols, gradBias

__all__ = ["addBias", "addSumCols", "gradBias"]
