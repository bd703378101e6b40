"""The `legacy-nn` command: options and printing.

Each command imports the library inside its function, so that --help and a wrong option do not wait for PyTorch.
"""

from .app import main

__all__ = ["main"]
