"""Says what each kind of layer becomes. Every file in this folder is imported, which registers its rules."""

import importlib
import pkgutil

for _found in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_found.name}")
