"""The `legacy-nn` command."""

from .app import main

__all__ = ["main"]
