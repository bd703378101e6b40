"""The scripts of examples/pictures, on a small VGG."""

import runpy

import numpy as np
import pytest
import torch
from locations import DATA, ROOT

import legacy_nn
from legacy_nn import image, nn

PICTURE = DATA / "image" / "picture.jpg"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    model = nn.Sequential()
    for planes in (3, 4):
        model.add(nn.SpatialConvolution(planes, 4, 3, 3, 1, 1, 1, 1)).add(nn.ReLU(True)).add(nn.SpatialMaxPooling(2, 2))
    monkeypatch.chdir(tmp_path)
    legacy_nn.save("model.t7", model.add(nn.SpatialAdaptiveAveragePooling(3, 3)))

    def run(script, arguments):
        monkeypatch.setattr("sys.argv", [script, "model.t7", *arguments.split()])
        variables = runpy.run_path(ROOT / "examples" / "pictures" / script, run_name="__main__")
        return variables, capsys.readouterr().out

    return run


def test_features_of_a_folder(example, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.png").touch()
    picture = image.load(PICTURE)
    for name, planes in {"b": picture, "c": torch.ones(3, 9, 9), "d": picture * 0.99}.items():
        image.save(f"in/{name}.png", planes)
    _, printed = example("features.py", "in features.npy --layer 7")
    assert "a.png is damaged" in printed and "b.png is most like d.png" in printed
    assert np.load("features.npy").shape == (4, 4, 3, 3)


def test_style_transfer(example):
    image.save("content.png", image.load(PICTURE))
    image.save("style.png", (torch.arange(24) % 4 < 2).float().expand(3, 24, 24))
    options = "--content-layer 5 --style-layers 2 5 --size 32 --steps 30"
    script, _ = example("style_transfer.py", f"content.png style.png out.png {options}")
    losses, feval, start = script["losses"], script["feval"], script["preset"]("content.png")[None]
    assert losses == sorted(losses, reverse=True) and losses[-1] < losses[0] / 2
    gradient = feval(start)[1]
    step = gradient / gradient.norm()
    assert (feval(start + step)[0] - feval(start - step)[0]) / 2 == pytest.approx(gradient.norm().item(), rel=0.01)
    assert image.load("out.png").shape == (3, 15, 30)
