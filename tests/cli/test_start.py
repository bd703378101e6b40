import os
import subprocess
import sys
from pathlib import Path

import pytest

import legacy_nn


@pytest.mark.parametrize("line", ["--help", "--version", "run --help", "convert --wrong", "inspect", "th --help"])
def test_help_and_wrong_options_import_neither_torch_nor_numpy(line):
    environment = os.environ | {"PYTHONPATH": str(Path(legacy_nn.__file__).parents[1])}
    arguments = [sys.executable, "-X", "importtime", "-m", "legacy_nn", *line.split()]
    log = subprocess.run(arguments, env=environment, capture_output=True, text=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in log.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numpy"}
