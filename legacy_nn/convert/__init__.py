"""Converts legacy models to torch.nn modules, to source and to ONNX."""

# These register their lowerings.
from . import containers, cunnx, graphs, linked, sequence_layers, step_layers, stock, wrappers  # noqa: F401
from .building import to_torch
from .cpu_inference import for_cpu_inference
from .errors import ConversionError
from .exporting import to_onnx
from .middle import features, layer
from .recurrent_modules import forget
from .source import to_source

__all__ = ["ConversionError", "features", "for_cpu_inference", "forget", "layer", "to_onnx", "to_source", "to_torch"]
