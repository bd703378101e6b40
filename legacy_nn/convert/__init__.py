"""Converts legacy models to torch.nn modules, to source and to ONNX."""

from . import containers, graphs, linked, stock, wrappers  # noqa: F401  (they register their lowerings)
from .building import to_torch
from .errors import ConversionError
from .exporting import to_onnx
from .middle import features, layer
from .source import to_source

__all__ = ["ConversionError", "features", "layer", "to_onnx", "to_source", "to_torch"]
