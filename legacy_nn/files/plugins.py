"""Imports Python files that register layers."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path


def import_plugin(path: Path) -> None:
    spec = importlib.util.spec_from_file_location(f"legacy_nn_plugin_{path.stem}", path.resolve(strict=True))
    if spec is None or spec.loader is None:
        raise ValueError(f"{path}: a plugin is a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise ValueError(f"the plugin {path} failed: {type(error).__name__}: {error}") from error
