"""Load, run, train and convert Torch7 models on today's PyTorch."""

from . import _former_paths, cumat, kernels, nn, nvmatrix, ops, optim
from .convert import ConversionError, to_onnx, to_source, to_torch
from .files.load_lua import load_lua
from .files.loading import from_torchfile, load, load_all
from .files.saving import save
from .nn.core.errors import LayerError
from .nn.core.registry import register
from .nn.core.unknown import UnknownClassError
from .t7 import FormatError, LuaFunction, Storage, Table, TorchObject, typename

_former_paths.install()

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
