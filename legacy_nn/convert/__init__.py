"""Converts legacy models to torch.nn modules, to source and to ONNX."""

from . import lasting_names, rules  # noqa: F401  (they register themselves)
from .building import to_torch
from .cpu_inference import for_cpu_inference
from .directory import features, layer
from .errors import ConversionError
from .onnx import to_onnx
from .runtime.recurrent_modules import forget
from .runtime.zero_masks import set_zero_mask
from .source.writing import to_source

__all__ = [
    "ConversionError",
    "features",
    "for_cpu_inference",
    "forget",
    "layer",
    "set_zero_mask",
    "to_onnx",
    "to_source",
    "to_torch",
]
