"""nngraph: models whose modules form any graph without cycles."""

from . import syntax  # noqa: F401  (extends Module)
from .gmodule import gModule
from .layers import JustElement, JustTable, ModuleFromCriterion, nest
from .node import Node

__all__ = ["JustElement", "JustTable", "ModuleFromCriterion", "Node", "gModule", "nest"]
