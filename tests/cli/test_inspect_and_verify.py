import json

import torch
from locations import BAD_FILES, DATA, DIGITS, RECORDED

import legacy_nn
from legacy_nn import nn


def test_inspect_shows_the_tree(command):
    text = command("inspect", DIGITS / "digits.t7")
    assert "9: nn.Linear(256 -> 10)  [2,570 parameters]" in text
    assert "Model at model: nn.Sequential, 17 layers, 5,114 parameters" in text


def test_inspect_counts_bytes_and_tied_parameters_once(command, stored):
    layer = nn.Linear(100, 100, False)
    layer.output = torch.ones(5000)
    path = stored({"nets": [nn.Sequential().add(layer).add(layer.clone("weight", "gradWeight").clearState())]})
    (model,) = json.loads(command("inspect", path, "--json"))["models"]
    assert (model["key"], model["parameters"]) == ("nets.1", 10_000)
    assert (model["weight_bytes"], model["gradient_bytes"], model["buffer_bytes"]) == (40_000, 40_000, 20_000)


def test_inspect_opens_every_data_file_and_model(command):
    for path in [*(RECORDED / "formats" / "data").glob("*.t7"), *(RECORDED / "models").glob("*.t7")]:
        assert json.loads(command("inspect", path, "--json"))["bytes"] == path.stat().st_size
    assert "lacks:\n  example.Vocabulary" in command("inspect", RECORDED / "formats/data/unknown-class.ascii.t7")


def test_inspect_is_brief_on_endless_tables_and_escapes_text(command, stored):
    table = ["\x1b[2J"]
    for _ in range(500):
        table = {"a\n\x07": table, "b": table, "text": "\x1b[2J"}
    text = command("inspect", stored(table))
    assert len(text) < 10_000 and "\x1b" not in text and "a\\n\\x07" in text


def test_errors_are_one_message(command):
    assert command("inspect", "absent.t7", status=1) == "error: absent.t7: No such file or directory\n"
    assert "Git LFS" in command("inspect", BAD_FILES / "09.t7", status=1)


def test_verify_passes_and_fails(command, stored):
    assert "1 match" in command("verify", DIGITS / "digits.recording.t7")
    recording = legacy_nn.load(DIGITS / "digits.recording.t7")
    recording["output"][0, 0] = torch.nan
    assert "MISMATCH" in command("verify", stored(recording), status=1)
    assert "not a recording" in command("verify", DIGITS / "digits.t7", status=1)
    assert "1 skipped" in command("verify", RECORDED / "nn" / "Mean.old.t7")


def test_verify_names_the_first_layer_that_differs(command, stored):
    path = DATA / "digits.by-layer.t7"
    assert "1 match" in command("verify", path)
    recording = legacy_nn.load(path)
    recording["model"].layer("3.1.2").eps = 0.1
    text = command("verify", stored(recording), status=1)
    assert "the first layer that differs is 3.1.2 nn.SpatialBatchNormalization" in text
    assert "torch.save" in command("verify", "--recorder")


def test_doctor_says_whether_the_kernels_are_in_use(command):
    assert legacy_nn.kernels.status().reason in command("doctor")


def test_an_input_shape_gives_each_layers_output(command, stored):
    path = stored({"a": nn.SpatialConvolution(3, 7, 3, 3), "b": nn.Linear(2, 2)})
    assert "--key" in command("inspect", path, "--input-shape", "1x3x28x40", status=1)
    options = ("--key", "a", "--input-shape", "1x3x28x40")
    assert "1x7x26x38" in command("inspect", path, *options)
    assert json.loads(command("inspect", path, *options, "--json"))["summary"][0]["output"] == "1x7x26x38"


def test_a_drawing_needs_no_shape(command, tmp_path):
    assert "wrote model.dot" in command("inspect", RECORDED / "models/char-rnn.lstm.t7", "--graph", "model.dot")
    assert (tmp_path / "model.dot").read_text().count("nn.CMulTable") == 6


def test_inspect_counts_a_weight_norm_once(command, stored):
    model = nn.Sequential().add(nn.WeightNorm(nn.Linear(50, 40)))
    count = len(model.clone().getParameters()[0])
    assert legacy_nn.parameter_count(model) == count == 50 * 40 + 40 + 40
    printed = command("inspect", stored({"nets": [model]}), "--key", "nets")
    assert f"Model at nets.1: nn.Sequential, 3 layers, {count:,} parameters" in printed
    assert "[2,040 parameters]" in printed and "[40 parameters]" in printed
