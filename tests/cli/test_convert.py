import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from locations import DIGITS, RECORDED
from making import chain, recorded
from torch.testing import assert_close

import legacy_nn
from legacy_nn import nn

MODEL, TEST = DIGITS / "digits.t7", DIGITS / "digits.test.t7"


def files(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def assert_reads_digits(net):
    expected = legacy_nn.load(DIGITS / "digits.recording.t7")["output"]
    assert_close(net.eval()(legacy_nn.load(TEST)["images"]), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("options", [(), ("--input", TEST), ("--input-shape", "3x1x8x8")])
def test_source_is_checked_and_has_the_other_entries_beside_it(command, options):
    assert "relative error" in command("convert", MODEL, "-o", "a/b", *options)
    assert files("a/b") == ["data.json", "model.py", "model.safetensors"]
    assert json.loads(Path("a/b/data.json").read_text())["classes"] == legacy_nn.load(MODEL)["classes"]
    assert_reads_digits(runpy.run_path("a/b/model.py")["load"]())


@pytest.mark.parametrize(
    ("options", "file"), [(("-o", "out", "--format", "pth"), "out/model.pth"), (("-o", "m.pt"), "m.pt")]
)
def test_state_dict(command, options, file):
    command("convert", MODEL, *options)
    net = legacy_nn.to_torch(legacy_nn.load(MODEL)["model"].reset())
    net.load_state_dict(torch.load(file))
    assert_reads_digits(net)


def test_onnx(command, stored):
    pytest.importorskip("onnxruntime")
    printed = command("convert", stored(nn.SpatialConvolution(3, 2, 3, 3).double()), "-o", "out", "--format", "onnx")
    assert "checked in ONNX Runtime" in printed
    assert "batch x 3 x height x width" in printed
    assert files("out") == ["model.onnx"]


def test_overwrites_only_when_forced(command):
    Path("out").mkdir()
    Path("out/data.json").write_text("mine")
    assert "--force" in command("convert", MODEL, "-o", "out", status=1)
    assert files("out") == ["data.json"]
    assert Path("out/data.json").read_text() == "mine"
    command("convert", MODEL, "-o", "out", "--force")
    assert "classes" in Path("out/data.json").read_text()


def test_never_overwrites_what_it_reads(command, stored):
    assert "being read" in command("convert", stored(nn.Tanh(), "m.pth"), "-o", "m.pth", "--force", status=1)


def test_says_when_it_could_not_check(command, stored):
    assert "could not check" in command("convert", stored(nn.CAddTable()), "-o", "out")
    shapes = ["--input-shape", "2x3"] * 2
    assert "relative error" in command("convert", "model.t7", "-o", "out", "--force", *shapes)
    assert "random" in command("convert", stored(nn.Dropout(0.5, False, False, True)), "-o", "noisy", *shapes[:2])


@pytest.mark.parametrize(
    "name", ["char-rnn.lstm", "char-rnn.gru", "resnet.basic-A", "text-cnn", "c3d", "dcgan.generator"]
)
def test_finds_an_input_by_itself(command, stored, name):
    assert "relative error" in command("convert", stored(recorded(name)[0].clearState()), "-o", "out")


def test_a_wrong_shape_or_result_writes_nothing(command, monkeypatch):
    assert "at 1.1" in command("convert", MODEL, "-o", "out", "--input-shape", "2x5x8x8", status=1)
    monkeypatch.setattr(torch.nn.Linear, "forward", lambda self, x: x @ self.weight.t() + 2 * self.bias)
    assert "differs from the loaded one" in command("convert", MODEL, "-o", "out", status=1)
    assert files() == []


def test_mode(command, stored):
    assert "training mode" in command("convert", stored(chain(nn.Linear(2, 2), nn.Dropout())), "-o", "saved")
    command("convert", "model.t7", "-o", "ready", "--evaluate")
    assert [runpy.run_path(f"{name}/model.py")["load"]().training for name in ("saved", "ready")] == [True, False]


def test_several_models_need_a_key(command, stored):
    file = stored({"G": nn.Linear(2, 3), "D": nn.Linear(3, 1), "mean": torch.ones(3)})
    assert "--key" in command("convert", file, "-o", "out", status=1)
    assert "left out, being other modules or Lua code: D" in command("convert", file, "-o", "out", "--key", "G")
    assert np.load("out/data.npz")["mean"].tolist() == [1, 1, 1]


def test_a_vocabulary_on_the_model_is_kept(command, stored):
    model = legacy_nn.load(RECORDED / "models" / "torch-rnn.lstm.t7")["model"]
    assert "relative error" in command("convert", stored(model), "-o", "out")
    assert json.loads(Path("out/data.json").read_text())["idx_to_token"] == model.idx_to_token


def test_plugins_are_copied_into_the_source(command):
    Path("mine.py").write_text(
        "from functools import partial\nimport legacy_nn\n\n"
        "def thrice(x):\n    return 3 * x\n\n"
        '@legacy_nn.register("nn.Thrice", replace=True)\n'
        "class Thrice(legacy_nn.nn.Module):\n    def formula(self):\n        return partial(thrice)\n"
    )
    legacy_nn.save("model.t7", nn.Tanh(), "ascii")
    Path("model.t7").write_text(Path("model.t7").read_text().replace("7\nnn.Tanh", "9\nnn.Thrice"))
    assert "nn.Thrice: legacy_nn lacks" in command("convert", "model.t7", "-o", "out", status=1)
    command("convert", "model.t7", "-o", "out", "--plugin", "mine.py")
    assert runpy.run_path("out/model.py")["load"]()(2) == 6


def test_plain_data(command, stored):
    ring = {"file": torch.arange(3), "../up": torch.eye(2).t(), "nan": float("nan"), "mixed": {1: "a", "1": "b"}}
    ring["self"] = ring
    command("convert", stored(ring), "-o", "out")
    tree, arrays = json.loads(Path("out/data.json").read_text()), np.load("out/data.npz")
    assert sorted(arrays) == ["_._up", "file"]
    assert arrays[tree["file"]["$array"]].tolist() == [0, 1, 2]
    assert (tree["self"], tree["nan"]) == ({"$same_as": ""}, {"$number": "nan"})
    assert sorted(tree["mixed"]["$pairs"], key=str) == [["1", "b"], [1, "a"]]


@pytest.mark.parametrize("path", sorted((RECORDED / "formats" / "data").glob("*.t7")), ids=lambda path: path.stem)
def test_every_kind_of_data_converts(command, path):
    command("convert", path, "-o", "out")
    assert "data.json" in files("out") or "model.py" in files("out")


def test_a_t7_output_is_the_checkpoint_in_plain_nn(command, stored):
    recording = legacy_nn.load(RECORDED / "gpu-saved/cudnn.classifier.used.t7")
    source = stored({"net": recording["model"], "epoch": 3, "losses": torch.arange(3.0)}, "gpu.t7")
    assert "wrote cpu.t7" in command("convert", source, "-o", "cpu.t7")
    plain = legacy_nn.load("cpu.t7")
    assert b"cudnn" not in Path("cpu.t7").read_bytes()
    assert plain["epoch"] == 3 and plain["losses"].tolist() == [0, 1, 2]
    assert_close(plain["net"].forward(recording["input"]), recording["output"])
    assert "exists" in command("convert", source, "-o", "cpu.t7", status=1)
    assert "being read" in command("convert", source, "-o", source, "--force", status=1)


def test_an_input_that_a_stock_layer_rejects_points_to_lenient(command):
    recording = RECORDED / "nn/SpatialFullConvolution.target_size.t7"
    options = ("-o", "out", "--input", recording, "--input-key", "input")
    assert "--lenient keeps" in command("convert", recording, *options, status=1)
    assert "relative error" in command("convert", recording, *options, "--lenient")
