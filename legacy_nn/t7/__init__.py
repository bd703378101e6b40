"""The `.t7` file format. It knows nothing of layers, and runs nothing that a file holds."""

from .errors import FormatError
from .lazy import LazyTensor
from .values import LuaFunction, LuaObject, Storage, Table, TdsHash, TdsVec, TorchObject, typename

__all__ = [
    "FormatError",
    "LazyTensor",
    "LuaFunction",
    "LuaObject",
    "Storage",
    "Table",
    "TdsHash",
    "TdsVec",
    "TorchObject",
    "typename",
]
