"""The classes of Torch7's add-on packages and of well-known releases, one module for each."""

import importlib
import pkgutil

for _package in pkgutil.walk_packages(__path__, __name__ + "."):
    importlib.import_module(_package.name)
