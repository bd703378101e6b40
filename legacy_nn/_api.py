"""The names of `legacy_nn` itself, which imports this module when the first of them is used."""

from . import cumat, image, kernels, nn, nvmatrix, ops, optim, pickling
from .checking.example_input import example_input
from .checking.verifying import verify
from .convert import ConversionError, to_onnx, to_source, to_torch
from .convert.plain_nn import to_plain_nn
from .convert.porting.filling import transfer
from .convert.whole_file import convert_file
from .files.checkpoint import find_models
from .files.counting import parameter_count
from .files.load_lua import load_lua, provide_torch_legacy
from .files.loading import from_torchfile, load, load_all
from .files.pictures import Preprocessing
from .files.saving import save
from .files.survey import survey
from .nn.core.errors import LayerError
from .nn.core.registry import register
from .nn.core.unknown import UnknownClassError
from .running.folder import run_folder
from .running.one_input import run_file
from .running.text import sample
from .t7 import FormatError, LazyTensor, LuaFunction, Storage, Table, TorchObject, typename
from .t7.assumptions import AssumptionWarning
from .viewing.summary import summary
from .viewing.whole_file import summarize_file

__all__ = [
    "AssumptionWarning",
    "ConversionError",
    "FormatError",
    "LayerError",
    "LazyTensor",
    "LuaFunction",
    "Preprocessing",
    "Storage",
    "Table",
    "TorchObject",
    "UnknownClassError",
    "convert_file",
    "cumat",
    "example_input",
    "find_models",
    "from_torchfile",
    "image",
    "kernels",
    "load",
    "load_all",
    "load_lua",
    "nn",
    "nvmatrix",
    "ops",
    "optim",
    "parameter_count",
    "pickling",
    "provide_torch_legacy",
    "register",
    "run_file",
    "run_folder",
    "sample",
    "save",
    "summarize_file",
    "summary",
    "survey",
    "to_onnx",
    "to_plain_nn",
    "to_source",
    "to_torch",
    "transfer",
    "typename",
    "verify",
]
