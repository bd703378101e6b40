import numpy as np
import pytest
import torch
from locations import DIGITS
from PIL import Image

import legacy_nn
from legacy_nn import nn

MODEL, TEST = DIGITS / "digits.t7", DIGITS / "digits.test.t7"
COLOURS = np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[0, 0, 0], [102, 102, 102], [255, 255, 255]]], np.uint8)


def passing(planes):
    layer = nn.SpatialConvolution(planes, planes, 1, 1).noBias()
    layer.weight.copy_(torch.eye(planes)[..., None, None])
    return layer


@pytest.fixture
def seen(command, stored):
    """What a model of so many planes is given for a picture, as height x width x planes."""

    def run(picture, *options, planes=3, **saving):
        picture.save("in.png", **saving)
        command("run", stored(passing(planes)), "in.png", "-o", "out.npy", *options)
        return np.load("out.npy")[0].transpose(1, 2, 0)

    return run


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8", "f2"])
def test_arrays_of_any_float_type(command, device, dtype):
    np.save("in.npy", legacy_nn.load(TEST)["images"].numpy().astype(dtype))
    command("run", MODEL, "in.npy", "-o", "out.t7", "--device", device)
    expected = legacy_nn.load(DIGITS / "digits.recording.t7")["output"]
    torch.testing.assert_close(legacy_nn.load("out.t7"), expected, rtol=1e-4, atol=1e-4)


def test_top_classes_take_the_checkpoints_names(command):
    label = int(legacy_nn.load(TEST)["labels"][0])
    assert f"sample 1: {label - 1} (" in command("run", MODEL, TEST)


def test_training_mode_and_middle_layers(command):
    command("run", MODEL, TEST, "--layer", "1.2", "--train", "-o", "out.npy")
    bias = legacy_nn.load(MODEL)["model"].layer("1.2").bias
    np.testing.assert_allclose(np.load("out.npy").mean((0, 2, 3)), bias, atol=1e-4)


def test_several_models_need_a_key(command, stored):
    path = stored({"nets": {"double": nn.MulConstant(2), "add": nn.CAddTable()}})
    np.savez("in.npz", np.ones(2), np.arange(2))
    assert "--key: nets.double, nets.add" in command("run", path, "in.npz", status=1)
    command("run", path, "in.npz", "--key", "nets.add", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [1, 2]


def test_a_plugin_supplies_a_missing_class(command, stored, tmp_path):
    path = stored(nn.MulConstant(3))
    path.write_bytes(path.read_bytes().replace(b"nn.MulConstant", b"my.MulConstant"))
    np.save("in.npy", np.ones(2))
    assert "constant_scalar = 3" in command("run", path, "in.npy", status=1)
    (tmp_path / "mine.py").write_text(
        "import functools, torch, legacy_nn\n"
        "@legacy_nn.register('my.MulConstant')\n"
        "class Mine(legacy_nn.nn.Module):\n"
        "    def formula(self): return functools.partial(torch.mul, other=self.constant_scalar)\n"
    )
    command("run", path, "in.npy", "--plugin", "mine.py", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [3, 3]


def test_nothing_is_overwritten_by_mistake(command, stored, tmp_path):
    path = stored(nn.Linear(2, 5))
    np.save("in.npy", np.ones(2))
    assert "being read" in command("run", path, "in.npy", "-o", path, status=1)
    (tmp_path / "out.png").write_text("old")
    assert "not one picture" in command("run", path, "in.npy", "-o", "out.png", status=1)
    assert (tmp_path / "out.png").read_text() == "old"
    assert "are for pictures" in command("run", path, "in.npy", "--mean", "0.5", status=1)


def test_pictures_of_every_kind(seen):
    picture = Image.fromarray(COLOURS)
    np.testing.assert_allclose(seen(picture), COLOURS / 255, atol=1e-6)
    np.testing.assert_allclose(seen(picture.quantize()), COLOURS / 255, atol=1e-6)
    np.testing.assert_allclose(seen(picture.convert("L"))[1, 1], [0.4] * 3, atol=1e-6)
    np.testing.assert_allclose(seen(picture, planes=1)[1, :, 0], [0, 0.4, 1], atol=1e-6)
    np.testing.assert_allclose(seen(Image.fromarray(np.array([[13107]], np.uint16))), 0.2, atol=1e-6)
    np.testing.assert_allclose(seen(Image.new("RGBA", (1, 1), (0, 0, 0, 0))), 1, atol=1e-6)
    np.testing.assert_allclose(seen(picture, transparency=(0, 0, 0))[1, 0], 1, atol=1e-6)
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_allclose(seen(picture, exif=exif), np.rot90(COLOURS, -1) / 255, atol=1e-6)


def test_preprocessing_and_its_undoing(command, seen):
    picture, options = Image.fromarray(COLOURS), ["--range", "255", "--bgr", "--mean", "1,2,3", "--std", "2"]
    np.testing.assert_allclose(seen(picture, *options)[0, 0], [-0.5, -1, 126], atol=1e-4)
    command("run", "model.t7", "in.png", "-o", "out.png", *options)
    assert (np.array(Image.open("out.png")) == COLOURS).all()
    assert seen(picture, "--size", "5").shape == (5, 5, 3)
    assert seen(picture, "--size", "7x4").shape == (4, 7, 3)
    np.testing.assert_allclose(seen(picture, "--crop", "1"), 0.4, atol=1e-6)
    assert seen(picture, "--scale", "2").shape == (4, 6, 3)
    np.testing.assert_allclose(seen(picture, "--residual"), COLOURS / 255 * 2, atol=1e-6)


def test_the_input_takes_the_type_of_the_weights(command, stored):
    model = nn.Sequential().add(nn.Linear(2, 2))
    model.output = model.gradInput = torch.empty(0, dtype=torch.float64)
    np.save("in.npy", np.ones(2))
    command("run", stored(model), "in.npy", "-o", "out.npy")
    assert np.load("out.npy").dtype == np.float32


@pytest.mark.slow
def test_compiled(command, device):
    with torch.compiler.set_stance("force_eager"):
        command("run", MODEL, TEST, "--input-key", "images", "-o", "out.t7", "--device", device, "--compile")
    expected = legacy_nn.load(DIGITS / "digits.recording.t7")["output"]
    torch.testing.assert_close(legacy_nn.load("out.t7"), expected, rtol=1e-4, atol=1e-4)
