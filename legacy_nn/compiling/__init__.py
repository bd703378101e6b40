"""`Module.compile`: records what a model's own methods do to tensors, and runs that through `torch.compile`."""

from .compiled import Compiled
from .workshop import CompileWarning, Workshop

__all__ = ["CompileWarning", "Compiled", "Workshop"]
