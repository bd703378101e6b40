"""What the commands read of a file, and how much memory they take."""

import gzip
import os
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from making import chain

import legacy_nn
from legacy_nn import nn
from legacy_nn.t7 import decoding

TASKS = {
    "inspect": legacy_nn.survey,
    "run": lambda path: legacy_nn.run_file(path, "x.npy"),
    "convert": lambda path: legacy_nn.convert_file(path, "out", key="model"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("task", "share"), [("inspect", 0), ("run", 1), ("convert", 3)])
def test_gradients_and_other_entries_are_not_read(monkeypatch, task, share):
    layer, counts = nn.Linear(100, 100), []
    legacy_nn.save("a.t7", {"model": chain(layer), "momentum": torch.ones(200, 100), "criterion": nn.MSECriterion()})
    np.save("x.npy", np.ones((1, 100)))
    fill = decoding.Decoder._fill_raw
    monkeypatch.setattr(decoding.Decoder, "_fill_raw", lambda self, t: (counts.append(t.numel()), fill(self, t)))
    TASKS[task]("a.t7")
    assert sum(counts) // layer.weight.numel() == share


def test_a_data_set_is_converted_in_parts(monkeypatch):
    monkeypatch.setattr("legacy_nn.convert.plain_data._PART", 10)
    data = {"wide": torch.rand(3, 4, 7).transpose(0, 1), "tall": torch.arange(50).view(25, 2), "empty": torch.empty(0)}
    legacy_nn.save("a.t7", data)
    legacy_nn.convert_file("a.t7", "out")
    torch.testing.assert_close({name: torch.from_numpy(array) for name, array in np.load("out/data.npz").items()}, data)


def test_finding_an_example_changes_no_weights():
    model = chain(nn.LookupTable(3, 4, 0, 0.1), nn.Linear(4, 2), nn.Dropout())
    before = model.getParameters()[0].clone()
    assert legacy_nn.example_input(model, (2,)) is not None
    assert torch.equal(model.getParameters()[0], before) and model.get(3).train


def growth_of_peak(task):
    def memory(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    task()
    return memory("VmHWM") - before


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("output", ["out", "out.pth"])
def test_convert_needs_little_more_memory_than_a_file_of_weights_alone(output):
    model = chain(*(nn.Linear(2048, 2048) for _ in range(16)))
    model.getParameters()
    for layer in model.modules:
        layer.gradWeight = layer.gradBias = None
    legacy_nn.save("a.t7", model)
    assert growth_of_peak(partial(legacy_nn.convert_file, "a.t7", output)) < 1.3 * os.path.getsize("a.t7")


@on_linux
@pytest.mark.slow
def test_a_gzip_stream_loads_in_little_more_memory_than_its_contents():
    with gzip.open("a.gz", "wb", compresslevel=1) as file:
        legacy_nn.save(file, torch.zeros(25_000_000))
    with gzip.open("a.gz") as file:
        assert growth_of_peak(partial(legacy_nn.load, file)) < 1.3e8
