"""Lua's image package, against what Torch7 computed."""

import pytest
import torch
from locations import DATA
from PIL import Image

import legacy_nn
from legacy_nn import image

FOLDER = DATA / "image"
RECORDED = legacy_nn.load(FOLDER / "recorded.t7")
each_file = pytest.mark.parametrize("name", sorted(RECORDED["files"]))


def copied(value, device):
    if isinstance(value, dict):
        return {key: copied(item, device) for key, item in value.items()}
    if isinstance(value, list):
        return [copied(item, device) for item in value]
    return value.to(device, copy=True) if torch.is_tensor(value) else value


def check(ours, theirs):
    """Bytes are equal. Floats are within their rounding."""
    tolerance = {"rtol": 2e-6, "atol": 2e-6} if theirs.is_floating_point() else {}
    torch.testing.assert_close(ours.cpu(), theirs, **tolerance)


@pytest.mark.parametrize("call", RECORDED["calls"], ids=lambda call: call["name"])
def test_call(call, device, doubles):
    function, arguments = getattr(image, call["name"]), copied(call["arguments"], device)
    by_name = arguments and isinstance(arguments[0], dict)
    result = function(**arguments[0]) if by_name else function(*arguments)
    if isinstance(result, list):
        for ours, theirs in zip(result, call["result"], strict=True):
            check(ours, theirs)
    else:
        check(result, call["result"])


@pytest.mark.parametrize("call", [call for call in RECORDED["calls"] if call["name"] == "scale"])
def test_scale_is_exact(call):
    assert torch.equal(image.scale(*copied(call["arguments"], "cpu")), call["result"])


@each_file
def test_load(name):
    for load in RECORDED["files"][name]["loads"]:
        check(image.load(FOLDER / "files" / name, load["depth"] or None, load["type"]), load["result"])


@each_file
def test_size(name):
    assert image.getSize(FOLDER / "files" / name).tolist() == RECORDED["files"][name]["size"].tolist()


@pytest.mark.parametrize("name", ["saved.png", "saved.jpg", "saved.ppm", "saved.pgm"])
def test_save(name, tmp_path, doubles):
    image.save(tmp_path / name, RECORDED["saved"]["grey" if name == "saved.pgm" else "colour"])
    with Image.open(tmp_path / name) as ours, Image.open(FOLDER / "files" / name) as theirs:
        assert (ours.format, ours.mode, ours.tobytes()) == (theirs.format, theirs.mode, theirs.tobytes())
