"""Runs Lua source on PyTorch: a checkout's own layers, and whole scripts."""

from .errors import LuaError
from .source.checkout import Checkout

__all__ = ["Checkout", "LuaError"]
