"""The one routine for outputs, and the functions that write through it."""

import io
import os
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

import legacy_nn
from legacy_nn import image, nn
from legacy_nn.files.writing import replacing, staged

resource = pytest.importorskip("resource")

WRITERS = {
    "out.t7": lambda path: legacy_nn.save(path, torch.rand(1000)),
    "out.png": lambda path: image.save(path, torch.rand(3, 30, 30)),
    "out.pth": lambda path: legacy_nn.convert_file("linear.t7", path, force=True),
    "out.npz": lambda path: legacy_nn.convert_file("data.t7", path, force=True),
    "model.safetensors": lambda path: legacy_nn.to_source(nn.Linear(30, 30), "."),
    **{
        f"run.{kind}": lambda path: legacy_nn.run_file("tanh.t7", "x.npy", path) for kind in ("npy", "npz", "t7", "jpg")
    },
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"linear": nn.Linear(30, 30), "tanh": nn.Tanh(), "data": torch.rand(1000)}.items():
        legacy_nn.save(f"{name}.t7", value)
    np.save("x.npy", np.random.default_rng(0).random((3, 64, 64), np.float32))


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_raises_and_keeps_the_old_file(name):
    Path(name).write_bytes(b"old")
    before = set(os.listdir())
    with pytest.raises(OSError, match="too large"), full_disk():
        WRITERS[name](name)
    assert (Path(name).read_bytes(), set(os.listdir())) == (b"old", before)


@pytest.mark.parametrize("name", WRITERS)
def test_links_and_permissions_stay(name):
    target = Path("target")
    target.touch(0o640)
    Path(name).symlink_to(target)
    WRITERS[name](name)
    assert Path(name).is_symlink() and target.stat().st_size and stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", WRITERS)
def test_a_fifo_gets_the_bytes_and_stays_one(name):
    os.mkfifo(name)
    with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        WRITERS[name](name)
        assert len(reader.read()) > 1500
    assert Path(name).is_fifo()


def test_a_short_write_is_finished():
    class Unbuffered(io.RawIOBase):
        received = b""

        def write(self, data):
            self.received += bytes(data)[:100]
            return min(len(data), 100)

    legacy_nn.save(file := Unbuffered(), torch.ones(5000))
    assert legacy_nn.load(io.BytesIO(file.received)).sum() == 5000


def test_a_failure_leaves_no_folder_and_no_mixed_files():
    with pytest.raises(KeyError), staged("new/deep") as scratch:
        (scratch / "a").touch()
        raise KeyError
    assert not Path("new").exists()
    Path("b").mkdir()
    with pytest.raises(IsADirectoryError), staged(".") as scratch:
        (scratch / "a").touch()
        (scratch / "b").touch()
    assert not Path("a").exists()


def test_an_error_names_the_output_and_not_the_scratch_file():
    with pytest.raises(OSError, match=r"'out\.bin'"), full_disk(), replacing("out.bin") as file:
        file.write(bytes(100_000))


TERMINATED = """
import signal
from legacy_nn.files.writing import replacing
with replacing("data.t7") as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""


def test_sigterm_leaves_the_old_file_and_nothing_else():
    before = {path: path.read_bytes() for path in Path().iterdir()}
    environment = os.environ | {"PYTHONPATH": str(Path(legacy_nn.__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", TERMINATED], env=environment).returncode == -signal.SIGTERM
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_force_names_what_an_earlier_conversion_left():
    legacy_nn.convert_file("data.t7", "out")
    notes = legacy_nn.convert_file("linear.t7", "out", force=True).notes
    assert "data.json" in notes[-1] and "data.npz" in notes[-1]
    assert "is a folder" in legacy_nn.convert_file("linear.t7", "model.h5").notes[-1]
