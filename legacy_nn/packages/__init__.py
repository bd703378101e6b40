"""The classes of Torch7's add-on packages and of well-known releases. Every module in this folder is imported."""

from ..nn.core.extension import import_all as _import_all

__all__ = [*_import_all(__name__)]
