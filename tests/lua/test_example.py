import re
import subprocess
import sys

import pytest
from locations import ROOT

FOLDER = ROOT / "examples" / "own_layer"


@pytest.mark.slow
def test_training_prints_what_torch7_printed():
    printed = subprocess.check_output([sys.executable, "-m", "legacy_nn", "th", FOLDER / "train.lua"], text=True)
    recorded = re.findall(r"step .*", (FOLDER / "README.md").read_text())
    assert len(recorded) == 4 and [line.rstrip() for line in printed.splitlines()] == recorded
