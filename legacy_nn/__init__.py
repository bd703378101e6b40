"""Load, run, train and convert Torch7 models on today's PyTorch."""

from . import cumat, kernels, nn, nvmatrix, ops, optim
from ._loading import from_torchfile, load, load_all
from ._pytorch04 import load_lua
from ._saving import save
from .convert import ConversionError, to_onnx, to_source, to_torch
from .nn.errors import LayerError
from .nn.registry import register
from .nn.unknown import UnknownClassError
from .t7 import FormatError, LuaFunction, Storage, Table, TorchObject, typename

__version__ = "0.1.0"

__all__ = [
    "ConversionError",
    "FormatError",
    "LayerError",
    "LuaFunction",
    "Storage",
    "Table",
    "TorchObject",
    "UnknownClassError",
    "cumat",
    "from_torchfile",
    "kernels",
    "load",
    "load_all",
    "load_lua",
    "nn",
    "nvmatrix",
    "ops",
    "optim",
    "register",
    "save",
    "to_onnx",
    "to_source",
    "to_torch",
    "typename",
]
