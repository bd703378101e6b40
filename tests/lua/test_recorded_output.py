"""Each NAME.txt is what the real Torch7's `th` printed for the same arguments."""

import pytest
from locations import DATA

from legacy_nn.lua import th

FOLDER = DATA / "th"


@pytest.fixture(autouse=True)
def _in_the_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)
    monkeypatch.delenv("LUA_PATH", raising=False)


@pytest.mark.parametrize("name", ["language", "tensors", "rocks"])
def test_cases_give_what_torch7_gave(name, capfd):
    assert th.run("cases.lua", [f"{name}.cases"]) == 0
    assert capfd.readouterr().out.splitlines() == (FOLDER / f"{name}.txt").read_text().splitlines()


def test_a_seeded_training_run_prints_what_torch7_printed(tmp_path, capfd):
    assert th.run("training.lua", [str(tmp_path), "-rate", "0.05", "-quiet"]) == 0
    assert capfd.readouterr().out == (FOLDER / "training.txt").read_text()
