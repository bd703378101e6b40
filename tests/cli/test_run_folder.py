"""`run` on folders, and with presets."""

import csv
import io
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from locations import DATA
from PIL import Image

import legacy_nn
from legacy_nn import image, nn
from legacy_nn.cli.run import _PRESETS
from legacy_nn.cli.terminal import CountingBar
from legacy_nn.image.presets import PRESETS

PICTURE = DATA / "image" / "picture.jpg"
NAMES = ["=1+1.png", "a.png", "b, c.png", "d.PNG", "é.png"]


@pytest.fixture
def pictures(tmp_path):
    """The pictures in the folder `in`, in name order."""
    (tmp_path / "in").mkdir()
    levels = torch.randint(256, (len(NAMES), 3, 4, 6), dtype=torch.uint8)
    for name, picture in zip(NAMES, levels, strict=True):
        image.save(tmp_path / "in" / name, picture)
    return levels / 255


def chain(*layers):
    model = nn.Sequential()
    for layer in layers:
        model.add(layer)
    return model


def classifier():
    return chain(nn.SpatialAdaptiveAveragePooling(2, 2), nn.View(-1).setNumInputDims(3), nn.Linear(12, 3))


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("batch", [1, 2, 64])
def test_one_array_in_name_order(command, stored, pictures, batch, device):
    model = classifier()
    Path("in/notes.txt").touch()
    Path("in/._a.png").touch()
    printed = command("run", stored(model), "in", "-o", "all.npy", "--batch-size", batch, "--device", device)
    assert "5 of 5 pictures" in printed and "no picture: notes.txt\n" in printed
    np.testing.assert_allclose(np.load("all.npy"), model.forward(pictures), atol=1e-6)
    assert [row["file"] for row in rows("all.files.csv")] == ["'=1+1.png", *NAMES[1:]]


def test_unreadable_pictures_are_named_and_keep_their_rows(command, stored, pictures):
    Path("in/=1+1.png").write_text("words")
    Path("in/d.PNG").unlink()
    Path("in/d.PNG").symlink_to("nowhere")
    printed = command("run", stored(nn.Identity()), "in", "-o", "all.npy", status=1)
    assert "=1+1.png is damaged" in printed and "d.PNG: No such file" in printed and "2 of 5" in printed
    pictures[[0, 3]] = torch.nan
    np.testing.assert_allclose(np.load("all.npy"), pictures, atol=1e-6)
    assert [bool(row["error"]) for row in rows("all.files.csv")] == [True, False, False, True, False]


def test_top_classes(command, stored, pictures):
    model, names = classifier().add(nn.LogSoftMax()), ["@cat", "-dog", "+owl"]
    path = stored({"model": model, "classes": names})
    Path("in/ü.jpg").touch()
    command("run", path, "in", "-o", "top.csv", "--top", 2, status=1)
    *good, bad = rows("top.csv")
    values, classes = model.forward(pictures).exp().topk(2)
    assert [row["class_2"] for row in good] == [f"'{names[index]}" for index in classes[:, 1]]
    assert [float(row["probability_1"]) for row in good] == pytest.approx(values[:, 0].tolist())
    assert (good[0]["file"], bad["file"], bad["class_1"], "damaged" in bad["error"]) == ("'=1+1.png", "ü.jpg", "", True)
    assert f"  a.png: {names[classes[1, 0]]} ({values[1, 0]:.1%})" in command("run", path, "in", status=1)
    command("run", path, "in/a.png", "-o", "one.csv")
    assert rows("one.csv")[0]["class_1"] == good[1]["class_1"]


def test_a_folder_of_pictures_of_any_size(command, stored, pictures):
    Image.new("RGB", (3, 9), "red").save("in/c.bmp")
    path = stored(nn.Identity())
    command("run", path, "in", "-o", "out", "--bgr", "--mean", "0.5")
    for name in (*NAMES, "c.bmp"):
        assert torch.equal(image.load(f"out/{name}"), image.load(f"in/{name}"))
    assert "c.bmp gives" in command("run", path, "in", "-o", "all.npy", status=1)
    assert not list(Path().glob("all*"))


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (lambda: nn.SpatialBatchNormalization(3), ["--train"]),
        (lambda: chain(nn.View(3, 24), nn.SoftMax()), []),
        (lambda: chain(nn.Reshape(72, False), nn.Linear(72, 5)), []),
        (lambda: chain(nn.MulConstant(2, True), nn.View(72)), []),
    ],
    ids=["training", "mixes a batch", "takes no batch", "drops a batch of one"],
)
def test_each_picture_gets_what_it_would_alone(command, stored, pictures, build, options):
    model = build()
    command("run", stored(model), "in", "-o", "all.npy", "--batch-size", 2, *options)
    alone = [model.forward(picture[None]).squeeze(0).clone() for picture in pictures]
    np.testing.assert_allclose(np.load("all.npy"), torch.stack(alone), atol=1e-5)


def test_a_picture_too_small_for_the_model_stops_no_other(command, stored, pictures):
    Image.new("RGB", (1, 1)).save("in/c.png")
    printed = command("run", stored(nn.SpatialConvolution(3, 3, 3, 3)), "in", "-o", "out", status=1)
    assert "the model fails on in/c.png" in printed
    assert sorted(path.name for path in Path("out").iterdir()) == NAMES


def test_outputs_are_not_held(stored, tmp_path):
    for number in range(20):
        Image.new("RGB", (2, 2)).save(tmp_path / f"{number}.png")
    seen, alive = [], []

    def each(report):
        seen.append(weakref.ref(report.output))
        alive.append(sum(output() is not None for output in seen))

    legacy_nn.run_folder(stored(nn.Tanh()), tmp_path, tmp_path / "all.npy", batch_size=2, each=each)
    assert len(alive) == 20 and max(alive) <= 3


def test_the_bar_counts_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with CountingBar() as bar:
        bar.show(1, 7)
        bar.close()
        bar.show(3, 7)
    assert "1/7" in terminal.getvalue() and "3/7" in terminal.getvalue()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "-o", "in"], "being read"),
        (["in", "-o", "out.png"], "a .npy, a .csv or another folder"),
        (["in", "-o", "out.csv"], "not class scores"),
        (["in"], "name a file for it with -o"),
        (["."], "holds no pictures"),
        (["in", "--crop", 9, "-o", "out.npy"], "none of the pictures"),
        (["in", "--preset", "adain", "--bgr"], "--preset takes the place of"),
        (["in", "--preset", "adain", "--size", "3x4"], "one whole number"),
        (["model.t7", "--preset", "adain"], "are for pictures"),
        ([], "name an input"),
    ],
)
def test_mistakes_are_named(command, stored, pictures, arguments, message):
    assert message in command("run", stored(nn.Identity()), *arguments, status=1)
    assert not list(Path().glob("out*"))


def test_the_help_lists_every_preset():
    assert _PRESETS.lower().split(", ") == list(PRESETS)


@pytest.mark.parametrize(("name", "size"), [("fast-neural-style", 20), ("vdsr", 2), ("pix2pix", 8)])
def test_a_preset_goes_there_and_back_in_its_mode(command, stored, name, size):
    model = chain(nn.MulConstant(0.5, True), nn.SpatialBatchNormalization(3))
    checkpoint = {"model": model, "opt": {"preprocessing": "resnet"}}
    command("run", stored(checkpoint), PICTURE, "--preset", name, "--size", size, "-o", "out.png")
    preset = image.preset(name, size, checkpoint)
    model.training() if name == "pix2pix" else model.evaluate()
    image.save("expected.png", preset.restore(model.forward(preset(PICTURE)[None]), preset(PICTURE)))
    assert torch.equal(image.load("out.png"), image.load("expected.png"))


def test_fb_resnet_gives_scores_as_an_array_and_probabilities_as_classes(command, stored):
    model = classifier()
    expected = model.forward(image.preset("fb.resnet")(PICTURE)[None])
    command("run", stored(model), PICTURE, "--preset", "fb.resnet", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert f"({expected.softmax(1).max():.1%})" in command("run", "model.t7", PICTURE, "--preset", "fb.resnet")


def test_dcgan_draws_its_own_noise(command, stored):
    model = chain(nn.SpatialFullConvolution(5, 3, 4, 4), nn.SpatialBatchNormalization(3), nn.Tanh())
    command("run", stored(model.evaluate()), "--preset", "dcgan", "--seed", 4, "-o", "grid.png")
    torch.manual_seed(4)
    expected = image.toDisplayTensor(model.training().forward(torch.randn(32, 5, 1, 1)))
    torch.testing.assert_close(image.load("grid.png"), expected, rtol=0, atol=0.005)
